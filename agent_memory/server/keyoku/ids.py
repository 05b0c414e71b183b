"""A memory's id spells out where it is, so it needs no table, and no erased name lingers in one."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

from agent_memory import AgentMemory
from agent_memory.server.access import Access
from agent_memory.server.errors import Refusal
from agent_memory.server.keyoku.wire import MAX_ID_CHARS
from agent_memory.store.audiences import Audience, parted, space_of

_DIGEST = ":"
"""Starts a part that was too long to spell out."""


class Place(NamedTuple):
    entity_id: str
    audience: Audience
    key: str

    @property
    def id(self) -> str:
        names = [self.entity_id, space_of("", self.audience), self.key]
        parts = [_spelled(name.encode()) for name in names]
        while len(id := ".".join(parts)) > MAX_ID_CHARS:
            longest = parts.index(max(parts, key=len))
            parts[longest] = _digest_of(names[longest])
        return id


def entities_of(caller: Access) -> list[str]:
    """Those in which the caller can read a memory."""
    if caller.namespace is None:
        return caller.view(None).namespaces()
    return [caller.namespace] if any(caller.view(None).keys()) else []


def located(caller: Access, id: str) -> tuple[AgentMemory, Place] | None:
    """With a view of its audience alone. None, alike, if it does not exist or the caller may not read it."""
    with suppress(ValueError, Refusal):
        entity, audience, key = id.split(".")
        view = caller.view(entity_id := _name_in(entity, lambda: entities_of(caller)))
        chosen = parted(_name_in(audience, lambda: (space_of("", each) for each in view.audiences())))[1]
        view = view.within(chosen)
        place = Place(entity_id, chosen, _name_in(key, view.keys))
        if place.id == id and view.audience(place.key):
            return view, place
    return None


def _name_in(part: str, candidates: Callable[[], Iterable[str]]) -> str:
    if not part.startswith(_DIGEST):
        return urlsafe_b64decode(part + "==").decode()
    for name in candidates():
        if _digest_of(name) == part:
            return name
    raise ValueError("nothing has that digest")


def _digest_of(name: str) -> str:
    return _DIGEST + _spelled(blake2b(name.encode(), digest_size=18).digest())


def _spelled(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")
