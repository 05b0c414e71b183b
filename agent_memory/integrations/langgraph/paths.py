"""Namespaces and item keys as keys of the store: `<prefix>/<label>/<label>/!<key>`.

Labels are escaped so that they keep their order, and `!` sorts before all of them.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from agent_memory.facade.records import Cursor, Records
from agent_memory.integrations.storage import segment_of

Namespace = tuple[str, ...]

ITEM = "!"
_AFTER_ITEMS = chr(ord(ITEM) + 1)
_ESCAPES = {
    **{code: f"%{code:02X}" for code in range(ord("%") + 1)},
    ord("/"): ".",  # Its neighbour, which LangGraph allows in no label.
    ord("~"): "~7E",
    0x7F: "~7F",
}
_ESCAPED = re.compile("[%~]([0-7][0-9A-F])")
_BEFORE_SLASH = re.compile("(?<=.)[%-.]")


def folder_of(root: str, namespace: Namespace) -> str:
    return root + "".join([label.translate(_ESCAPES) + "/" for label in namespace])


def key_of(root: str, namespace: Namespace, key: str) -> str:
    return folder_of(root, namespace) + ITEM + segment_of(key)


def is_item(stored_key: str) -> bool:
    return stored_key.startswith(ITEM, stored_key.rfind("/") + 1)


def address_of(root: str, stored_key: str) -> tuple[Namespace, str]:
    *labels, name = stored_key[len(root) :].split("/")
    return tuple(map(_label_of, labels)), unquote(name.removeprefix(ITEM))


def labels_under(records: Records, cursor: Cursor, folder: str) -> Iterator[str]:
    """In order, and reading no further than it is asked to."""
    tried = set[str]()
    for name, text in cursor.listing(folder, _AFTER_ITEMS):
        if text is None and name not in tried:
            # Among keys, `user-1/` comes before `user/`. Among labels it is the other way round.
            for stem in (name[: found.start()] for found in _BEFORE_SLASH.finditer(name)):
                if stem not in tried and records.holds(f"{folder}{stem}/"):
                    yield _label_of(stem)
                tried.add(stem)
            yield _label_of(name)


def _label_of(segment: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), segment.replace(".", "/"))
