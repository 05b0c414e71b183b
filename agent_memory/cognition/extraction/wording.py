"""Tells when two texts differ only in ways that cannot change what they say."""

import re
import unicodedata

from agent_memory.cognition.extraction.names import words

_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not", "'m": " am"}
_CONTRACTIONS |= {"'re": " are", "'ve": " have", "'ll": " will", "'d": " would"}
_CONTRACTION = re.compile(
    rf"(?:{'|'.join(_CONTRACTIONS)})\b|(?:(?<=\b[Ii]t)|(?<=\b[Ss]he)|(?<=\b[Hh]e)|(?<=\b[Tt]hat))'s\b"
)
_WORD = re.compile(r"(?<![\w-])-?\d[\d.,:/-]*\d|(?<![\w-])-\d|\w+[+#]*|[^\w\s.,;:!?'\"()*`-]")
_EMPTY = words("a an the do does did really very just actually also still now currently please ever")
_DENIAL = re.compile(r"\b(?:not|never|no longer|any ?more)\b")
_ISO_DATE = re.compile(r"\b\d{4}(?:-\d\d){0,2}\b")


def expanded(text: str) -> str:
    """Without contractions."""
    return _CONTRACTION.sub(lambda found: _CONTRACTIONS.get(found[0], " is"), text.replace("\u2019", "'"))


def gist_of(text: str) -> tuple[str, bool]:
    """Its words in order, without case, punctuation, articles or a denial; and whether it is denied."""
    lowered = expanded(unicodedata.normalize("NFKC", text)).casefold()
    # With two denials, or two clauses, it matters where they stand.
    denials = [found for found in _DENIAL.findall(lowered) if "more" not in found]
    is_denied = len(denials) == 1 and not re.search(r"[,;] | (?:and|but|or) ", lowered)
    kept = (
        word
        for word in _WORD.findall(_DENIAL.sub("", lowered) if is_denied else lowered)
        if word not in _EMPTY
    )
    return " ".join(map(_without_ending, kept)), is_denied


def dates_in(text: str) -> list[str]:
    return _ISO_DATE.findall(text)


def _without_ending(word: str) -> str:
    """So that "works" matches the "work" of "does not work"."""
    return "have" if word == "has" else word.removesuffix("s") if len(word) > 3 else word
