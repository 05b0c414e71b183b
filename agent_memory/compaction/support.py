"""Each sentence of a summary must follow from the current text, or from the history if it tells of that."""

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
    premise_for,
)
from agent_memory.compaction.corrections import Correction, updated
from agent_memory.compaction.dates import DATE
from agent_memory.compaction.evolution import Evolution
from agent_memory.compaction.faults import Fault
from agent_memory.compaction.tense import Sentence, may_tell_of_the_past
from agent_memory.compaction.vocabulary import Vocabulary
from agent_memory.compaction.wording import CHANGE, specifics_of, terms_of, tokens_of

_WHEN = re.compile(
    r",? ?(?:\b(?:since|as of|(?:back )?in|on|from|until|before) (?:mid-)?|\((?=\d{4}\)))"
    rf"(?P<date>{DATE.pattern})(?:(?<=\(\d{{4}})\))?,?",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"[^a-z].*[.!?]")
_FEW_TERMS = 2


class Support:
    def __init__(self, key: str, stage: Evolution, corrections: Sequence[Correction], present: str) -> None:
        self._stage, self._corrections = stage, corrections
        self._current = updated(stage.current, corrections, terms_of(present), strictly=False)
        earlier = [*(entry.statement for entry in reversed(stage.superseded)), *(c.old for c in corrections)]
        self._earlier = [statement.text for statement in earlier]
        self._known = Vocabulary(f"{key}\n{stage.text}")
        self._ever_known = Vocabulary(f"{key}\n{stage.sources}")
        self._old_terms = terms_of("\n".join(self._earlier)) - self._known.terms

    def claims(self, sentence: Sentence) -> Iterator[Claim]:
        text = self._undated(sentence.present)
        is_title = len(tokens_of(text)) == 1 and terms_of(text) <= self._known.terms
        if sentence.present not in self._current and terms_of(text) and not is_title:
            stale = terms_of(DATE.sub("", text)) & self._old_terms
            detail = f"the current text does not say {sentence.present!r:.120}"
            fault = Fault("outdated" if stale else "invented", detail)
            yield Claim(fault, list(self._proofs(text, sentence, stale)))
        for past in sentence.past:
            terms = terms_of(DATE.sub("", past))
            strange = len(terms - self._ever_known.terms)
            is_bold = strange > max(_FEW_TERMS, len(terms) / 2) or self._ever_known.lacks(
                DATE.sub("then", past)
            )
            if is_bold or strange >= _FEW_TERMS:
                fault = Fault("invented", f"the sources do not say {past.strip()!r:.120}")
                yield Claim(fault, [self._by_history(sentence, PLAUSIBLE if is_bold else UNOPPOSED)])

    def _proofs(self, text: str, sentence: Sentence, stale: set[str]) -> Iterator[Proof]:
        """`stale` are its terms that only earlier versions have."""
        strange = terms_of(DATE.sub("", text)) - self._known.terms
        direct = Proof(
            premise_for(text, self._current), text, LIKELY if stale else self._needs(text, strange)
        )
        if not specifics_of(DATE.sub("then", text)).keys() & stale:
            yield direct
            if not strange:
                yield from by_closest(text, self._current)
            if self._corrections:
                current = updated(self._stage.current, self._corrections, terms_of(text), strictly=True)
                yield Proof(premise_for(text, current), text, LIKELY)
        if stale and sentence.whole not in self._earlier and may_tell_of_the_past(sentence.whole):
            # An old value follows from the history even if it is given as current.
            [old, *_] = by_likeness(" ".join(stale), self._earlier[::-1])
            yield self._by_history(sentence, PROBABLE)._replace(
                unless=Proof(text, f"Currently: {old}", LIKELY)
            )
        elif self._earlier and not stale and (sentence.past or CHANGE.search(text)):
            yield self._by_history(sentence, LIKELY)._replace(provided=direct._replace(needs=UNOPPOSED))

    def _needs(self, text: str, strange: set[str]) -> float:
        """How sure the judge must be."""
        if self._known.lacks(DATE.sub("then", text)):
            return LIKELY
        if not strange:
            # Nothing follows from a title or a label, so it is enough that it uses the text's own words.
            return POSSIBLE if _SENTENCE.fullmatch(text) else UNOPPOSED
        # New words that replace none are no rewording.
        terms = terms_of(text)
        only_adds = any(terms_of(closest) <= terms for closest in by_likeness(text, self._current)[:1])
        return PROBABLE if only_adds or strange == terms else PLAUSIBLE

    def _by_history(self, sentence: Sentence, needs: float) -> Proof:
        text = self._undated(sentence.whole)
        before, now = (premise_for(text, statements) for statements in (self._earlier, self._current))
        return Proof(f"Previously: {before} That has changed. Now: {now}", text, needs)

    def _undated(self, text: str) -> str:
        """When something changed is known from the versions, and checked against them."""
        return _WHEN.sub(lambda when: when[0] if when["date"] in self._stage.text else "", text).strip()
