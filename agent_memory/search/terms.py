"""Turns text into the terms of keyword search. The index holds only their hashes."""

import re
import threading
import unicodedata

import Stemmer
from xxhash import xxh3_64_intdigest

_MAX_CACHED_WORDS = 200_000
_MAX_WORD_BYTES = 64
_MAX_QUERY_TERMS = 256

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not mark the stems of words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0003134f"
)
_INDIC_MARKS = "\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_INDIC_MARKS}])+)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_ASCII_WORDS = bytes(ord(chr(byte).lower()) if bytes([byte]).isalnum() else 32 for byte in range(256))

_COMMON_WORDS = b"""
    a about am an and any are as at be been being but by can could d did do does for from had has have he
    her him his how i if in into is it its ll m me my of on or our re s she should so t than that the their
    them then there these they this those to ve was we were what when where which who whom why will with
    would you your
"""
_COMMON = frozenset(_COMMON_WORDS.split())


class _Terms(dict[bytes, int]):
    """Each word's term, worked out once."""

    _local = threading.local()  # A stemmer serves one thread.

    def __missing__(self, word: bytes) -> int:
        if len(word) > _MAX_WORD_BYTES:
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


def of_query(query: str) -> list[int]:
    """Distinct terms. The commonest English words count only in a query that has no others."""
    words = _words(query)
    telling = [word for word in words if word not in _COMMON] or words
    return list(dict.fromkeys(map(_term_of, telling)))[:_MAX_QUERY_TERMS]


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
