"""Keys and their versions."""

from itertools import islice
from typing import Any, Literal, NamedTuple

from agent_memory import InvalidInputError
from agent_memory.plain import VersionData, version_data
from agent_memory.server.bodies import ClosedBody
from agent_memory.server.native.routing import Limit, Narrowed, Offset, Routes, View, found, page_of
from agent_memory.server.native.schemas import Page

router = Routes("keys")


class Addition(ClosedBody):
    text: str
    at: str | None = None
    """When the text became true, in ISO 8601."""


class Put(Addition):
    metadata: dict[str, Any] | None = None
    verbatim: bool | None = None
    if_seq: int | None = None
    """Answers 409 if the key has changed since this version. 0: if it exists."""


class BatchItem(Put):
    key: str


class Batch(ClosedBody):
    items: list[BatchItem]


class Erasure(ClosedBody):
    key: str | None = None
    seq: int | None = None
    prefix: str | None = None
    all: bool = False


class Written(NamedTuple):
    key: str
    seq: int


class Text(NamedTuple):
    key: str
    text: str


class Keys(NamedTuple):
    keys: list[str]
    next_after: str | None


class Done(NamedTuple):
    status: Literal["deleted", "reverted", "unchanged", "erased"]


@router.get("/keys")
def list_keys(memory: View, prefix: str = "", after: str = "", limit: Limit = 100) -> Keys:
    """In order. For the next page, pass `next_after` as `after`."""
    keys = list(islice(memory.keys(prefix, after=after), limit + 1))
    return Keys(keys[:limit], keys[limit - 1] if len(keys) > limit else None)


@router.put("/keys/{key:path}")
def put(memory: View, key: str, body: Put) -> Written:
    """Stores a new version."""
    return Written(key, memory.put(key, **vars(body)))


@router.post("/keys/{key:path}")
def append(memory: View, key: str, body: Addition) -> Written:
    """Adds to what the key says."""
    return Written(key, memory.append(key, **vars(body)))


@router.get("/keys/{key:path}")
def get(memory: View, key: str, as_of: str | None = None, raw: bool = False) -> Text:
    """What the key says. With `raw` or `as_of`, what was written and never a summary."""
    return Text(key, found(memory.get(key, as_of=as_of, raw=raw), "the key"))


@router.delete("/keys/{key:path}")
def delete(memory: View, key: str) -> Done:
    """Hides the key and its history."""
    memory.delete(key)
    return Done("deleted")


@router.post("/batch")
def put_many(memory: View, body: Batch) -> list[Written]:
    """Puts all of the items or none."""
    seqs = memory.put_many(map(vars, body.items))
    return [Written(item.key, seq) for item, seq in zip(body.items, seqs, strict=True)]


@router.get("/history/{key:path}")
def history(memory: View, key: str, offset: Offset = 0, limit: Limit = 100) -> Page[VersionData]:
    """Oldest first."""
    page = page_of(found(memory.history(key) or None, "the key"), offset, limit)
    return Page(list(map(version_data, page.items)), page.total, page.next_offset)


@router.get("/diff/{key:path}")
def diff(memory: Narrowed, key: str, seq: int | None = None) -> Text:
    """What a version changed, by default the newest, as a unified diff."""
    found(memory.get(key), "the key")
    return Text(key, memory.diff(key, seq))


@router.post("/revert/{key:path}")
def revert(memory: Narrowed, key: str) -> Done:
    """Withdraws the key's summaries."""
    found(memory.get(key), "the key")
    return Done("reverted" if memory.revert(key) else "unchanged")


@router.post("/erase")
def erase(memory: View, body: Erasure) -> Done:
    """Removes a key, one version, a prefix or all from every file, with what was derived from it."""
    if not body.all:
        memory.erase(body.key, seq=body.seq, prefix=body.prefix)
    elif (body.key, body.seq, body.prefix) == (None, None, None):
        memory.erase_all()
    else:
        raise InvalidInputError("all goes with no key, seq or prefix")
    return Done("erased")
