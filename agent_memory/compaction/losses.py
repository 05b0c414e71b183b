"""Each current statement must follow from what a summary gives as current."""

import re
from collections.abc import Iterator, Sequence

from agent_memory.compaction.claims import (
    LIKELY,
    PLAUSIBLE,
    POSSIBLE,
    PROBABLE,
    UNOPPOSED,
    Claim,
    Proof,
    by_closest,
    by_likeness,
    lost,
    premise_for,
)
from agent_memory.compaction.corrections import Correction
from agent_memory.compaction.evolution import Evolution
from agent_memory.compaction.tense import Sentence
from agent_memory.compaction.vocabulary import Vocabulary, is_abbreviation
from agent_memory.compaction.wording import CHANGE, NEGATION, specifics_of, terms_of, tokens_of

# A sentence can say the same without it.
_FIELD_NAME = re.compile(r"^[a-z][A-Za-z_ ]{0,24}:(?= )|\b[a-z_]+ =(?= )")
_STILL = re.compile(r"\b(?:still|also) ", re.IGNORECASE)
_MAX_REWORDED_TERMS = 2


class Losses:
    def __init__(
        self, stage: Evolution, sentences: Sequence[Sentence], corrections: Sequence[Correction]
    ) -> None:
        self._stage, self._corrections = stage, corrections
        self._present = [sentence.present for sentence in sentences if sentence.present]
        self._whole = [sentence.whole for sentence in sentences]
        self._said, self._mentioned = Vocabulary("\n".join(self._present)), Vocabulary("\n".join(self._whole))
        self._adds_words = not terms_of("\n".join(self._present)) <= terms_of(stage.text)
        tokens = tokens_of("\n".join(self._present))
        self._abbreviates = any(is_abbreviation(token) and token not in stage.text for token in tokens)

    def claims(self) -> Iterator[Claim]:
        for statement in self._stage.current:
            text = statement.text
            if corrections := [correction for correction in self._corrections if correction.old == statement]:
                if self._loses_more_than(corrections):
                    yield Claim(lost(text), [])
            elif statement.kind == "heading":
                if self._said.lacks(text):
                    yield Claim(lost(text), [])
            elif text not in self._present:
                yield Claim(lost(text), list(self._proofs(text)))

    def _loses_more_than(self, corrections: Sequence[Correction]) -> bool:
        old, new = corrections[0].old.text, " ".join(correction.new.text for correction in corrections)
        missing = self._said.lacks(_without_field_name(old)).keys() - terms_of(new)
        added = specifics_of(new).keys() - terms_of(old)
        replaced = set[str]()
        for correction in corrections:
            # A name goes only for another of its kind, or if the summary gives it as past.
            is_alike = correction.replaced <= specifics_of(old).keys()
            replaced |= correction.replaced if is_alike else correction.replaced - missing
        gone = terms_of(old) - self._mentioned.terms - replaced - terms_of(new)
        return (
            len(missing) > max(len(added), 1)
            or bool(missing - replaced - self._mentioned.terms)
            or len(gone) > _MAX_REWORDED_TERMS
        )

    def _proofs(self, text: str) -> Iterator[Proof]:
        closest = by_likeness(text, self._present)[:1]
        if any(_swaps_two_words(text, other) or _only_negates(text, other) for other in closest):
            return
        is_correction = any(text == correction.new.text for correction in self._corrections)
        is_news = self._is_retold_news(text, is_correction)
        if text in self._stage.appended:
            text = _STILL.sub("", text)
        missing = terms_of(text) - self._said.terms
        if (needs := self._needs(text, self._said)) is not None:
            # One word in a list is no claim that could follow from anything.
            is_listed = " " not in text and len(terms_of(text)) == 1 and not missing
            yield Proof(premise_for(text, self._present), text, UNOPPOSED if is_listed or is_news else needs)
            yield from by_closest(text, self._present)
        # A correction may tell of the past itself.
        if (
            is_correction
            and missing & self._mentioned.terms
            and self._needs(text, self._mentioned) is not None
        ):
            yield Proof(premise_for(text, self._whole), text, UNOPPOSED if is_news else LIKELY)

    def _is_retold_news(self, text: str, is_correction: bool) -> bool:
        """As "moved to 10:15" is by "is at 10:15", although the move does not follow from that."""
        news = terms_of(CHANGE.sub("", text))
        unsaid = news - self._mentioned.terms
        if is_correction:
            limit = max(_MAX_REWORDED_TERMS, len(news) / 2) if news & self._said.terms else 0
            return len(unsaid) <= limit
        return text in self._stage.appended and bool(CHANGE.search(text)) and not unsaid

    def _needs(self, text: str, said: Vocabulary) -> float | None:
        """How sure the judge must be. None if a name, number or identifier is gone for certain."""
        if lacking := said.lacks(_without_field_name(text)).values():
            has_stand_ins = all(said.may_mean(t) or (self._abbreviates and t.isalpha()) for t in lacking)
            return LIKELY if self._adds_words and has_stand_ins else None
        if terms_of(text) <= said.terms:
            return POSSIBLE
        # Words that are gone, with none in their place, are no rewording.
        return PLAUSIBLE if self._adds_words else PROBABLE


def _without_field_name(text: str) -> str:
    return _FIELD_NAME.sub("field:", text)


def _only_negates(text: str, other: str) -> bool:
    return terms_of(text) == terms_of(other) and len(NEGATION.findall(other)) > len(NEGATION.findall(text))


def _swaps_two_words(text: str, other: str) -> bool:
    """The judge often misses this. Neighbours in a list may trade places."""
    ours, theirs = tokens_of(text.lower()), tokens_of(other.lower())
    if len(ours) != len(theirs) or sorted(ours) != sorted(theirs):
        return False
    moved = [position for position, token in enumerate(ours) if token != theirs[position]]
    return len(moved) == 2 and not set(ours[moved[0] + 1 : moved[1]]) <= {"and", "or"}
