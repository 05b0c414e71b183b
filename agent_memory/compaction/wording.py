"""What the checks know about language. The word lists are English; other languages get stricter checks."""

import re
from collections.abc import Iterator

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"https?://[^\s<>()\[\]\"'`]*[\w/]|[{_IDEOGRAPHS}]"
    rf"|[^\W{_IDEOGRAPHS}]+(?:(?:[./@]|(?<=\d)[-:,](?=\d)|-(?=\d))[^\W{_IDEOGRAPHS}]+)*(?:\+\+|#)?"
)
_CONTRACTION = re.compile(r"['\u2019](?:s|m|re|ve|ll|d)\b|(?:\b(?:ca|wo))?n['\u2019]t\b", re.IGNORECASE)
_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ed|es|(?<!s)s|e|ly)$")

NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|neither|nor|none)\b|n['\u2019]t\b", re.IGNORECASE)


def stem(token: str) -> str:
    word = token.lower()
    if not word.isalpha():
        return word.replace(",", "")
    return _SUFFIX.sub("", word)


# Words that a faithful rewording is free to add or drop.
_FILLER = frozenset(
    stem(word)
    for word in """
    a an the this that these those there here it its i me my we our you your he him his she her they them
    their who which what when where while as at by for from in into of on onto over to with about and or but
    so also then than too both is am are was were be been being has have had having do does did will would
    not no never cannot longer now current currently today still since until till before after later earlier
    previous previously former formerly originally initially once first last past prior recently meanwhile
    however although though instead rather between during through ago any more
    use uses used using prefer preferred preference switch change move transition replace update become became
    remain primary main mainly favorite favourite user summary memory history version note superseded
    """.split()  # noqa: SIM905
)


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(_CONTRACTION.sub("", text))


def terms_of(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return {stem(token) for token in tokens_of(text)} - _FILLER


def specifics_of(text: str) -> Iterator[str]:
    """The names, numbers, URLs and identifiers in one sentence."""
    for position, token in enumerate(tokens_of(text)):
        if stem(token) in _FILLER:
            continue
        is_opening_word = position == 0 and token.endswith(("ly", "ing", "ed")) and len(token) > 6
        if not token.isalpha() or (token != token.lower() and not is_opening_word):
            yield token
