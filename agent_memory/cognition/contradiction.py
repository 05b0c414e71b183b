"""Two facts that cannot both be true, and what was decided about them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from agent_memory.cognition.fact import Fact, Recommendation
from agent_memory.cognition.record import Record, digest, newest_first

Resolution = Literal["keep", "replace", "merge", "superseded"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Contradiction(Record):
    """`text` describes it. Its first two `sources`, and its `facts`, are the older and the newer."""

    facts: tuple[str, str]
    claims: tuple[str, str] = field(repr=False)
    entities: tuple[str, ...] = ()
    at: datetime
    recommended: Recommendation = "ask"
    """Keep the older, replace it with the newer, merge the two, or ask the user."""
    status: Literal["open", "resolved", "ignored"] = "open"
    resolution: Resolution | None = None
    """"superseded" means that a later fact settled it."""
    reason: str | None = None
    merged_into: str | None = None
    """The key of the memory that replaced both."""
    closed_at: datetime | None = None
    through_seq: int = field(default=0, repr=False)
    """The resolution binds the facts stated up to here. One that is stated again later counts anew."""

    @property
    def rejected_claims(self) -> tuple[str, ...]:
        if self.resolution == "merge":
            return self.claims if self.merged_into else ()
        return {"keep": self.claims[1:], "replace": self.claims[:1]}.get(self.resolution or "", ())

    @property
    def winner(self) -> str:
        return self.merged_into or self.sources[self.resolution != "keep"]

    @property
    def position(self) -> str:
        """Sorts the newest first."""
        return f"{newest_first(self.at)}-{digest(self.id)}"

    def pointers(self) -> dict[str, str]:
        folders = list(map(folder_of, self.claims))
        folders += [f"uses/{digest(self.merged_into)}"] if self.merged_into else []
        found = {f"{folder}/{digest(self.id)}": self.id for folder in folders}
        return found | ({f"unsettled/{self.position}": self.id} if self.status == "open" else {})


def folder_of(claim: str) -> str:
    return f"disputes/{digest(claim)}"


def between(
    one: tuple[Fact, str], other: tuple[Fact, str], at: datetime, recommended: Recommendation | None = None
) -> Contradiction:
    """Of two facts, each with the claim at issue. Without advice, a clearly surer fact is recommended."""
    (newer, new_claim), (older, old_claim) = sorted([one, other], key=lambda side: side[0].rank)
    lead = (newer.confidence - newer.inferred) - (older.confidence - older.inferred)
    names = (name for fact in (older, newer) for name in (fact.subject or fact.speaker, fact.object) if name)
    return Contradiction(
        id=f"contradiction/{digest(old_claim, new_claim)}",
        text=f"{older.at.date()}: {older.text}\n{newer.at.date()}: {newer.text}",
        sources=(older.source, newer.source, *older.sources[1:], *newer.sources[1:]),
        facts=(older.id, newer.id),
        claims=(old_claim, new_claim),
        entities=tuple(dict.fromkeys(names)),
        at=at,
        recommended=recommended or ("replace" if lead > 0.25 else "keep" if lead < -0.25 else "ask"),
    )


def recommendation_in(answer: object) -> Recommendation:
    """Of a model."""
    return next((each for each in get_args(Recommendation) if each == answer), "ask")
