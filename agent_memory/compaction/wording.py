"""What the checks know about language. The word lists are English; other languages get stricter checks."""

import re
from functools import lru_cache

import Stemmer

from agent_memory.documents.english import NUMBERS

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"https?://[^\s<>()\[\]\"'`]*[\w/]|[{_IDEOGRAPHS}]"
    rf"|[^\W{_IDEOGRAPHS}]+(?:(?:[./@]|(?<=\d)[-:,](?=\d)|-(?=\d))[^\W{_IDEOGRAPHS}]+)*(?:\+\+|#)?"
)
_CONTRACTION = re.compile(r"['\u2019](?:s|m|re|ve|ll|d)\b|(?:\b(?:ca|wo))?n['\u2019]t\b", re.IGNORECASE)
_CODE_SPAN = re.compile(r"`([^`]+)`")
_AMOUNT = re.compile(r"(?<![\w.])(\d[\d.,]*+)([ -]?)([^\W\d]{1,12})\b")
_NUMBERS = {word: str(number) for number, word in enumerate(NUMBERS)}

NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|neither|nor|none)\b|n['\u2019]t\b", re.IGNORECASE)


CHANGE = re.compile(
    r"(?<![/`.])\b(?:now|instead|no longer|any ?more|actually|correction|update\w*|chang\w+|mov\w+|switch\w+"
    r"|raised|lowered|increased|reduced|exten[ds]\w+|delayed|postponed|rescheduled|pushed|renamed|replac\w+"
    r"|cancell?ed|stopped|quit|took over|taken over|again|fixed|repaired|resolved|reassigned|done|finished"
    r"|completed|closed|cleared|lifted|approved|(?:up|down)graded|migrated|gone|left|no more|after all"
    r"|bumped|dropped|removed|revised|promoted|ended|retired|sold|became|from now on|turns? out|scratch that"
    r"|(?:went|gone) (?:up|down)|rose|fell|grew|wrong|mistake\w*|retest\w*)\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=50_000)
def stem(token: str) -> str:
    word = token.lower()
    if not word.isalpha():
        return word.replace(",", "")
    return _NUMBERS.get(word) or str(Stemmer.Stemmer("english", 0).stemWord(word))


# Words that a faithful rewording is free to add or drop.
_FILLER = frozenset(
    stem(word)
    for word in """
    a an the this that these those there here it its i me my we our you your he him his she her they them
    their who which what when where while as at by for from in into of on onto over to with about and or but
    so also then than too both is am are was were be been being has have had having do does did will would
    not no never cannot longer now current currently today still since until till before after later earlier
    previous previously former formerly originally initially once first last past prior recently meanwhile
    however each every although though instead rather between during through ago any more
    use uses used using prefer preferred preference switch change move transition replace update become became
    remain user summary memory history version note superseded
    """.split()  # noqa: SIM905
)


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(_CONTRACTION.sub("", text))


def terms_of(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return set(map(stem, tokens_of(text))) - _FILLER | set(map(stem, _tokens_in_code(text)))


def respellings_of(text: str) -> set[str]:
    """The terms of its amounts if written otherwise: "10 seconds" may be "10s", and "7am" may be "7 am"."""
    terms = set[str]()
    for number, gap, unit in _AMOUNT.findall(text):
        terms.update([number + unit[:n] for n in range(1, len(unit) + 1)] if gap else [number, unit])
    return set(map(stem, terms))


def _tokens_in_code(text: str) -> set[str]:
    return set(tokens_of(" ".join(_CODE_SPAN.findall(text)))) if "`" in text else set()


def specifics_of(text: str) -> dict[str, str]:
    """The names, numbers, URLs and identifiers in one sentence, by term. Its first capital says nothing."""
    in_code = _tokens_in_code(text)
    return {
        stem(token): token
        for position, token in enumerate(tokens_of(text))
        if token in in_code
        or not token.isalpha()
        or (position and token != token.lower() and stem(token) not in _FILLER)
    }
