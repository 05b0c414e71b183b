"""A rule: when a condition holds for a search or a question, its actions change that one request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from agent_memory.cognition.record import Record, digest
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.store.keys import check_text

_TEXTS, _TEXT, _COUNT, _BOOSTS, _TRUE = (
    "a list of texts",
    "a text",
    "a whole number above 0",
    "a mapping of keywords to numbers from -10 to 10",
    "true",
)
CONDITIONS = {
    "query_contains": _TEXTS,
    "session_matches": _TEXT,
    "contradiction_for_entity": _TEXT,
    "retrieved_tag_present": _TEXT,
    "always": _TRUE,
}
ACTIONS = {
    "append_system_prompt": _TEXT,
    "rewrite_query": _TEXT,
    "filter_by_tags": _TEXTS,
    "boost_keywords": _BOOSTS,
    "limit_top_k": _COUNT,
    "warn_contradiction": _TEXT,
}
_MAX_TEXT_BYTES, _MAX_ITEMS = 4000, 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule(Record):
    """Plain data: nothing in it is ever run. `text` is its description."""

    name: str
    when: dict[str, Any] = field(default_factory=dict)
    then: dict[str, Any] = field(default_factory=dict)
    enabled: bool = True
    fire_count: int = 0

    def pointers(self) -> dict[str, str]:
        return {f"uses/{digest(key)}/{digest(self.id)}": self.id for key in self.sources}


def rule_id(name: str) -> str:
    return f"rule/{digest(name)}"


def checked(given: object, forms: Mapping[str, str], name: str) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not given:
        raise InvalidTypeError(f"{name} must be a mapping with some of: {', '.join(forms)}")
    for part in given:
        if part not in forms:
            raise InvalidInputError(f"{name} has no {part!r:.60}; it takes {', '.join(forms)}")
    return {part: _value(value, forms[part], part) for part, value in given.items()}


def _value(value: Any, form: str, name: str) -> Any:
    value = [value] if form == _TEXTS and isinstance(value, str) else value
    texts: Sequence[Any] = []
    if form == _TEXT:
        is_valid, texts = True, [value]
    elif form == _TEXTS:
        is_valid = isinstance(value, list | tuple) and 0 < len(texts := (value := list(value))) <= _MAX_ITEMS
    elif form == _BOOSTS:
        is_valid = isinstance(value, dict) and 0 < len(texts := list(value)) <= _MAX_ITEMS
        is_valid = is_valid and all(
            type(n) in (int, float) and abs(n) <= 10 and isfinite(n) for n in value.values()
        )
    else:
        is_valid = value is True if form == _TRUE else type(value) is int and value > 0
    if not (is_valid and all(isinstance(text, str) and text.strip() for text in texts)):
        raise InvalidInputError(f"{name} takes {form}, not {value!r:.60}")
    for text in texts:
        check_text(text, name, _MAX_TEXT_BYTES)
    return value
