"""Bearer tokens. The store keeps only their hashes, so every process honours them and none can reveal one."""

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass

from agent_memory import AgentMemory
from agent_memory.clock import now
from agent_memory.store.keys import INTERNAL, STORE_WIDE, check_key, check_text
from agent_memory.store.records import Write

_PREFIX = INTERNAL + "tokens/"
_ID_CHARS = 12


@dataclass(frozen=True, slots=True)
class Grant:
    """What a token allows. None is no limit."""

    id: str
    namespace: str | None
    agent: str | None
    label: str
    created_at: str


def new_token() -> str:
    return "am_" + secrets.token_urlsafe(32)


def digest_of(token: str) -> str:
    """A fast hash is enough, as a token that is stored holds 256 random bits."""
    return hashlib.sha256(token.encode(errors="surrogateescape")).hexdigest()


class Tokens:
    def __init__(self, memory: AgentMemory) -> None:
        self._store, self._clock = memory._store, memory._clock

    def create(
        self, namespace: str | None = None, agent: str | None = None, label: str = ""
    ) -> tuple[str, Grant]:
        """The token, which cannot be had again, and what it allows."""
        if namespace is not None:
            check_key(namespace, "namespace")
        if agent is not None:
            check_key(agent, "agent")
        check_text(label, "label", 256)
        digest = digest_of(token := new_token())
        grant = Grant(digest[:_ID_CHARS], namespace, agent, label, now(self._clock).isoformat("T", "seconds"))
        self._store.write(STORE_WIDE, [Write("set", _PREFIX + digest, json.dumps(asdict(grant)))])
        return token, grant

    def find(self, digest: str) -> Grant | None:
        text = self._store.get(STORE_WIDE, _PREFIX + digest)
        return None if text is None else Grant(**json.loads(text))

    def revoke(self, id: str) -> bool:
        """False if no token has this id."""
        for key, grant in self._all().items():
            if grant.id == id:
                self._store.write(STORE_WIDE, [Write("delete", key)])
                return True
        return False

    def list(self) -> list[Grant]:
        return sorted(self._all().values(), key=lambda grant: (grant.created_at, grant.id))

    def _all(self) -> dict[str, Grant]:
        return {key: Grant(**json.loads(text)) for key, text in self._store.scan(STORE_WIDE, _PREFIX)}
