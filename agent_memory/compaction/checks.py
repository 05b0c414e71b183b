"""Holds a model's proposal against its sources. When in doubt it rejects: that only costs a local merge.

Word rules reject only what is near-certain. A model that judges entailment decides the rest.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from agent_memory.compaction import dates, structure
from agent_memory.compaction.amounts import respelled
from agent_memory.compaction.claims import first_unproven
from agent_memory.compaction.corrections import Correction, corrections_in
from agent_memory.compaction.dates import DATE
from agent_memory.compaction.evolution import Evolution, Superseded
from agent_memory.compaction.faults import Fault, form_faults
from agent_memory.compaction.losses import Losses
from agent_memory.compaction.statements import Statement
from agent_memory.compaction.support import Support
from agent_memory.compaction.tense import Sentence, Tenses
from agent_memory.compaction.vocabulary import Vocabulary
from agent_memory.compaction.wording import specifics_of, stem, terms_of, tokens_of
from agent_memory.documents.english import NUMBERS
from agent_memory.models.chat import Reply
from agent_memory.models.entailment import Judge

_COUNTS = NUMBERS[3:]  # Smaller ones are often no new fact, as in "the two of them".
_UNTIL = re.compile(rf"\b[Uu]ntil ({DATE.pattern})")


class Verdict(NamedTuple):
    fault: Fault | None
    told: Sequence[Superseded] = ()
    """The earlier statements that the proposal accounts for."""
    corrected: Sequence[Superseded] = ()
    """Statements of the raw text that an append has corrected, and that the proposal leaves out."""


class Checker:
    def __init__(self, key: str, stage: Evolution, judge: Judge) -> None:
        self._stage, self._judge = stage, judge
        self._key_text = f"{key} {re.sub(r'[/_-]', ' ', key)}"
        self._current_terms = Vocabulary(stage.text).terms
        self._earlier_terms = Vocabulary("\n".join(entry.statement.text for entry in stage.superseded)).terms
        self._key_terms = terms_of(self._key_text)
        self._known = Vocabulary(f"{self._key_text}\n{stage.sources}")
        self._known_dates = {(day.year, day.month, day.day) for day in stage.dates}
        self._known_dates |= set(map(dates.parts_of, DATE.finditer(stage.sources)))

    def verdict_on(self, reply: Reply) -> Verdict:
        stage = self._stage
        if fault := next(form_faults(reply, stage), None):
            return Verdict(fault)
        text = respelled(reply.text, stage.sources)
        corrections = corrections_in(stage, text, self._judge)
        if fault := self._fault_of_meaning(text, corrections):
            return Verdict(fault)
        mentioned = terms_of(text)
        told = [entry for entry in stage.superseded if self._is_told(entry.statement, mentioned)]
        left_out = {
            old: Superseded(old, [(stage.said_on[old.text], stage.said_on[new.text])])
            for old, new, _ in reversed(corrections)
            if not terms_of(old.text) <= mentioned
        }
        return Verdict(None, told, list(reversed(left_out.values())))

    def _fault_of_meaning(self, text: str, corrections: list[Correction]) -> Fault | None:
        stage = self._stage
        replaced = {term for correction in corrections for term in correction.replaced}
        sentences = list(Tenses(stage, replaced).sentences_of(text))
        present = [sentence.present for sentence in sentences if sentence.present]
        support = Support(self._key_text, stage, corrections, "\n".join(present))
        faults = [*self._inventions(sentences), *structure.moves(stage, text)]
        claims = [
            *Losses(stage, sentences, corrections).claims(),
            *structure.titles_kept(stage, present),
            *(claim for sentence in sentences for claim in support.claims(sentence)),
        ]
        faults += [claim.fault for claim in claims if not claim.proofs]
        faults += self._false_pasts(sentences, corrections)
        return faults[0] if faults else first_unproven(claims, self._judge)

    def _inventions(self, sentences: list[Sentence]) -> Iterator[Fault]:
        for text in (text for sentence in sentences for text in (sentence.present, *sentence.past)):
            for found in DATE.finditer(text):
                is_verb = found[0] == "May" and not found.start()
                parts = dates.parts_of(found)
                if not is_verb and not any(dates.agrees(parts, known) for known in self._known_dates):
                    yield Fault("invented", f"the sources do not say {found[0]!r}")
            for token in self._known.lacks(DATE.sub("then", text)).values():
                if not self._known.may_mean(token):
                    yield Fault("invented", f"the sources do not say {token!r:.120}")

        for token in tokens_of("\n".join(sentence.present for sentence in sentences)):
            if token.lower() in _COUNTS and stem(token) not in self._known.terms:
                yield Fault("invented", f"the sources do not say {token!r}")

    def _false_pasts(self, sentences: list[Sentence], corrections: list[Correction]) -> Iterator[Fault]:
        """A current value given as past, or a date on the wrong one."""
        old_terms = self._earlier_terms - self._current_terms - self._key_terms
        corrected = terms_of("\n".join(correction.old.text for correction in corrections))
        for text in (text for sentence in sentences for text in sentence.past):
            terms = terms_of(DATE.sub("", text))
            if not terms & (old_terms | corrected):
                if specifics_of(DATE.sub("then", text)).keys() - self._earlier_terms - self._key_terms:
                    yield Fault("invented", f"the sources do not give {text.strip()!r:.120} as past")
                if self._ends_the_present(text):
                    yield Fault("lost", f"it ends what is current with {text.strip(', ')!r:.120}")
            if self._is_misdated(text, terms & old_terms):
                yield Fault("invented", f"the sources give {text.strip()!r:.120} another date")

    def _ends_the_present(self, past: str) -> bool:
        """As "until May" does in "Alex prefers Rust, until May", where it has nothing earlier to apply to."""
        until, terms = _UNTIL.search(past), terms_of(DATE.sub("", past))
        if not until or until[1] in self._stage.sources or not terms <= self._current_terms:
            return False
        # What was earlier may differ only by a small word, as "not vegan" does from "vegan".
        earlier = [entry.statement.text for entry in self._stage.superseded]
        if set(tokens_of(past)) & set(tokens_of("\n".join(earlier))) - set(tokens_of(self._stage.text)):
            return False
        return not any(terms and terms <= terms_of(text) <= self._current_terms for text in earlier)

    def _is_misdated(self, text: str, old_terms: set[str]) -> bool:
        given = [found for found in DATE.finditer(text) if found[0] not in self._stage.sources]
        about = (entry for entry in self._stage.superseded if terms_of(entry.statement.text) & old_terms)
        periods = [period for entry in about for period in entry.periods]
        ends = {until[1] for until in _UNTIL.finditer(text)}
        return bool(given and periods) and not any(
            dates.lies_in(dates.parts_of(found), _eve(last) if found[0] in ends else first, last)
            for found in given
            for first, last in periods
        )

    def _is_told(self, statement: Statement, mentioned: set[str]) -> bool:
        specifics = specifics_of(statement.text).keys() - self._current_terms
        distinctive = terms_of(statement.text) - self._current_terms
        return specifics <= mentioned and 2 * len(distinctive & mentioned) >= len(distinctive)


def _eve(day: date) -> date:
    """What ends on 1 March lasted "until February"."""
    return date.fromordinal(max(day.toordinal() - 1, 1))
