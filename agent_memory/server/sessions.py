"""Stand-ins for a token, so that neither a link nor a browser need hold one.

A link's ticket opens one session, whose secret the browser makes up. The store keeps hashes of both, so every
worker honours them. Each lasts no longer than the token behind it.
"""

import hmac
import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from agent_memory import AgentMemory
from agent_memory.server.errors import Refusal
from agent_memory.server.tokens import digest_of
from agent_memory.store import timeline
from agent_memory.store.keys import INTERNAL, STORE_WIDE
from agent_memory.store.records import Write

TICKET_SECONDS = 15 * 60
SESSION_SECONDS = 12 * 3600
MAX_PER_TOKEN = 32

_PREFIX = INTERNAL + "sessions/"
_OF_A_TICKET = re.compile("PUT /api/v1/session")
_OF_A_SESSION = re.compile(
    "GET /api/v1/(?!events).+|DELETE /api/v1/session"
    "|POST /api/v1/(query|reading|revert/.+|contradictions/.+/(resolve|ignore))"
)


@dataclass(frozen=True, slots=True)
class _StandIn:
    is_ticket: bool
    until: float
    grant: str | None
    """The digest of the token behind it. None for the server's own, which may be too weak to hash alone."""
    proof: str
    """Ties it to that token."""


class Sessions:
    def __init__(self, memory: AgentMemory, main_digest: str) -> None:
        self._store, self._clock, self._main_digest = memory._store, memory._clock, main_digest

    def ticket(self) -> str:
        """For the server's own token."""
        self._save(secret := secrets.token_urlsafe(24), self._main_digest, is_ticket=True)
        return secret

    def open(self, secret: str, token_digest: str, shown: str) -> None:
        """Uses up what was `shown`, if it is a ticket. Raises `ConflictError` if another was quicker."""
        spent = []
        if digest_of(shown) != token_digest:
            if not (records := timeline.present(self._store.current(STORE_WIDE, key := _key_of(shown)))):
                raise Refusal(401, "the link has been used")
            spent.append(Write("delete", key, if_seq=records[0].seq))
        self._save(secret, token_digest, is_ticket=False, along_with=spent)

    def close(self, secret: str) -> None:
        if self._store.get(STORE_WIDE, key := _key_of(secret)) is not None:
            self._store.write(STORE_WIDE, [Write("delete", key)])

    def token_behind(self, secret: str, method: str, path: str) -> str | None:
        """Its digest, if this is a live ticket or session that may make such a request."""
        if (text := self._store.get(STORE_WIDE, _key_of(secret))) is None:
            return None
        found = _StandIn(**json.loads(text))
        digest, allowed = found.grant or self._main_digest, _OF_A_TICKET if found.is_ticket else _OF_A_SESSION
        is_live = self._clock() < found.until and hmac.compare_digest(found.proof, digest_of(secret + digest))
        return digest if is_live and allowed.fullmatch(f"{method} {path}") else None

    def _save(self, secret: str, digest: str, is_ticket: bool, along_with: Sequence[Write] = ()) -> None:
        until = self._clock() + (TICKET_SECONDS if is_ticket else SESSION_SECONDS)
        grant = None if digest == self._main_digest else digest
        text = json.dumps(asdict(_StandIn(is_ticket, until, grant, digest_of(secret + digest))))
        ended = self._to_end(grant, is_ticket) - {write.key for write in along_with}
        writes = [*along_with, *(Write("delete", key) for key in ended)]
        self._store.write(STORE_WIDE, [*writes, Write("set", _key_of(secret), text, if_seq=0)])

    def _to_end(self, grant: str | None, is_ticket: bool) -> set[str]:
        """The expired, and this token's oldest of the kind if it has its fill."""
        stored = {key: _StandIn(**json.loads(text)) for key, text in self._store.scan(STORE_WIDE, _PREFIX)}
        alike = [key for key, each in stored.items() if (each.grant, each.is_ticket) == (grant, is_ticket)]
        alike.sort(key=lambda key: -stored[key].until)
        return {key for key, each in stored.items() if each.until <= self._clock()}.union(
            alike[MAX_PER_TOKEN - 1 :]
        )


def bearer_in(authorization: str) -> str:
    """Empty for any other scheme."""
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _key_of(secret: str) -> str:
    return _PREFIX + digest_of(secret)
