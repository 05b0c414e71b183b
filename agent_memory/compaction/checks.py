"""Holds a model's proposal against its sources. When in doubt it rejects: that only costs a local merge.

Names, numbers and dates are compared exactly. What was reworded is put to a model that judges entailment.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from agent_memory.compaction import claims, dates, structure
from agent_memory.compaction.claims import Claim
from agent_memory.compaction.dates import DATE
from agent_memory.compaction.evolution import Evolution, Superseded
from agent_memory.compaction.faults import Fault, form_faults
from agent_memory.compaction.statements import Statement
from agent_memory.compaction.tense import Sentence, Tenses
from agent_memory.compaction.wording import CHANGE, respellings_of, specifics_of, stem, terms_of, tokens_of
from agent_memory.models.chat import Reply
from agent_memory.models.entailment import Judge

_ABBREVIATION = re.compile("[A-Z]{2,3}s?")  # May stand for words of the sources, so the judge decides.
_FIELD_NAME = re.compile(r"^[a-z][A-Za-z_ ]{0,24}:(?= )")  # A sentence can say the same without it.
_ADDITION = re.compile(r"\b(?:also|too|as well|another|in addition)\b", re.IGNORECASE)
_UNTIL = re.compile(rf"\b[Uu]ntil ({DATE.pattern})")
_DIGIT = re.compile(r"\d")
_MAX_SUSPECTS = 3
_MIN_CONFLICT = 0.6
_MAX_REWORDED_TERMS = 2


class Verdict(NamedTuple):
    fault: Fault | None
    told: Sequence[Superseded] = ()
    """The earlier statements that the proposal accounts for."""
    corrected: Sequence[Superseded] = ()
    """Statements of the raw text that an append has corrected, and that the proposal leaves out."""


class Checker:
    def __init__(self, key: str, stage: Evolution, judge: Judge) -> None:
        self._stage, self._judge = stage, judge
        self._current_terms = _spellings(stage.text)
        self._earlier_terms = _spellings("\n".join(entry.statement.text for entry in stage.superseded))
        self._key_terms = terms_of(re.sub(r"[/_-]", " ", key)) | terms_of(key)
        self._known_terms = self._current_terms | self._earlier_terms | self._key_terms
        self._known_dates = {(day.year, day.month, day.day) for day in stage.dates}
        self._known_dates |= set(map(dates.parts_of, DATE.finditer(stage.sources)))

    def verdict_on(self, reply: Reply) -> Verdict:
        if fault := next(form_faults(reply, self._stage), None):
            return Verdict(fault)
        corrections = self._corrections(reply.text)
        replaced = {term for old, new in corrections.items() for term in _replaced(old.text, new.text)}
        old_terms = self._earlier_terms - self._current_terms | replaced
        tenses = Tenses(self._stage, old_terms, self._current_terms - self._earlier_terms - replaced)
        sentences = list(tenses.sentences_of(reply.text))
        present = [sentence.present for sentence in sentences if sentence.present]

        faults = (
            *self._inventions(sentences),
            *structure.moves(self._stage, reply.text),
            *self._losses(present, corrections),
            *self._misplaced(sentences, replaced),
        )
        if fault := next(iter(faults), None) or claims.first_unproven(
            self._claims(sentences, corrections, replaced), self._judge
        ):
            return Verdict(fault)
        mentioned, said_on = terms_of(reply.text), self._stage.said_on
        told = [entry for entry in self._stage.superseded if self._is_told(entry.statement, mentioned)]
        left_out = [(old, new) for old, new in corrections.items() if not terms_of(old.text) <= mentioned]
        return Verdict(
            None, told, [Superseded(old, [(said_on[old.text], said_on[new.text])]) for old, new in left_out]
        )

    def _corrections(self, proposal: str) -> dict[Statement, Statement]:
        """Statements that the proposal does not repeat, each with a later append that says it has changed."""
        stage, corrections = self._stage, {}
        for position, new in enumerate(stage.current):
            if new.text in stage.appended and CHANGE.search(new.text):
                terms, earlier = terms_of(new.text), stage.current[:position][::-1]
                suspects = sorted(earlier, key=lambda old: -len(terms_of(old.text) & terms))[:_MAX_SUSPECTS]
                conflicts = {
                    old: self._conflict(new, old)
                    for old in suspects
                    if old.text not in proposal and old.text in stage.said_on
                }
                if conflicts and conflicts[old := max(conflicts, key=conflicts.__getitem__)] > _MIN_CONFLICT:
                    corrections[old] = new
        return corrections

    def _conflict(self, new: Statement, old: Statement) -> float:
        """The judge often sees one in a single direction only, and sees some between unrelated texts."""
        has_numbers = all(_DIGIT.search(statement.text) for statement in (new, old))
        has_no_subject = CHANGE.match(new.text) and specifics_of(new.text) and specifics_of(old.text)
        if _ADDITION.search(new.text) or not (
            has_numbers or has_no_subject or terms_of(new.text) & terms_of(old.text)
        ):
            return 0.0
        both_ways = self._judge.judge(new.text, old.text), self._judge.judge(old.text, new.text)
        return sum(judgement.contradicts for judgement in both_ways if judgement)

    def _inventions(self, sentences: list[Sentence]) -> Iterator[Fault]:
        for text in (text for sentence in sentences for text in (sentence.present, *sentence.past)):
            for found in DATE.finditer(text):
                if not any(dates.agrees(dates.parts_of(found), known) for known in self._known_dates):
                    yield Fault("invented", f"the sources do not say {found[0]!r}")
            for term, token in specifics_of(DATE.sub("then", text)).items():
                if term not in self._known_terms and not _ABBREVIATION.fullmatch(token):
                    yield Fault("invented", f"the sources do not say {token!r:.120}")

    def _losses(self, present: list[str], corrections: dict[Statement, Statement]) -> Iterator[Fault]:
        said = _spellings("\n".join(present))
        for statement in self._stage.current:
            missing = specifics_of(_FIELD_NAME.sub("Field:", statement.text)).keys() - said
            if correction := corrections.get(statement):
                # It may lose what the correction replaces, and no more.
                added = specifics_of(correction.text).keys() - terms_of(statement.text)
                gone = terms_of(statement.text) - said - _replaced(statement.text, correction.text)
                is_lost = len(missing) > len(added) or bool(gone & missing) or len(gone) > _MAX_REWORDED_TERMS
            else:
                is_lost = bool(missing)
            if is_lost:
                yield claims.lost(statement.text)

    def _misplaced(self, sentences: list[Sentence], replaced: set[str]) -> Iterator[Fault]:
        """An old value given as current, a current one given as past, or a date on the wrong one."""
        old_terms = self._earlier_terms - self._current_terms - self._key_terms
        for present, past, _ in sentences:
            if specifics_of(DATE.sub("then", present)).keys() & old_terms:
                yield Fault("outdated", f"it gives {present!r:.120} as current")
            for text in past:
                terms = terms_of(DATE.sub("", text))
                is_old = terms & (old_terms | replaced)
                if (
                    not is_old
                    and specifics_of(DATE.sub("then", text)).keys() - self._earlier_terms - self._key_terms
                ):
                    yield Fault("invented", f"the sources do not give {text.strip()!r:.120} as past")
                if not is_old and self._ends_the_present(text):
                    yield Fault("lost", f"it ends what is current with {text.strip(', ')!r:.120}")
                if self._is_misdated(text, terms & old_terms):
                    yield Fault("invented", f"the sources give {text.strip()!r:.120} another date")
                if len(terms - self._known_terms) > max(2, len(terms) / 2):
                    yield Fault("invented", f"the sources do not say {text.strip()!r:.120}")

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

    def _claims(
        self, sentences: list[Sentence], corrections: dict[Statement, Statement], replaced: set[str]
    ) -> list[Claim]:
        current = self._stage.current
        standing = [s.text for s in current if s not in corrections and s.kind != "heading"]
        # What was corrected still vouches for the rest of its statement.
        vouching = [
            " ".join(word for word in s.text.split() if not terms_of(word) & replaced)
            if s in corrections
            else s.text
            for s in current
        ]
        news = {s.text for s in current if s.text in self._stage.appended and CHANGE.search(s.text)}
        known = self._current_terms | self._key_terms
        earlier = [s.text for s in (*corrections, *(entry.statement for entry in self._stage.superseded))]
        present = [sentence.present for sentence in sentences if sentence.present]
        return [
            *structure.titles_kept(self._stage, present),
            *claims.kept(standing, present, news),
            *claims.supported(sentences, vouching, earlier, known),
        ]

    def _is_told(self, statement: Statement, mentioned: set[str]) -> bool:
        specifics = specifics_of(statement.text).keys() - self._current_terms
        distinctive = terms_of(statement.text) - self._current_terms
        return specifics <= mentioned and 2 * len(distinctive & mentioned) >= len(distinctive)


def _eve(day: date) -> date:
    """What ends on 1 March lasted "until February"."""
    return date.fromordinal(max(day.toordinal() - 1, 1))


def _spellings(text: str) -> set[str]:
    return terms_of(text) | respellings_of(text)


def _replaced(old: str, new: str) -> set[str]:
    """The terms of a statement that its correction may have replaced: numbers by numbers, names by names."""
    added = specifics_of(new).keys() - terms_of(old)
    kinds = {bool(_DIGIT.search(term)) for term in added}
    alike = {term for term in specifics_of(old) if bool(_DIGIT.search(term)) in kinds} - terms_of(new)
    # "8 GB" replaces the 2 of "port 6379 with 2 GB".
    units = {unit for term, unit in pairwise(map(stem, tokens_of(new))) if term in added}
    same_unit = alike & {term for term, unit in pairwise(map(stem, tokens_of(old))) if unit in units}
    if same_unit and len(same_unit) >= len(added):
        return same_unit
    return alike or terms_of(old) - terms_of(new)
