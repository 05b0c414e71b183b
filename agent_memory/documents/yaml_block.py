"""The YAML inside a front matter block, read and written within bounds."""

import re
from collections.abc import Hashable, Mapping
from datetime import date
from typing import Any

import yaml

from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.store.keys import check_text

MAX_BLOCK_CHARS = 256 * 1024
MAX_DEPTH = 32

_TAG = "tag:yaml.org,2002:"
_TOO_LARGE = f"the front matter is larger than {MAX_BLOCK_CHARS:,} characters"
_TOO_DEEP = f"the front matter is nested more than {MAX_DEPTH} levels deep"
# YAML 1.1 reads 12:30 as 750 and 01234 as 668. No writer of a memory means that.
_NOT_A_NUMBER = re.compile(r".*:|[-+]?0[0-9_]+$|.{100}")
_HASHTAGS = re.compile(r"#\S+(?: +#\S+)*")


class YamlFault(Exception):
    def __init__(self, problem: str, line_index: int = 0) -> None:
        super().__init__(problem)
        self.line_index = line_index


def load(source: str) -> object:
    if len(source) > MAX_BLOCK_CHARS:
        raise YamlFault(_TOO_LARGE)
    if forbidden := yaml.reader.Reader.NON_PRINTABLE.search(source):
        raise YamlFault(
            f"YAML does not allow the character {forbidden[0]!r}", source.count("\n", 0, forbidden.start())
        )
    try:
        _check_bounds(source)
        return yaml.load(source, _Loader)
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is noticed at the end, far from the line that opened it.
        unclosed = error.context_mark and re.search("quoted|flow|simple key", error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        problem = " ".join(filter(None, [error.problem, error.context]))
        if mark and "cannot start any token" in problem:
            char = source[mark.index : mark.index + 1]
            problem = (
                "indent with spaces, not tabs" if char == "\t" else f"quote a value that starts with {char}"
            )
        raise YamlFault(problem, mark.line if mark else 0) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise YamlFault(str(error).partition("\n")[0]) from None


def dump(fields: Mapping[str, Any]) -> str:
    """Lines that `load` reads back as these fields."""
    plain = _plain(fields, "metadata", 1, [MAX_BLOCK_CHARS])
    source = yaml.dump(plain, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=MAX_BLOCK_CHARS)
    try:
        load(source)
    except YamlFault as fault:
        raise InvalidInputError(f"metadata cannot be stored: {fault}") from None
    return source


def _check_bounds(source: str) -> None:
    """Measures the value from its events, before the C composer recurses into it or aliases multiply it."""
    anchors: dict[str | None, tuple[int, int]] = {}  # size and height
    parents: list[tuple[str | None, int, int]] = []  # anchor, size before it, deepest level before it
    size = deepest = 0
    for event in yaml.parse(source, yaml.CSafeLoader):
        line_index = event.start_mark.line if event.start_mark else 0
        if isinstance(event, yaml.ScalarEvent):
            size += len(event.value) + 1
            anchors[event.anchor] = len(event.value) + 1, 0
        elif isinstance(event, yaml.CollectionStartEvent):
            parents.append((event.anchor, size, deepest))
            size, deepest = size + 1, len(parents)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before, deepest_before = parents.pop()
            anchors[anchor] = size - size_before, deepest - len(parents)
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                problem = f"*{event.anchor} refers to no finished anchor; quote it if it is text"
                raise YamlFault(problem, line_index)
            alias_size, height = anchors[event.anchor]
            size, deepest = size + alias_size, max(deepest, len(parents) + height)
        if deepest > MAX_DEPTH:
            raise YamlFault(_TOO_DEEP, line_index)
        if size > 2 * MAX_BLOCK_CHARS:
            raise YamlFault(f"with its aliases expanded, {_TOO_LARGE}", line_index)


class _Loader(yaml.CSafeLoader):
    """Yields only None, bool, int, float, str, date, datetime, lists, and dicts with text for keys."""

    def construct_document(self, node: yaml.Node) -> Any:
        fields = node.value if isinstance(node, yaml.MappingNode) else []
        for name, value in fields:
            if name.value in ("title", "tags"):
                for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if isinstance(item, yaml.ScalarNode) and item.tag != _TAG + "null":
                        item.tag = _TAG + "str"
        document = super().construct_document(node)
        if fields and isinstance(tags := document.get("tags"), str):
            names = tags.replace("#", " ").split() if _HASHTAGS.fullmatch(tags) else tags.split(",")
            document["tags"] = [name.strip() for name in names if name.strip()]
        return document

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        if isinstance(node, yaml.MappingNode):
            self.flatten_mapping(node)
            for name, _ in node.value:
                if not isinstance(name, yaml.ScalarNode):
                    problem = "a field's name must be text; quote a value such as {{date}}"
                    raise YamlFault(problem, name.start_mark.line)
                name.tag = _TAG + "str"
        return super().construct_mapping(node, deep)

    def construct_value_or_text(self, node: yaml.ScalarNode) -> Any:
        """What only resembles a number or a date, such as 2026-02-30, stays as written."""
        text = self.construct_scalar(node)
        if node.tag in (_TAG + "int", _TAG + "float") and _NOT_A_NUMBER.match(text):
            return text
        try:
            return yaml.CSafeLoader.yaml_constructors[node.tag](self, node)
        except (ValueError, LookupError, AttributeError, OverflowError):
            return text


for _name in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(_TAG + _name, _Loader.construct_value_or_text)
for _name in ("binary", "value", "merge"):
    _Loader.add_constructor(_TAG + _name, _Loader.yaml_constructors[_TAG + "str"])
for _name in ("set", "omap", "pairs"):
    _Loader.add_constructor(_TAG + _name, _Loader.yaml_constructors[None])


class _Dumper(yaml.CSafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Escapes keep a value on one line, where nothing in it can pass for a closing delimiter.
        return self.represent_scalar(_TAG + "str", data, None if data.isprintable() else '"')

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def _plain(value: Any, path: str, depth: int, room: list[int]) -> Any:
    """`value` in the built-in types that the dumper knows. `room` counts down the values that still fit."""
    room[0] -= 1
    if room[0] < 0:
        raise InvalidInputError(f"metadata cannot be stored: {_TOO_LARGE}")
    if isinstance(value, str):
        check_text(value, path, 4 * MAX_BLOCK_CHARS)
        room[0] -= len(value)
        return str.__str__(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        if value.bit_length() > 300:
            raise InvalidInputError(f"{path} is too large a number")
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, date):
        return value if type(value).__module__ == "datetime" else value.isoformat()
    if depth > MAX_DEPTH:
        raise InvalidInputError(f"metadata cannot be stored: {_TOO_DEEP}")
    if isinstance(value, list | tuple):
        return [_plain(item, f"{path}[{index}]", depth + 1, room) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        for name in value:
            check_text(name, f"a field name in {path}", MAX_BLOCK_CHARS)
        return {
            str.__str__(name): _plain(item, f"{path}[{name!r:.40}]", depth + 1, room)
            for name, item in value.items()
        }
    raise InvalidTypeError(
        f"{path} must be text, a number, a boolean, None, a date, a list or a mapping, "
        f"not {type(value).__name__}"
    )
