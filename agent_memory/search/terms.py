"""Turns text into the terms of keyword search. The index holds only their hashes."""

import re
import threading
import unicodedata
from collections.abc import Iterable

import Stemmer
from xxhash import xxh3_64_intdigest

_MAX_CACHED_WORDS = 200_000
_MAX_WORD_BYTES = 64
_MAX_QUERY_TERMS = 256
_MAX_TAILS = 4

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not mark the stems of words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0003134f"
)
_INDIC_MARKS = "\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_INDIC_MARKS}])+)")
_JOINT = re.compile(r"[_./:@+-][\w+]|#")
# Not "well-known": a hyphen alone makes an identifier only before a number.
_IDENTIFIER = re.compile(
    r"(?<![\w-])(?:[\w-]++(?:(?:::|[./@])[\w-]++)+|(?=[\w-]*?(?:_|-\d))[\w-]++|[a-z](?:\+\+|#))"
)
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_ASCII_WORDS = bytes(ord(chr(byte).lower()) if bytes([byte]).isalnum() else 32 for byte in range(256))

_COMMON_WORDS = b"""
    a about across after again all also am an and any are as at be been before being both but by can could d
    did do does during each ever for from had has have he her him his how i if in into is it its just ll m
    many me more most much my of on only or other our over please re s she should so some such t than that
    the their them then there these they this those through to too ve very was we were what when where which
    while who whom why will with would you your
"""
_COMMON = frozenset(_COMMON_WORDS.split())


class _Terms(dict[bytes, int]):
    """Each word's term, worked out once."""

    _local = threading.local()  # A stemmer serves one thread.

    def __missing__(self, word: bytes) -> int:
        if len(word) > _MAX_WORD_BYTES or word.isdigit():
            return xxh3_64_intdigest(word)
        if len(self) >= _MAX_CACHED_WORDS:
            self.clear()
        if not hasattr(self._local, "stemmer"):
            self._local.stemmer = Stemmer.Stemmer("english", 0)
        term = self[word] = xxh3_64_intdigest(self._local.stemmer.stemWord(word))
        return term


_term_of = _Terms().__getitem__


def of_text(text: str) -> list[int]:
    return list(map(_term_of, _words(text)))


def of_identifiers(text: str) -> list[int]:
    """Paths, symbols and ticket ids as wholes, so that an exact one beats others of the same parts."""
    if not _JOINT.search(text):
        return []
    return [
        xxh3_64_intdigest(tail.encode())
        for found in _IDENTIFIER.findall(text.lower())
        for tail in _tails(found)
    ]


def of_query(query: str) -> tuple[list[int], list[int]]:
    """Distinct words and identifiers. The commonest English words count only if there are no others."""
    words = _words(query)
    telling = [word for word in words if word not in _COMMON] or words
    identifiers = (xxh3_64_intdigest(found.encode()) for found in _IDENTIFIER.findall(query.lower()))
    return _distinct(map(_term_of, telling)), _distinct(identifiers)


def _distinct(terms: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(terms))[:_MAX_QUERY_TERMS]


def _tails(identifier: str) -> list[str]:
    """A path is also found by its last parts."""
    parts = identifier.split("/")
    return [identifier, *("/".join(parts[-count:]) for count in range(1, min(len(parts), _MAX_TAILS)))]


def _words(text: str) -> list[bytes]:
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).split()
    folded = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    words: list[str] = []
    for run, word in _WORD.findall(unicodedata.normalize("NFC", folded)):
        if word:
            words.append(word if word.isascii() else word.translate(_PLAIN_LETTERS))
        else:
            words += run
            words += (run[position : position + 2] for position in range(len(run) - 1))
    return [word.encode() for word in words]
