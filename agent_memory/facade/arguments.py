"""Checks what callers pass, before anything is changed."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from agent_memory.checks import check_count, check_share
from agent_memory.clock import Clock, Time, parse_past_time, parse_time
from agent_memory.cognition.scope import Scope
from agent_memory.documents.parser import with_metadata
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.search.request import Request
from agent_memory.store.keys import DEFAULT_NAMESPACE, MAX_QUERY_BYTES, check_key, check_prefix, check_text
from agent_memory.store.records import Kind, Write

Item = tuple[str, str] | tuple[str, str, Mapping[str, Any]] | Mapping[str, Any]
"""For `put_many`: `(key, text)`, `(key, text, options)`, or a mapping with "key", "text" and any options."""

_PUT_OPTIONS = ("metadata", "at", "verbatim", "if_seq")


def write_of(
    clock: Clock,
    kind: Kind,
    key: str,
    text: str,
    metadata: Mapping[str, Any] | None = None,
    at: Time | None = None,
    verbatim: bool | None = None,
    if_seq: int | None = None,
) -> Write:
    check_key(key)
    check_text(text)
    if metadata is not None:
        text = with_metadata(text, metadata)
        check_text(text, "text with its metadata")
    if verbatim is not None and not isinstance(verbatim, bool):
        raise InvalidTypeError(f"verbatim must be True, False or None, not {type(verbatim).__name__}")
    if if_seq is not None:
        check_count(if_seq, "if_seq")
    return Write(kind, key, text, None if at is None else parse_past_time(clock, at), verbatim, if_seq)


def writes_of(clock: Clock, items: Iterable[Item] | Mapping[str, str]) -> list[Write]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise InvalidTypeError(f"items must be an iterable of (key, text) pairs, not {type(items).__name__}")
    writes = []
    for index, item in enumerate(items.items() if isinstance(items, Mapping) else items):
        try:
            if type(item) is tuple and len(item) == 2:
                writes.append(write_of(clock, "put", item[0], item[1]))
            else:
                writes.append(write_of(clock, "put", **_put_arguments(item)))
        except InvalidInputError as error:
            raise type(error)(f"item {index}: {error}") from None
    return writes


def _put_arguments(item: object) -> dict[str, Any]:
    options: dict[Any, Any]
    match item:
        case [key, text]:
            options = {}
        case [key, text, Mapping() as given]:
            options = dict(given)
        case {"key": key, "text": text, **rest}:
            options = rest
        case _:
            raise InvalidTypeError(
                'expected (key, text), (key, text, options) or a mapping with "key" and "text"'
            )
    for name in options:
        if name not in _PUT_OPTIONS:
            raise InvalidInputError(f"unknown option {name!r}; put takes {', '.join(_PUT_OPTIONS)}")
    return {"key": key, "text": text, **options}


def request_of(
    scope: Scope,
    query: str,
    limit: int,
    *,
    prefix: str | None = None,
    where: Mapping[str, Any] | None = None,
    as_of: Time | None = None,
    now: Time | None = None,
    mode: str | None = None,
    min_score: float = 0.0,
    namespaces: Iterable[str] | None = None,
    session: str | None = None,
    graph: bool = True,
    recalls: bool = True,
) -> Request:
    """Search itself checks `where` and `mode`."""
    check_text(query, "query", MAX_QUERY_BYTES)
    check_count(limit, "limit")
    check_share(min_score, "min_score")
    if prefix is not None:
        check_prefix(prefix)
    if session is not None:
        check_key(session, "session")
    names = [scope.namespace] if namespaces is None else _namespaces_of(namespaces)
    spaces = [space for name in names for space in scope.in_namespace(name).spaces()]
    times = _optional_time(as_of, "as_of"), _optional_time(now, "now")
    return Request(
        spaces,
        query,
        limit,
        prefix,
        where,
        *times,
        mode,
        min_score,
        session=session,
        graph=graph,
        recalls=recalls,
    )


def _namespaces_of(names: Iterable[str]) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InvalidTypeError(f"namespaces must be a list of names, not {type(names).__name__}")
    for name in (names := list(names)):
        if name != DEFAULT_NAMESPACE:
            check_key(name, "namespace")
    return list(dict.fromkeys(names))


def _optional_time(value: Time | None, name: str) -> datetime | None:
    return None if value is None else parse_time(value, name)
