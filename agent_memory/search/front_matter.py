"""Reads front matter as `Parser` does, with a short cut for plain fields: YAML is slow."""

import re
from typing import Any

from agent_memory.documents.parser import Parser

# Text that YAML can only read as itself.
_TEXT = r"(?!(?i:true|false|yes|no|on|off|null)\b)[A-Za-z][A-Za-z0-9_./-]*+(?: [A-Za-z0-9_./-]++)*+"
_NUMBER_OR_FLAG = "0|-?[1-9][0-9]{0,17}|true|false"
_FIELD = rf"([a-z][a-z0-9_]{{0,60}}): (?:({_TEXT})|({_NUMBER_OR_FLAG})|\[({_TEXT}(?:, {_TEXT})*+)\])\n"
_fields_in = re.compile(_FIELD).findall
_plain_block = re.compile(rf"---\n((?:{_FIELD}){{1,64}})---\n").match
_MAX_PLAIN_CHARS = 4096
_parse = Parser().parse


def read(text: str) -> tuple[dict[str, Any], int]:
    """The front matter, and where the body starts."""
    if block := _plain_block(text, 0, _MAX_PLAIN_CHARS):
        metadata: dict[str, Any] = {}
        for name, words, number, items in _fields_in(block[1]):
            if items or name == "tags":
                metadata[name] = (items or words or number).split(", ")
            elif words or name == "title":
                metadata[name] = words or number
            else:
                metadata[name] = number == "true" if number.isalpha() else int(number)
        return metadata, block.end()
    document = _parse(text)
    return document.metadata, len(text) - len(document.body)


def body_of(text: str) -> str:
    return text[read(text)[1] :].strip()
