"""Finds the statements that a later append has corrected, and that a summary may put in the past."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from agent_memory.compaction.claims import premise_for
from agent_memory.compaction.evolution import Evolution
from agent_memory.compaction.statements import Statement
from agent_memory.compaction.tense import Tenses
from agent_memory.compaction.wording import CHANGE, NEGATION, specifics_of, stem, terms_of, tokens_of
from agent_memory.documents.english import WEEKDAYS
from agent_memory.models.entailment import Judge

_ADDITION = re.compile(r"\b(?:also|too|as well|another|in addition)\b", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_WEEKDAYS = frozenset(map(stem, WEEKDAYS))
_MAX_SUSPECTS = 4
_MIN_CONFLICT = 0.6


class Correction(NamedTuple):
    old: Statement
    new: Statement
    replaced: set[str]
    """The terms of the old statement that may no longer hold."""


def corrections_in(stage: Evolution, proposal: str, judge: Judge) -> list[Correction]:
    """The judge sees conflicts between unrelated texts too, so the append must also speak of a change."""
    found: list[Correction] = []
    for position, new in enumerate(stage.current):
        if new.text not in stage.appended or _ADDITION.search(new.text):
            continue
        terms = terms_of(new.text)
        suspects = [
            old
            for old in reversed(stage.current[:position])
            if old.text in stage.said_on
            and old.kind != "heading"
            and old.text not in proposal
            and (CHANGE.search(new.text) or (NEGATION.search(new.text) and terms & terms_of(old.text)))
        ]
        taken = {correction.old for correction in found}
        suspects.sort(key=lambda old: (-len(terms_of(old.text) & terms), old in taken))
        for old in suspects[:_MAX_SUSPECTS]:
            correction = Correction(old, new, _replaced(old.text, new.text))
            if _contradicts(correction, judge) and _is_given_up(correction, stage, proposal, judge):
                found.append(correction)
                break
    return found


def _contradicts(correction: Correction, judge: Judge) -> bool:
    old, new = correction.old.text, correction.new.text
    # "Moved to 24 March" does not say what moved, so the judge cannot tell.
    if (
        CHANGE.match(new)
        and "number" in map(_kind, specifics_of(new))
        and correction.replaced <= specifics_of(old).keys()
    ):
        return True
    return _conflict(judge, (new, old), (old, new))


def _conflict(judge: Judge, *pairs: tuple[str, str]) -> bool:
    """The judge often sees one in a single direction only."""
    total = 0.0
    for pair in pairs:
        judgement = judge.judge(*pair)
        if (total := total + (judgement.contradicts if judgement else 0.0)) > _MIN_CONFLICT:
            return True
    return False


def _is_given_up(correction: Correction, stage: Evolution, proposal: str, judge: Judge) -> bool:
    """A summary that merely drops or rewords a statement does not contradict it."""
    old, new, replaced = correction
    present = [s.present for s in Tenses(stage, replaced).sentences_of(proposal) if s.present]
    return _conflict(judge, (premise_for(f"{old.text} {new.text}", present), old.text))


def _replaced(old: str, new: str) -> set[str]:
    """Numbers are replaced by numbers, weekdays by weekdays, names by names, and failing that any word."""
    added = specifics_of(new).keys() - terms_of(old)
    alike = {term for term in specifics_of(old) if _kind(term) in map(_kind, added)}
    alike = alike - terms_of(new) or alike
    # "8 GB" replaces the 2 of "port 6379 with 2 GB".
    units = {unit for term, unit in pairwise(map(stem, tokens_of(new))) if term in added}
    same_unit = alike & {term for term, unit in pairwise(map(stem, tokens_of(old))) if unit in units}
    if same_unit and len(same_unit) >= len(added):
        return same_unit
    return alike or terms_of(old) - terms_of(new)


def _kind(term: str) -> str:
    return "number" if _DIGIT.search(term) else "weekday" if term in _WEEKDAYS else "name"


def _applied(text: str, correction: Correction, gone: set[str], said: set[str]) -> str:
    """The text without the terms that are gone, and with the new values that a summary says."""
    news = terms_of(correction.new.text)
    kinds = {_kind(term) for term in gone & (correction.replaced | news)}
    values = [
        token
        for token in tokens_of(CHANGE.sub("", correction.new.text))
        if not token.islower() or _DIGIT.search(token)
        if (terms := terms_of(token) - terms_of(text)) and terms <= said and _kind(stem(token)) in kinds
    ]
    words = []
    for word in text.split():
        if not terms_of(word) & gone:
            words.append(word)
        elif values and terms_of(word) & (correction.replaced | news):
            words.append(" ".join(values))
            values = []
    return " ".join(words)


def updated(
    statements: Sequence[Statement], corrections: Sequence[Correction], said: set[str], *, strictly: bool
) -> list[str]:
    """The statements with their corrections applied. If `strictly`, those keep only terms in `said`."""
    texts = {statement: statement.text for statement in statements}
    for correction in corrections:
        doubtful = terms_of(correction.old.text) if strictly else correction.replaced
        texts[correction.old] = _applied(texts[correction.old], correction, doubtful - said, said)
    return list(texts.values())
