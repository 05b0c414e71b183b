"""Notes that a plan has been carried out or a question answered, so that nothing nags about it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from agent_memory.cognition.extraction.findings import person_for
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.heartbeat import traces
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.record import Record, digest, newest_first
from agent_memory.cognition.shelf import Edit, Shelf, stored_key

_FINISHED = re.compile(
    r"\b(?:finished|completed|done|shipped|submitted|delivered|sent|paid|filed|renewed|booked|cancell?ed)\b",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(
    r"\b(?:not|never|nobody|almost|nearly|half|once|when|until|if|whether|be|should|would|could|wish)\b|%",
    re.IGNORECASE,
)
_UNANSWERED = re.compile(r"\b(?:know|ask|wonder|find|unsure|idea|what|which|whether)|\?", re.IGNORECASE)
_QUESTION = re.compile(r"[^.!?\n]+\?")
_FIRST_PERSON = re.compile(r"\b(?:I|we|user)\b", re.IGNORECASE)
_ADVERB = re.compile(r"\b(?:finally|just|already|today|yesterday)\b", re.IGNORECASE)
_TO_DO = ("plans/", "deadlines/", "monitors/")
_ANSWER = "\tanswer to "
"""Before a key, it names only the question in that memory, and no plan beside it."""
_MAX_PLANS = 100
_MAX_QUESTIONS_CLOSED = 5
_MAX_QUESTION_CHARS = 200
_QUESTIONS_LAST = timedelta(days=14)


@dataclass(frozen=True, slots=True, kw_only=True)
class Done(Record):
    """It goes when one of its sources changes: the memory with the plan, or the one that says it is done."""

    facts: tuple[str, ...] = ()
    """Those that it has taken off the lists of what is to do."""

    def pointers(self) -> dict[str, str]:
        return {f"uses/{digest(key)}/{digest(self.id)}": self.id for key in self.sources}


def is_done(shelf: Shelf, name: str) -> bool:
    """Of a fact's id or a memory's key."""
    return shelf.fresh(Done, _id_of(name)) is not None


def ids_for(name: str) -> list[str]:
    """What `is_done` reads first."""
    return [_id_of(name)]


def mark_done(edit: Edit, name: str, sources: tuple[str, ...]) -> None:
    """A check reads only so much of each list, and what is done would in time crowd out the rest."""
    facts = reading.facts if (reading := edit.reading(name)) else (name,)
    save(edit, Done(id=_id_of(name), sources=sources, facts=facts))


def save(edit: Edit, done: Done) -> None:
    edit.save(done)
    edit.restore(dict.fromkeys(_listings(edit, done)))


def reopen(edit: Edit, done: Done) -> None:
    edit.drop(done)
    edit.restore(_listings(edit, done))


def close_with(edit: Edit, fact: Fact) -> None:
    """Closes the newest plans that this fact says are finished, and the newest questions that it answers."""
    if fact.type == "plan" or fact.inferred:
        return
    if (verb := _FINISHED.search(fact.text)) and not _UNFINISHED.search(fact.text):
        _close_plans(edit, fact, doer=fact.text[: verb.start()])
    for gap, question in open_questions(edit, fact.at, _MAX_QUESTIONS_CLOSED):
        body = edit.body_of(question.key)[:_MAX_QUESTION_CHARS]
        topic, terms = traces.topic_of(" ".join(_QUESTION.findall(body)) or body), traces.topic_of(fact.text)
        is_later = fact.seq > gap.seq and fact.at >= gap.at
        if is_later and terms - topic and traces.is_about(terms, topic) and not _UNANSWERED.search(fact.text):
            edit.save(Done(id=_id_of(_ANSWER + question.key), sources=(question.key, fact.source)))


def open_questions(shelf: Shelf, now: datetime, count: int) -> Iterator[tuple[Reading, Reading]]:
    """Of the newest gaps, each with its question: a note's own, or the turn before an "I don't know"."""
    for gap in filter(None, map(shelf.reading, islice(shelf.targets("gaps"), count))):
        if now - gap.at > _QUESTIONS_LAST:
            return
        question = _question_before(shelf, gap) if gap.gap == "answer" else gap
        if question and not (is_done(shelf, question.key) or is_done(shelf, _ANSWER + question.key)):
            yield gap, question


def _question_before(shelf: Shelf, gap: Reading) -> Reading | None:
    turns = (shelf.reading(key) for _, key in islice(shelf.listing("said", newest_first(gap.at)[:15]), 10))
    return next((turn for turn in turns if turn and turn.session == gap.session and turn.seq < gap.seq), None)


def _close_plans(edit: Edit, fact: Fact, doer: str) -> None:
    """That somebody else has done the same thing closes nothing."""
    terms = traces.topic_of(fact.text)
    subject = frozenset() if _FIRST_PERSON.search(doer) else traces.topic_of(_ADVERB.sub("", doer))
    for trace in map(traces.trace_of, list(islice(edit.targets("plans"), _MAX_PLANS))):
        if (
            trace.at <= fact.at
            and traces.is_about(terms, trace.terms)
            and (plan := edit.load(Fact, trace.id))
        ):
            owner = person_for(plan.speaker)
            is_theirs = not subject and (not plan.speaker or person_for(fact.speaker) == owner)
            if is_theirs or subject & (trace.terms | traces.topic_of(owner)):
                mark_done(edit, plan.id, tuple(dict.fromkeys([plan.source, fact.source])))


def _listings(shelf: Shelf, done: Done) -> dict[str, str]:
    pointers = (traces.of_fact(fact) for id in done.facts if (fact := shelf.load(Fact, id)))
    return {
        stored_key(key): text for each in pointers for key, text in each.items() if key.startswith(_TO_DO)
    }


def _id_of(name: str) -> str:
    return f"done/{digest(name)}"
