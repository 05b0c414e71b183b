"""What must follow from what, if a reworded summary says neither more nor less than the current text."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from agent_memory.compaction.dates import DATE
from agent_memory.compaction.faults import Fault
from agent_memory.compaction.wording import NEGATION, stem, terms_of, tokens_of
from agent_memory.models.entailment import Judge, Judgement

_MAX_PREMISE_CHARS = 600
_MAX_PAIR_CHARS = 2400
_WHEN = re.compile(rf",? ?\b(?:since|as of|in|on|from) (?:{DATE.pattern}),?", re.IGNORECASE)
_MOVED_TO = re.compile(
    r"\b(?:(?:has|have|was|were) )?(?:been )?(?:moved|switched|changed|transitioned|migrated) to\b"
)
_AMOUNT = re.compile(r"\b(\d[\d.,]*)[ -]([^\W\d]{3,})")
_CLAUSE_BREAK = re.compile(r"[,;] | (?:and|or|but|while|et|und|y|e) ")
_MAX_CLAUSES = 12
_WORDS_FOR_CHANGING = terms_of(
    "raised lowered increased reduced extended delayed postponed rescheduled pushed"
)

# How sure the judge must be that a claim follows. The further its wording strays, the surer.
_SAME_WORDS, _OTHER_WORDS, _OTHER_POLARITY, _OLD_WORDS = 0.05, 0.12, 0.3, 0.6
_CROSSED, _NEVER = 0.97, 2.0
_CONTRADICTION = 0.9


class Claim(NamedTuple):
    premise: str
    text: str
    fault: Fault
    needs: float
    """0 if it need only not be contradicted."""

    def fails(self, judgement: Judgement | None) -> bool:
        return not judgement or judgement.follows < self.needs or judgement.contradicts > _CONTRADICTION


def first_unproven(claims: Sequence[Claim], judge: Judge) -> Fault | None:
    """The boldest go first, and one at a time, since a judgement takes tens of milliseconds."""
    for claim in sorted(claims, key=lambda claim: -claim.needs):
        fits = len(claim.premise) + len(claim.text) <= _MAX_PAIR_CHARS
        if claim.fails(judge.judge(claim.premise, claim.text) if fits else None):
            return claim.fault
    return None


def lost(text: str) -> Fault:
    return Fault("lost", f"it no longer says {text!r:.120}")


def kept(statements: Sequence[str], said: Sequence[str], corrections: set[str]) -> Iterator[Claim]:
    """Each current statement must follow from what the summary gives as current."""
    said_terms = terms_of("\n".join(said))
    for text in statements:
        if text not in said:
            closest = _by_likeness(text, said)
            strange = terms_of(text) - said_terms
            # "Moved to 10:15" is kept by "is at 10:15", although the move does not follow from it.
            is_news = text in corrections and strange <= _WORDS_FOR_CHANGING
            needs = _needed(text, closest, set() if is_news else strange, 0.0 if is_news else _SAME_WORDS)
            if any(_swaps_two_words(text, other) for other in closest[:1]) or _swaps_amounts(text, said):
                needs = _NEVER
            elif _is_crossed(text, said):
                needs = _CROSSED
            yield Claim(_premise(closest, said), text, lost(text), needs)


def supported(said: Sequence[str], current: Sequence[str], known: set[str], old: set[str]) -> Iterator[Claim]:
    """Each sentence that the summary gives as current must follow from the current statements."""
    source = "\n".join(current)
    for whole in said:
        if whole not in current:
            text = _WHEN.sub(
                lambda when: when[0] if when[0].strip(", ").split(" ", 1)[1] in source else "", whole
            ).strip()
            text = (
                _MOVED_TO.sub("is now", text)
                if _MOVED_TO.findall(text) != _MOVED_TO.findall(source)
                else text
            )
            closest, strange = _by_likeness(text, current), terms_of(DATE.sub("", text)) - known
            fault = Fault(
                "outdated" if strange & old else "invented", f"the current text does not say {whole!r:.120}"
            )
            needs = _OLD_WORDS if strange & old else _needed(text, closest, strange, 0.0)
            if terms_of(text):
                yield Claim(_premise(closest, current), text, fault, needs)


def _needed(text: str, closest: Sequence[str], strange: set[str], otherwise: float) -> float:
    if NEGATION.search(text) and not any(map(NEGATION.search, closest[:2])):
        return _OTHER_POLARITY
    return _OTHER_WORDS if strange else otherwise


def _swaps_two_words(text: str, other: str) -> bool:
    """The judge often misses this. Neighbours in a list may trade places."""
    ours, theirs = tokens_of(text.lower()), tokens_of(other.lower())
    if len(ours) != len(theirs) or sorted(ours) != sorted(theirs):
        return False
    moved = [position for position, token in enumerate(ours) if token != theirs[position]]
    return len(moved) == 2 and not set(ours[moved[0] + 1 : moved[1]]) <= {"and", "or"}


def _swaps_amounts(text: str, said: Sequence[str]) -> bool:
    """As "47 minutes and 310 customers" might become "47 customers for 310 minutes"."""
    ours, theirs = ({(n, stem(unit)) for n, unit in _AMOUNT.findall(t)} for t in (text, "\n".join(said)))
    missing = ours - theirs
    return any(
        {(first, unit), (second, other)} <= theirs
        for (first, other), (second, unit) in combinations(missing, 2)
    )


def _is_crossed(text: str, said: Sequence[str]) -> bool:
    """Whether two clauses have traded words, as those of "tea at noon and wine at night" might."""
    theirs = [terms_of(clause) for sentence in said for clause in _CLAUSE_BREAK.split(sentence)]
    for first, second in combinations(map(terms_of, _CLAUSE_BREAK.split(text, _MAX_CLAUSES)), 2):
        if sum(bool(clause & first - second and clause & second - first) for clause in theirs) > 1:
            return True
    return False


def _by_likeness(text: str, sentences: Sequence[str]) -> list[str]:
    terms = terms_of(text)
    return sorted(sentences, key=lambda sentence: -len(terms_of(sentence) & terms))


def _premise(closest: Sequence[str], in_order: Sequence[str]) -> str:
    """As many sentences as the judge takes in well."""
    room, chosen = _MAX_PREMISE_CHARS, set[str]()
    for sentence in closest:
        if chosen and (room := room - len(sentence)) < 0:
            break
        chosen.add(sentence)
    sentences = (sentence.rstrip(",; ") for sentence in dict.fromkeys(in_order) if sentence in chosen)
    return " ".join(text if text.endswith((".", "!", "?", ":")) else f"{text}." for text in sentences)
