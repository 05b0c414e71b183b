"""Counts the facts in a text. It shares nothing with the mergers or their checks, which it scores."""

import re
from collections.abc import Iterator

_FACT = re.compile(
    r"`(?P<code>[^`\n]+)`"
    r"|(?P<url>https?://[^\s<>()\"'`]*[\w/])"
    r"|(?<![\w.])(?P<number>\d+(?:[.,:]\d+)*)"
    r"|(?:(?<=[\w,;:] )|(?<=[(/]))(?P<name>[^\W\d_][\w]*)"
)
_FENCE_LINE = re.compile(r"^\s*```.*", re.MULTILINE)
_SENTENCE = re.compile(r"(?<=[a-z0-9)][.!?]) +(?=[A-Z])")
_SPEAKS_OF_THE_PAST = re.compile(
    r"\b(?:until|before|earlier|previous|former|was|were|had|used to|no longer|from"
    r"|history|replac|instead of)",
    re.I,
)


def facts_in(text: str) -> set[str]:
    """Code spans, URLs, numbers, and capitalised words that do not start a sentence."""
    found = (
        (match.lastgroup, match[match.lastgroup or 0]) for match in _FACT.finditer(_FENCE_LINE.sub("", text))
    )
    return {fact for kind, fact in found if kind != "name" or fact[0].isupper()}


def held_by(text: str, facts: set[str]) -> set[str]:
    """A word or number must stand alone: 80 is not in 8080."""
    words = set(re.findall(r"\w+", text)) | set(re.findall(r"(?<!\d)\d+", text))
    return {fact for fact in facts if (fact in words if re.fullmatch(r"\w+", fact) else fact in text)}


def invented_in(text: str, known: str) -> set[str]:
    """`known` is the sources and their dates. A word for the past may have a capital, and is no name."""
    known, facts = (
        known.lower(),
        (fact.lower() for fact in facts_in(text) if not _SPEAKS_OF_THE_PAST.match(fact)),
    )
    return {fact for fact in facts if not all(word in known for word in re.findall(r"\w+", fact))}


def spoken_as_current(text: str) -> str:
    """The text without what a reader would take as past, by its own words or those that introduce it."""
    return "\n".join(_current_sentences(text))


def _current_sentences(text: str) -> Iterator[str]:
    for line in text.splitlines():
        if not (line.startswith(">") and _SPEAKS_OF_THE_PAST.search(line[:40])):
            yield from (
                sentence for sentence in _SENTENCE.split(line) if not _SPEAKS_OF_THE_PAST.search(sentence)
            )
