"""Markdown with YAML front matter: reading it, and adding fields to it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from agent_memory.errors import InvalidInputError, InvalidTypeError

_BOM = "\ufeff"
_OPENING = re.compile(r"\ufeff?\s*+(?<![ \t])-{3,}+(?:[ \t]*ya?ml)?[ \t]*+(\r\n|\r|\n)")
_CLOSING = re.compile(r"(?<=[\r\n])(?:-{3,}+|\.\.\.)[ \t]*+(?:\r\n|\r|\n|\Z)")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
# What tells broken front matter from prose between two rules: it starts with a field.
_FIELD_FIRST = re.compile(r"(?:\s*+#[^\r\n]*+)*+\s*+[\"']?[\w.-]++(?: [\w.-]++)?[\"']? ?:(?!//)")
_LOWERCASE_FIELD = re.compile(r"[a-z_][\w-]*+:\s")

_PLAIN_TEXT = re.compile(r"[A-Za-z][A-Za-z0-9 _./-]*(?<! )")
_MAX_PLAIN_CHARS = 100
_YAML_WORDS = frozenset(["true", "false", "yes", "no", "on", "off", "null"])
_MAX_SIMPLE_CHARS = 4096


@dataclass(frozen=True, slots=True)
class Document:
    metadata: dict[str, Any]
    """`title` is always text, and `tags` a list of texts, unless they are empty or nested."""
    body: str
    """All that follows the front matter. After a fault it is the whole text, so that nothing is hidden."""
    fault: str | None = None
    """Why the front matter could not be read, starting with the line of the text: `line 3: ...`."""


class Parser:
    def parse(self, text: str) -> Document:
        """Never raises, whatever the text holds."""
        return _read(text)[0]


def with_metadata(text: str, metadata: Mapping[str, Any]) -> str:
    """`text` with these fields in its front matter, replacing any of the same name. The body is unchanged."""
    if not isinstance(metadata, dict | Mapping):
        raise InvalidTypeError(f"metadata must be a mapping, not {type(metadata).__name__}")
    if not metadata:
        return text
    document, block = _read(text)
    if document.fault:
        raise InvalidInputError(f"metadata cannot be added to invalid front matter: {document.fault}")
    if block is None:
        return f"{_BOM if text.startswith(_BOM) else ''}---\n{_dump(metadata)}---\n{document.body}"

    def with_block(kept: str, fields: Mapping[str, Any]) -> str:
        return text[: block.start] + kept + _dump(fields).replace("\n", block.newline) + text[block.end :]

    # Adding lines keeps the writer's comments and layout, but only a block of plain fields allows it.
    if document.metadata.keys().isdisjoint(metadata):
        extended = with_block(text[block.start : block.end], metadata)
        if _read(extended)[0].metadata.keys() == {*document.metadata, *metadata}:
            return extended
    return with_block("", {**document.metadata, **metadata})


class _Block(NamedTuple):
    """Where the YAML lies between its delimiters."""

    start: int
    end: int
    newline: str


def _read(text: str) -> tuple[Document, _Block | None]:
    def whole(fault: str | None = None) -> tuple[Document, None]:
        return Document({}, text.removeprefix(_BOM), fault), None

    opening = _OPENING.match(text)
    if not opening:
        return whole()
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        if _LOWERCASE_FIELD.match(text, opening.end()):
            return whole(f"line {_line_at(text, opening.start(1))}: the front matter has no closing ---")
        return whole()

    from agent_memory.documents import yaml_block  # Most texts need no YAML, which is slow to import.

    block = _Block(opening.end(), closing.start(), opening[1])
    source = text[block.start : block.end]
    try:
        metadata = yaml_block.load(source) if source.strip() else {}
    except yaml_block.YamlFault as fault:
        if _FIELD_FIRST.match(source):
            return whole(f"line {_line_at(text, block.start) + fault.line_index}: {fault}")
        return whole()
    if not isinstance(metadata, dict):
        if _FIELD_FIRST.match(source) and _LOWERCASE_FIELD.match(source.replace(":", ": ", 1)):
            return whole(f"line {_line_at(text, block.start)}: a field needs a space after its colon")
        return whole()
    return Document(metadata, text[closing.end() :]), block


def _line_at(text: str, position: int) -> int:
    return len(_LINE_BREAK.findall(text, 0, position)) + 1


def _dump(fields: Mapping[str, Any]) -> str:
    """Simple fields are written directly, since PyYAML would take longer than the rest of a put."""
    lines = ""
    for name, value in fields.items():
        if type(value) is list:
            items = [item for item in map(_simple_scalar, value) if item]
            written = f"[{', '.join(items)}]" if len(items) == len(value) else None
        else:
            written = _simple_scalar(value)
        lines += f"{name}: {written}\n"
        if written is None or not _is_plain(name) or len(lines) > _MAX_SIMPLE_CHARS:
            from agent_memory.documents import yaml_block

            return yaml_block.dump(fields)
    return lines


def _simple_scalar(value: object) -> str | None:
    if type(value) is str:
        if _is_plain(value):
            return value
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else None
    if type(value) is bool:
        return "true" if value else "false"
    # Within these bounds Python writes numbers without an exponent, as YAML needs them.
    if (type(value) is int or type(value) is float) and (value == 0 or 1e-4 <= abs(value) < 1e16):
        return repr(value)
    return None


def _is_plain(value: object) -> bool:
    return type(value) is str and len(value) <= _MAX_PLAIN_CHARS and _reads_as_itself(value)


@lru_cache(maxsize=1024)
def _reads_as_itself(text: str) -> bool:
    return bool(_PLAIN_TEXT.fullmatch(text)) and text.lower() not in _YAML_WORDS
