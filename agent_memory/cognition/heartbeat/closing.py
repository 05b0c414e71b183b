"""Notes that a plan has been carried out, so that nothing nags about it."""

import re
from dataclasses import dataclass
from itertools import islice

from agent_memory.cognition.fact import Fact
from agent_memory.cognition.heartbeat import traces
from agent_memory.cognition.record import Record, digest
from agent_memory.cognition.shelf import Edit, Shelf

_FINISHED = re.compile(
    r"\b(?:finished|completed|done|shipped|submitted|delivered|sent|paid|filed|renewed|booked|cancell?ed)\b",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(r"\b(?:not|never|almost|nearly|half|once|when|until|if|be)\b|%", re.IGNORECASE)
_MAX_PLANS = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Done(Record):
    """It goes when one of its sources changes: the memory with the plan, or the one that says it is done."""

    def pointers(self) -> dict[str, str]:
        return {f"uses/{digest(key)}/{digest(self.id)}": self.id for key in self.sources}


def is_done(shelf: Shelf, name: str) -> bool:
    """Of a fact's id or a memory's key."""
    return shelf.fresh(Done, _id_of(name)) is not None


def mark_done(edit: Edit, name: str, sources: tuple[str, ...]) -> None:
    edit.save(Done(id=_id_of(name), sources=sources))


def close_plans(edit: Edit, fact: Fact) -> None:
    """Those of the newest that this fact says are finished."""
    if (
        fact.type == "plan"
        or fact.inferred
        or not _FINISHED.search(fact.text)
        or _UNFINISHED.search(fact.text)
    ):
        return
    terms = traces.topic_of(fact.text)
    for trace in map(traces.trace_of, list(islice(edit.targets("plans"), _MAX_PLANS))):
        if (
            trace.at <= fact.at
            and traces.is_about(terms, trace.terms)
            and (plan := edit.load(Fact, trace.id))
        ):
            mark_done(edit, plan.id, tuple(dict.fromkeys([plan.source, fact.source])))


def _id_of(name: str) -> str:
    return f"done/{digest(name)}"
