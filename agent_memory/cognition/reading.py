"""What was found in one memory when it was last read."""

import json
from dataclasses import dataclass
from datetime import datetime

from agent_memory.cognition.extraction.findings import UNSURE
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.graph import pointers as graph
from agent_memory.cognition.record import Record, digest, newest_first, oldest_first


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading(Record):
    seq: int
    """Of the newest version read. All that was derived from the memory counts only while this is current."""
    at: datetime
    facts: tuple[str, ...] = ()
    entities: tuple[tuple[str, str], ...] = ()
    """Names and types."""
    ties: tuple[tuple[str, str, str], ...] = ()
    """Edges that are no facts: aliases, links, and names that share a sentence."""
    links: tuple[tuple[str, str], ...] = ()
    """The target of each link to another note, and the sentence around it."""
    titles: tuple[str, ...] = ()
    """The names by which other notes may link to it."""
    short_names: tuple[tuple[str, str], ...] = ()
    """Its file's name and its title, if they differ. Another folder may have a file of that name."""

    type: str = "context"
    state: str = "active"
    """As far as its own text tells."""
    importance: float = 0.5
    remembered: bool = False
    session: str | None = None
    size_bytes: int = 0
    wording: str = ""
    """A digest that its near duplicates share."""
    is_covered: bool = False
    """Whether its facts say about all that it does."""
    is_protected: bool = False
    is_the_users: bool = False
    """Whether the user said it, rather than an assistant or a file."""
    is_farewell: bool = False
    gap: str | None = None
    """Is "answer" if the assistant admits that it does not know, and "question" for a note of that type."""
    waits_for_model: bool = False
    attempts: int = 0
    fault: str | None = None

    @property
    def key(self) -> str:
        return self.sources[0]

    @property
    def names(self) -> list[str]:
        return [name for name, kind in self.entities if kind != UNSURE]

    def pointers(self) -> dict[str, str]:
        key, own, rank = self.key, digest(self.key), newest_first(self.at, self.seq)
        found = {f"order/{self.seq:012x}": key}
        found[f"newest/{rank}"] = f"{self.type} {self.state} {self.importance} {key}"
        for name, kind in self.entities:
            found[f"mentions/{entity_id(name)}/{rank}"] = json.dumps([name, kind, key], ensure_ascii=False)
        for tie in self.ties:
            found |= graph.of_edge(*tie, key, rank)
        found |= {f"titles/{entity_id(title)}/{own}": key for title in self.titles}
        found |= {f"backlinks/{entity_id(target)}/{rank}": key for target, _ in self.links}
        if self.remembered or self.session:
            found[f"timeline/{oldest_first(self.at, self.seq)}"] = key
        if self.session:
            found[f"sessions/{digest(self.session)}/{oldest_first(self.at, self.seq)}"] = key
        found |= {
            f"{name}/{rank}": key for name, has in (("said", self.is_the_users), ("gaps", self.gap)) if has
        }
        if self.waits_for_model:
            found[f"waiting/{self.attempts}{self.seq:012x}"] = key
        return found


def reading_id(key: str) -> str:
    return f"read/{key}"
