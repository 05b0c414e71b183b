"""The rules for keys, prefixes, namespaces and texts, which every store shares."""

import re

from agent_memory.errors import InvalidInputError, InvalidTypeError

MAX_KEY_BYTES = 1024
MAX_TEXT_BYTES = 16 * 1024 * 1024
MAX_QUERY_BYTES = 64 * 1024

DEFAULT_NAMESPACE = ""
INTERNAL = "\t."
"""Starts the keys of the product's own records. No user's key can: it holds a control character."""
DERIVED = "\tderived "
"""Before a namespace's name, it names the hidden one that holds what was derived from its memories."""
STORE_WIDE = "\tstore"
"""The hidden namespace for what belongs to no user's, such as teams. All of its keys are internal."""
RESERVED = "\U0010ffff"
"""The last code point, which is no character. No user's key starts with it, so what does sorts after them."""

_SHORT_KEY_CHARS = MAX_KEY_BYTES // 4
CONTROL = re.compile("[\x00-\x1f\x7f]")


def check_key(key: str, name: str = "key") -> None:
    """Also the rule for a namespace and a non-empty prefix."""
    # A character is at most four bytes, and a surrogate is not printable.
    if type(key) is str and 0 < len(key) <= _SHORT_KEY_CHARS and key.isprintable() and not key.isspace():
        return
    check_text(key, name, MAX_KEY_BYTES)
    if not key.strip():
        raise InvalidInputError(f"{name} must not be empty")
    if key.startswith(RESERVED):
        raise InvalidInputError(f"{name} must not start with U+10FFFF")
    if control := CONTROL.search(key):
        raise InvalidInputError(f"{name} {key!r:.80} holds the control character {control[0]!r}")


def check_prefix(prefix: str) -> None:
    if prefix != "":
        check_key(prefix, "prefix")


def check_text(text: str, name: str = "text", max_bytes: int = MAX_TEXT_BYTES) -> None:
    if not isinstance(text, str):
        raise InvalidTypeError(f"{name} must be str, not {type(text).__name__}")
    size_bytes = len(text)
    if size_bytes <= max_bytes and not text.isascii():
        try:
            size_bytes = len(text.encode())
        except UnicodeEncodeError as error:
            raise InvalidInputError(
                f"{name} holds an unpaired surrogate at character {error.start}, so it is not valid Unicode"
            ) from None
    if size_bytes > max_bytes:
        raise InvalidInputError(f"{name} is longer than the limit of {max_bytes:,} bytes")


def prefix_ranges(prefix: str) -> list[tuple[str, str]]:
    """The half-open key ranges of whole segments: `a` is `a` and `a/…`, `a/` only the latter.

    The empty prefix is every user's key, and no internal one.
    """
    if not prefix:
        return [(" ", RESERVED)]
    if prefix.endswith("/"):
        return [(prefix, prefix[:-1] + "0")]  # "0" follows "/"
    return [(prefix, prefix + "\0"), (prefix + "/", prefix + "0")]


def is_under(key: str, prefix: str) -> bool:
    return any(low <= key < high for low, high in prefix_ranges(prefix))


LAST_KEY = RESERVED * (MAX_KEY_BYTES // 4 + 1)
"""Sorts after every key."""
