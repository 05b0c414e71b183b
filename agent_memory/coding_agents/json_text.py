"""Edits JSON as text, so that all else in it stays as the user wrote it: layout, numbers and comments."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Route = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_GAP = re.compile(r"[\s,:]*")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)


class _Item(NamedTuple):
    name: str | int
    start: int
    """Of its name, in an object."""
    value_start: int
    end: int


class JsonText:
    """Raises `ValueError` for a text that is not JSON. Each edit returns a new one."""

    def __init__(self, text: str, allows_comments: bool, newline: str) -> None:
        self.text, self._allows_comments, self._newline = text, allows_comments, newline
        self._bare = _STRING_OR_COMMENT.sub(_blanked, text) if allows_comments else text
        try:
            self.value: Any = json.loads(self._bare)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON: {error}") from None

    def is_blank(self, route: Route) -> bool:
        """Whether this object or array holds nothing, not even a comment."""
        item = self._item(route)
        return not self.text[item.value_start + 1 : item.end - 1].strip()

    def adding(self, route: Route, value: object, name: str | None = None) -> "JsonText":
        """At the end of an array, or with a `name` at the end of an object."""
        container = self._item(route)
        siblings, closer = self._items_of(container), container.end - 1
        end = len(self.text[:closer].rstrip())
        added = self._line(len(route) + 1) + (f"{json.dumps(name)}: " if name else "")
        added += self._formatted(value, len(route) + 1)
        if not siblings:
            closing = "" if "\n" in self.text[end:closer] else self._line(len(route))
            return self._with(self.text[:end] + added + closing + self.text[end:])
        comma = siblings[-1].end
        return self._with(f"{self.text[:comma]},{self.text[comma:end]}{added}{self.text[end:]}")

    def replacing(self, route: Route, value: object) -> "JsonText":
        item = self._item(route)
        formatted = self._formatted(value, len(route))
        return self._with(self.text[: item.value_start] + formatted + self.text[item.end :])

    def removing(self, route: Route) -> "JsonText":
        item, siblings = self._item(route), self._items_of(self._item(route[:-1]))
        before, after = self.text[: item.start].rstrip(), self.text[item.end :]
        if item != siblings[-1]:
            comma = self._bare.index(",", item.end) - item.end
            after = after[:comma] + after[comma + 1 :]
        follows_comment = self._bare[len(before) - 1].isspace()
        if follows_comment and after.partition("\n")[0].strip():
            before = self.text[: item.start]  # Its line break ends the comment.
        if item == siblings[-1] and len(siblings) > 1:
            comma = self._bare.index(",", siblings[-2].end)
            before = before[:comma] + before[comma + 1 :]
        return self._with(before + after)

    def _with(self, text: str) -> "JsonText":
        return JsonText(text, self._allows_comments, self._newline)

    def _line(self, depth: int) -> str:
        indent = _INDENT.search(self._bare)
        return self._newline + depth * (indent[0] if indent else "  ")

    def _formatted(self, value: object, depth: int) -> str:
        text = json.dumps(value, indent=self._line(1).removeprefix(self._newline))
        return text.replace("\n", self._line(depth))

    def _item(self, route: Route) -> _Item:
        start = self._past_gap(0)
        item = _Item("", start, start, len(self._bare.rstrip()))
        for name in route:
            item, *others = (each for each in self._items_of(item) if each.name == name)
            if others:
                raise ValueError(f'"{name}" is given twice')
        return item

    def _items_of(self, container: _Item) -> list[_Item]:
        decode, end = json.JSONDecoder().raw_decode, container.value_start + 1
        items: list[_Item] = []
        while (start := self._past_gap(end)) < container.end - 1:
            is_named = self._bare[container.value_start] == "{"
            name, end = decode(self._bare, start) if is_named else (len(items), start)
            value_start = self._past_gap(end)
            end = decode(self._bare, value_start)[1]
            items.append(_Item(name, start, value_start, end))
        return items

    def _past_gap(self, position: int) -> int:
        gap = _GAP.match(self._bare, position)
        return gap.end() if gap else position


def _blanked(found: re.Match[str]) -> str:
    """A comment becomes blanks, so that positions hold. One that never ends stays a fault."""
    if found[1] or (found[0].startswith("/*") and not found[0].endswith("*/")):
        return found[0]
    return re.sub(r"[^\n]", " ", found[0])
