"""Tells when two texts differ only in ways that cannot change what they say."""

import re
import unicodedata

from agent_memory.documents.english import word_set

_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not", "'m": " am"}
_CONTRACTIONS |= {"'re": " are", "'ve": " have", "'ll": " will", "'d": " would"}
_CONTRACTION = re.compile(
    rf"(?:{'|'.join(_CONTRACTIONS)})\b|(?:(?<=\b[Ii]t)|(?<=\b[Ss]he)|(?<=\b[Hh]e)|(?<=\b[Tt]hat))'s\b"
)
_LONE_I = re.compile(r"(?:^|(?<=\band )|(?<=\bbut )|(?<=, ))i(?= [a-z]{2})")
_ARTICLE = re.compile(r"\b(?:[Tt]he|an?|^An?) (?=[^\W\d_]{2})")
_EMPTY = word_set("really very just actually also still now currently please ever anymore")
_DENIAL = re.compile(r" (?:does not (\w+)|(?:do )?not|never|no longer)(?= |$)")
_ISO_DATE = re.compile(r"\b\d{4}(?:-\d\d){0,2}\b")


def expanded(text: str) -> str:
    """Without contractions."""
    text = _CONTRACTION.sub(lambda found: _CONTRACTIONS.get(found[0], " is"), text.replace("\u2019", "'"))
    return _LONE_I.sub("I", text)


def gist_of(text: str) -> tuple[str, bool]:
    """Its words without articles, emphasis, end marks or a denial; and whether it is denied.

    All else stays as it is, since "https" is not "http", nor "-r" "-R".
    """
    text = " ".join(expanded(unicodedata.normalize("NFC", text)).split())
    # With two denials, or two clauses, it matters where they stand.
    if is_denied := len(_DENIAL.findall(text)) == 1 and not re.search(r"[,;.] | (?:and|but|or) ", text):
        text = _DENIAL.sub(lambda found: _as_a_statement(found[1]), text)
    kept = [re.sub(r"(?<=\w)[.,!]+$", "", word) for word in _ARTICLE.sub("", text).split()]
    kept = [word for word in kept if word.lower() not in _EMPTY]
    return " ".join([kept[0].lower() if kept[0].istitle() else kept[0], *kept[1:]] if kept else []), is_denied


def dates_in(text: str) -> list[str]:
    return _ISO_DATE.findall(text)


def _as_a_statement(verb: str | None) -> str:
    """Of what followed "does not"."""
    return "" if not verb else " has" if verb == "have" else f" {verb}s"
