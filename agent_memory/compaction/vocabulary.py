"""Whether a text has a given name, number or identifier, in some spelling."""

import re

from agent_memory.compaction.amounts import implied_numbers
from agent_memory.compaction.wording import respellings_of, specifics_of, stem, terms_of, tokens_of

_NUMBER_WITH_WORD = re.compile(r"([\d.,]+)(?:/[a-z]+|st|nd|rd|th|x)|[a-z]+-(\d+)")
_NUMBER_WITH_UNIT = re.compile(r"([\d.]+)[a-z]{1,3}")
_ABBREVIATION = re.compile(r"[A-Z][a-z]?[A-Z]{1,3}s?")
_COMMON_NOUNS = frozenset(["Wi", "Fi", "Mum", "Mom", "Dad", "Grandma", "Grandpa"])
_GERMAN = re.compile(r"\b(?:der|das|dem|und|ist|nicht|eine[mnr]?|zur|kein)\b")  # It capitalises every noun.
_MIN_SHARED_START = 4


class Vocabulary:
    def __init__(self, text: str) -> None:
        numbers = {number for token in tokens_of(text) if (number := _number_in(token))}
        self.terms = terms_of(text) | respellings_of(text) | numbers
        self._bare = set(tokens_of(text))
        self._is_german = len(set(_GERMAN.findall(text))) > 1
        self._implied = implied_numbers(text)

    def lacks(self, sentence: str) -> dict[str, str]:
        """The specifics of the sentence that it does not have as they are, by term."""
        return {
            term: token
            for term, token in specifics_of(sentence).items()
            if term not in self.terms and _number_in(token) not in self.terms
        }

    def may_mean(self, token: str) -> bool:
        """As India may mean Indian, "twice" 2, and any words an abbreviation. The judge must then decide."""
        term = stem(token)
        if not token.isalpha():
            with_unit = _NUMBER_WITH_UNIT.fullmatch(token)
            return term in self._implied or bool(with_unit and with_unit[1] in self._bare)
        return (
            self._is_german
            or is_abbreviation(token)
            or token in _COMMON_NOUNS
            or any(
                min(len(term), len(known)) >= _MIN_SHARED_START
                and known.isalpha()
                and (known.startswith(term) or term.startswith(known))
                for known in self.terms
            )
        )


def is_abbreviation(token: str) -> bool:
    return bool(_ABBREVIATION.fullmatch(token))


def _number_in(token: str) -> str | None:
    """That of "15/month" or "net-30"."""
    found = _NUMBER_WITH_WORD.fullmatch(token)
    return stem(found[1] or found[2]) if found else None
