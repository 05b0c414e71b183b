"""What a dream concluded from several memories."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal, get_args

from agent_memory.cognition.record import Record, digest

DreamKind = Literal["deduction", "induction", "abduction", "consolidation", "contradiction"]
DREAM_KINDS: tuple[DreamKind, ...] = get_args(DreamKind)


@dataclass(frozen=True, slots=True, kw_only=True)
class Insight(Record):
    inferred: ClassVar[bool] = True

    kind: DreamKind
    at: datetime
    confidence: float = 1.0
    reasoning: str = ""
    """The model's. For a consolidation: what merged it, and how the checks went."""
    valid_until: datetime | None = None
    reverted: bool = False
    """It is kept, unseen, so that no later dream makes it again."""

    def pointers(self) -> dict[str, str]:
        return {f"uses/{digest(key)}/{digest(self.id)}": self.id for key in self.sources}
