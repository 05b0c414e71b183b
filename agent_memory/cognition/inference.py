"""Asks a model what follows from a few related memories, and checks what it says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from agent_memory.cognition import contradiction, enrichment, reconcile, standing
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.extraction import wording
from agent_memory.cognition.extraction.by_rules import Source
from agent_memory.cognition.extraction.findings import MAX_FACT_CHARS, fact_of
from agent_memory.cognition.extraction.grounding import names_and_numbers
from agent_memory.cognition.fact import Fact, Recommendation
from agent_memory.cognition.insight import DreamKind, Insight
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.record import digest
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.compaction.wording import terms_of
from agent_memory.models.chat import Model
from agent_memory.models.structured import SoundItems, Text, answer_of

MIN_SOURCES: dict[DreamKind, int] = {"deduction": 2, "induction": 3, "abduction": 2, "contradiction": 2}

_TASKS = {
    "deduction": "State what must be true given two or more of the notes, and is said by none of them.",
    "induction": "State a general pattern that three or more of the notes are instances of.",
    "abduction": "State the likeliest unstated cause or motive that would explain two or more of the notes.",
}
_INSIGHTS = """
Answer {"insights": [{"reasoning", "text", "sources", "confidence"}]}, with at most two, or none if nothing is
worth saying. "reasoning" comes first. "text" is one sentence that stands alone and names nothing that the
notes do not. "sources" are the numbers of the notes that it rests on. "confidence" is from 0 to 1."""
_CLASHES = """\
Find pairs of statements in the notes of which only one can ever have been true. Something that has changed
since an earlier note is no contradiction. Answer {"contradictions": [{"reasoning", "first", "first_quote",
"second", "second_quote", "resolution", "confidence"}]}, or an empty list. "first" and "second" are notes'
numbers, and each quote is copied exactly from its note. "resolution" is "keep" the older, "replace" it,
"merge" the two, or "ask" the user. "confidence" is from 0 to 1."""
_MIN_CONFIDENCE = 0.65
_MAX_INSIGHTS = 2
_MAX_TOKENS = 600
_HYPOTHESIS_LASTS = timedelta(days=90)


class _Conclusion(BaseModel):
    reasoning: Text = ""
    text: str = Field(min_length=3, max_length=MAX_FACT_CHARS)
    sources: list[int]
    confidence: float = Field(ge=0, le=1)


class _Conclusions(BaseModel):
    insights: SoundItems[_Conclusion]


class _Clash(BaseModel):
    reasoning: Text = ""
    first: int
    first_quote: str = Field(min_length=3, max_length=MAX_FACT_CHARS)
    second: int
    second_quote: str = Field(min_length=3, max_length=MAX_FACT_CHARS)
    resolution: Annotated[Recommendation, BeforeValidator(contradiction.recommendation_in)] = "ask"
    confidence: float = Field(ge=0, le=1)


class _Clashes(BaseModel):
    contradictions: SoundItems[_Clash]


def insights(shelf: Shelf, model: Model, kind: DreamKind, notes: Sequence[Source]) -> Iterator[Insight]:
    answer = answer_of(model.chat, _TASKS[kind] + _INSIGHTS, _data(model, notes), _Conclusions, _MAX_TOKENS)
    for conclusion in answer.insights[:_MAX_INSIGHTS]:
        numbers, text = sorted(set(conclusion.sources)), " ".join(conclusion.text.split())
        if len(numbers) < MIN_SOURCES[kind] or numbers[0] < 1 or numbers[-1] > len(notes):
            continue
        cited = [notes[number - 1] for number in numbers]
        each_says = [
            terms_of(f"{note.parts[0][0].person} {note.parts[-1][0].at.date()} {note.text}") for note in cited
        ]
        said, terms = set[str]().union(*each_says), terms_of(text)
        elsewhere = terms_of(" ".join(note.text for note in notes)) - said
        # A cited note must have a bearing on it, and no uncited one may have lent it a word.
        is_grounded = names_and_numbers(text) <= said and all(terms & each for each in each_says)
        is_new = not any(terms <= each for each in each_says)
        if is_grounded and is_new and conclusion.confidence >= _MIN_CONFIDENCE:
            lenders = [note for note in notes if note in cited or terms_of(note.text) & terms & elsewhere]
            yield Insight(
                id=f"insight/{digest(*map(str, wording.gist_of(text)))}",
                kind=kind,
                text=text,
                sources=tuple(note.key for note in lenders),
                at=shelf.now,
                confidence=conclusion.confidence,
                reasoning="" if terms_of(conclusion.reasoning) & elsewhere else conclusion.reasoning[:1000],
                valid_until=shelf.now + _HYPOTHESIS_LASTS if kind == "abduction" else None,
            )


def contradictions(mind: Mind, read: Shelf, model: Model, notes: Sequence[Source]) -> list[Contradiction]:
    """Stores those that are new."""
    answer, opened = answer_of(model.chat, _CLASHES, _data(model, notes), _Clashes, _MAX_TOKENS), []
    with mind.editing(read.namespace) as edit:
        for clash in answer.contradictions:
            numbers, quotes = (clash.first, clash.second), (clash.first_quote, clash.second_quote)
            if clash.confidence < _MIN_CONFIDENCE or len({n for n in numbers if 0 < n <= len(notes)}) < 2:
                continue
            sides = [
                (notes[number - 1], " ".join(quote.split()))
                for number, quote in zip(numbers, quotes, strict=True)
            ]
            are_quoted = all(quote.lower() in " ".join(note.text.lower().split()) for note, quote in sides)
            are_akin = terms_of(quotes[0]) & terms_of(quotes[1]) and wording.gist_of(
                quotes[0]
            ) != wording.gist_of(quotes[1])
            if not (
                are_quoted and are_akin and edit.is_unchanged_since(read, [note.key for note, _ in sides])
            ):
                continue
            first, second = (_fact_for(edit, *side) for side in sides)
            if first and second and first.claims[0] != second.claims[0]:
                found = contradiction.between(
                    (first, first.claims[0]), (second, second.claims[0]), edit.now, clash.resolution
                )
                if not edit.load(Contradiction, found.id):
                    reconcile.open_contradiction(edit, found)
                    opened.append(found)
    return opened


def _data(model: Model, notes: Sequence[Source]) -> dict[str, Any]:
    chars = min(model.context_tokens * 2 // len(notes), 1500)
    return {
        "notes": [
            {"note": number, "speaker": origin.person, "at": origin.at.date(), "text": note.text[:chars]}
            for number, note in enumerate(notes, 1)
            for origin in [note.parts[-1][0]]
        ]
    }


def _fact_for(edit: Edit, note: Source, quote: str) -> Fact | None:
    """The note's fact that says this, or else a new one. None if it no longer stands."""
    if (reading := edit.reading(note.key)) is None:
        return None
    terms = terms_of(quote)
    for fact in filter(None, (standing.settled(edit, id) for id in reading.facts)):
        if fact.claims and 2 * len(terms & terms_of(fact.text)) > len(terms):
            return fact if fact.stands else None
    fact = fact_of(note.parts[-1][0], quote)
    edit.save(fact)
    enrichment.save_reading(
        edit, note.key, replace(reading, facts=tuple(dict.fromkeys([*reading.facts, fact.id])))
    )
    return fact
