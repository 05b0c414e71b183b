"""A text that must follow from another, and how it is put to the judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from agent_memory.compaction.faults import Fault
from agent_memory.compaction.wording import terms_of
from agent_memory.models.entailment import Judge, Judgement

_MAX_PREMISE_CHARS = 600
_MAX_PAIR_CHARS = 2400

# The judge gives an unsupported claim about 0.001, and a free rewording anything from 0.003 up.
UNOPPOSED, POSSIBLE, PLAUSIBLE, PROBABLE, LIKELY = 0.0, 0.003, 0.01, 0.05, 0.7
_MAX_CONTRADICTION = 0.5


class Proof(NamedTuple):
    premise: str
    text: str
    needs: float
    """How sure the judge must be that the text follows."""
    provided: "Proof | None" = None
    unless: "Proof | None" = None

    def holds(self, ask: Callable[[str, str], Judgement | None]) -> bool:
        if len(self.premise) + len(self.text) > _MAX_PAIR_CHARS or (
            self.provided and not self.provided.holds(ask)
        ):
            return False
        found = ask(self.premise, self.text)
        if found is None or found.contradicts > _MAX_CONTRADICTION or found.follows < self.needs:
            return False
        return not (self.unless and self.unless.holds(ask))


class Claim(NamedTuple):
    fault: Fault
    proofs: Sequence[Proof]
    """Any one will do."""


def first_unproven(claims: Iterable[Claim], judge: Judge) -> Fault | None:
    """The boldest go first, and one at a time, since a judgement takes about a tenth of a second."""
    ask = cache(judge.judge)
    for fault, proofs in sorted(claims, key=lambda claim: -min((p.needs for p in claim.proofs), default=1)):
        if not any(proof.holds(ask) for proof in proofs):
            return fault
    return None


def by_closest(text: str, sentences: Sequence[str]) -> Iterator[Proof]:
    """Other sentences can distract the judge from the one that says the same."""
    if len(sentences) > 1:
        yield Proof(premise_for(text, by_likeness(text, sentences)[:1]), text, LIKELY)


def lost(text: str) -> Fault:
    return Fault("lost", f"it no longer says {text!r:.120}")


def by_likeness(text: str, sentences: Sequence[str]) -> list[str]:
    terms = terms_of(text)
    return sorted(sentences, key=lambda sentence: -len(terms_of(sentence) & terms))


def premise_for(text: str, sentences: Sequence[str]) -> str:
    """As many of the sentences most like the text as the judge takes in well, in their own order."""
    room, chosen = _MAX_PREMISE_CHARS, set[str]()
    for sentence in by_likeness(text, sentences):
        if chosen and (room := room - len(sentence)) < 0:
            break
        chosen.add(sentence)
    in_order = (sentence.rstrip(",; ") for sentence in dict.fromkeys(sentences) if sentence in chosen)
    return " ".join(text if text.endswith((".", "!", "?", ":")) else f"{text}." for text in in_order)
