"""Whether what a model wrote rests on the texts that it was shown."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from agent_memory.cognition.extraction import dates
from agent_memory.cognition.extraction.names import FUNCTION_WORDS
from agent_memory.compaction.statements import statements_of
from agent_memory.compaction.wording import NEGATION, specifics_of, terms_of

_DENIAL = re.compile(
    rf"{NEGATION.pattern}|\b(?:hates?|dislikes?|left|quit|stopped|used to|former)\b", re.IGNORECASE
)


class Support(NamedTuple):
    sources: list[str]
    """The keys of the other memories that it takes words from."""
    is_stated: bool
    """Rather than inferred."""


class Grounds:
    def __init__(self, own: str, context: Sequence[tuple[Sequence[str], str]]) -> None:
        """`context` has other texts with their sources, the likeliest to be drawn on first."""
        self._own, self._own_terms = own, terms_of(own)
        self._context = [(keys, terms_of(text)) for keys, text in context]

    def support_for(self, text: str, at: datetime) -> Support | None:
        """None if it invents a name or a number, or has nothing to do with its own text."""
        undated = dates.without(text, mentions := dates.mentioned_in(text, at, True))
        terms, sources = terms_of(undated), list[str]()
        missing = terms - self._own_terms
        for keys, known in self._context:
            if missing & known:
                missing, sources = missing - known, [*sources, *keys]
        said = [each for ahead in (True, False) for each in dates.mentioned_in(self._own, at, ahead)]
        has_new_date = any(
            not (
                terms_of(text[slice(*mention.span)]) <= self._own_terms
                or any(mention.start <= each.end and each.start <= mention.end for each in said)
            )
            for mention in mentions
        )
        if has_new_date or missing & names_and_numbers(undated) or not (terms & self._own_terms or sources):
            return None
        sentences = [statement.text for statement in statements_of(self._own)] or [""]
        closest = max(sentences, key=lambda sentence: len(terms_of(sentence) & terms))
        is_reversed = is_denied(text) != is_denied(closest) and (is_denied(text) or "," not in closest)
        return Support(sources, 2 * len(missing) <= len(terms) and not is_reversed)


def names_and_numbers(text: str) -> set[str]:
    """As terms. The first word counts too, since a fact tends to open with its subject."""
    first = text.partition(" ")[0].lower()
    return set(specifics_of(text if first in FUNCTION_WORDS else f"then {text}"))


def is_denied(text: str) -> bool:
    return bool(_DENIAL.search(text))
