"""What must follow from what, if a reworded summary says neither more nor less than the current text."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent_memory.compaction.dates import DATE
from agent_memory.compaction.faults import Fault
from agent_memory.compaction.tense import Sentence
from agent_memory.compaction.wording import CHANGE, terms_of, tokens_of
from agent_memory.models.entailment import Judge

_MAX_PREMISE_CHARS = 600
_MAX_PAIR_CHARS = 2400
_WHEN = re.compile(rf",? ?\b(?:since|as of|in|on|from) (?:{DATE.pattern}),?", re.IGNORECASE)
_SENTENCE = re.compile(r"[^a-z].*[.!?]")
_WORDS_FOR_CHANGING = terms_of(
    "raised lowered increased reduced extended delayed postponed rescheduled pushed reassigned renamed"
)

# The judge gives an unsupported claim about 0.001, and a free rewording anything from 0.02 up.
_PLAUSIBLE, _LIKELY, _NEVER = 0.02, 0.7, 2.0
_MAX_CONTRADICTION = 0.3


class Claim(NamedTuple):
    premise: str
    text: str
    fault: Fault
    needs: float
    """How sure the judge must be that it follows. 0 if it need only not be contradicted."""
    in_context: "Claim | None" = None
    """The same with the past left in, which may prove it instead: a change follows only from both."""

    def holds(self, judge: Judge) -> bool:
        fits = len(self.premise) + len(self.text) <= _MAX_PAIR_CHARS
        found = judge.judge(self.premise, self.text) if fits else None
        if found is None or found.contradicts > _MAX_CONTRADICTION:
            return False
        return found.follows >= self.needs or bool(self.in_context and self.in_context.holds(judge))


def first_unproven(claims: Sequence[Claim], judge: Judge) -> Fault | None:
    """The boldest go first, and one at a time, since a judgement takes tens of milliseconds."""
    boldest_first = sorted(claims, key=lambda claim: -claim.needs)
    return next((claim.fault for claim in boldest_first if not claim.holds(judge)), None)


def lost(text: str) -> Fault:
    return Fault("lost", f"it no longer says {text!r:.120}")


def implied(text: str, said: Sequence[str], fault: Fault) -> Claim:
    return Claim(_premise(_by_likeness(text, said), said), text, fault, _LIKELY)


def kept(statements: Sequence[str], said: Sequence[str], corrections: set[str]) -> Iterator[Claim]:
    """Each current statement must follow from what the summary gives as current."""
    said_terms = terms_of("\n".join(said))
    adds_no_words = said_terms <= terms_of("\n".join(statements))
    for text in statements:
        if text not in said:
            closest, missing = _by_likeness(text, said), terms_of(text) - said_terms
            # "Moved to 10:15" is kept by "is at 10:15", although the move does not follow from it.
            is_news = text in corrections and missing <= _WORDS_FOR_CHANGING
            # One word in a list is no claim that could follow from anything.
            is_listed = " " not in text and len(terms_of(text)) == 1 and not missing
            # Words that are gone, with none in their place, are no rewording.
            needs = 0.0 if is_news or is_listed else _LIKELY if missing and adds_no_words else _PLAUSIBLE
            if any(_swaps_two_words(text, other) for other in closest[:1]):
                needs = _NEVER
            yield Claim(_premise(closest, said), text, lost(text), needs)


def supported(
    said: Sequence[Sentence], current: Sequence[str], earlier: Sequence[str], known: set[str]
) -> Iterator[Claim]:
    """Each sentence that the summary gives as current must follow from the current statements."""
    source, old = "\n".join(current), terms_of("\n".join(earlier))
    for sentence in said:
        text = _undated(sentence.present, source)
        if sentence.present in current or not terms_of(text):
            continue
        closest, strange = _by_likeness(text, current), terms_of(DATE.sub("", text)) - known
        premise = _premise(closest, current)
        detail = f"the current text does not say {sentence.present!r:.120}"
        if strange & old:
            yield Claim(premise, text, Fault("outdated", detail), _LIKELY)
            continue
        # Nothing follows from a title or a label, so it is enough that it uses the text's own words.
        needs = _PLAUSIBLE if strange or _SENTENCE.fullmatch(text) else 0.0
        if strange and closest and terms_of(closest[0]) <= terms_of(text):
            needs = _LIKELY  # New words that replace none are no rewording.
        claim = Claim(premise, text, Fault("invented", detail), needs)
        if earlier and (sentence.past or CHANGE.search(text)):
            before = _premise(_by_likeness(sentence.whole, earlier)[:2], earlier)
            story = f"Previously: {before} That has changed. Now: {premise}"
            whole = _WHEN.sub("", sentence.whole)
            claim = claim._replace(in_context=Claim(story, whole, claim.fault, _LIKELY))
        yield claim


def _undated(text: str, source: str) -> str:
    """When something changed is known from the versions, not from the current text."""
    return _WHEN.sub(
        lambda when: when[0] if when[0].strip(", ").split(" ", 1)[1] in source else "", text
    ).strip()


def _swaps_two_words(text: str, other: str) -> bool:
    """The judge often misses this. Neighbours in a list may trade places."""
    ours, theirs = tokens_of(text.lower()), tokens_of(other.lower())
    if len(ours) != len(theirs) or sorted(ours) != sorted(theirs):
        return False
    moved = [position for position, token in enumerate(ours) if token != theirs[position]]
    return len(moved) == 2 and not set(ours[moved[0] + 1 : moved[1]]) <= {"and", "or"}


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
