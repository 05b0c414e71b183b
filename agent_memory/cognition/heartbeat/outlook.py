"""What the signals share in one check. Every scan is bounded, so a check costs the same in any store."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from functools import cached_property, partial
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from agent_memory.cognition import prefetching, standing
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.heartbeat import closing
from agent_memory.cognition.heartbeat.pulse import pulse_on
from agent_memory.cognition.heartbeat.signal import ON_TRACK, Kind, Signal, Tier
from agent_memory.cognition.heartbeat.traces import Trace, topic_of, trace_of
from agent_memory.cognition.record import digest, newest_first, oldest_first
from agent_memory.cognition.shelf import Shelf

HOUR, DAY = timedelta(hours=1), timedelta(days=1)

_MAX_PER_KIND = 3
_MAX_QUOTED_CHARS = 200
_MIN_CONFIDENCE = 0.6
_SHORT_LISTS = ("due", "gaps", "monitors", "unsettled", "decaying", "said", "moods")
_TIERS: tuple[Tier, ...] = ("low", "normal", "elevated")


class Outlook:
    def __init__(self, shelf: Shelf, zone: ZoneInfo) -> None:
        self.shelf, self.now, self.zone = shelf, shelf.now, zone
        shelf.prefetch(folders=_SHORT_LISTS)
        self.pulse = pulse_on(shelf)
        self.levels: dict[str, float] = {}
        """By topic, how well things stand now."""
        self._facts: dict[str, Fact | None] = {}

    def newest(self, folder: str, count: int, before: datetime | None = None) -> Iterator[Trace]:
        start = newest_first(before or self.now)[:15]
        return (trace_of(text) for _, text in islice(self.shelf.listing(folder, start), count))

    def due_between(self, start: datetime, end: datetime) -> Iterator[Trace]:
        entries = self.shelf.listing("deadlines", oldest_first(start))
        within = takewhile(lambda entry: entry[0].partition("-")[0] <= oldest_first(end), entries)
        return (trace_of(text) for _, text in within)

    def all_open(self, traces: Iterable[Trace]) -> Iterator[Fact]:
        """Those that still stand and have not been dealt with."""
        ids = prefetching.in_batches(
            self.shelf,
            (trace.id for trace in traces),
            lambda some: prefetching.facts(self.shelf, some, closing.ids_for),
        )
        return filter(None, map(self._open_fact, ids))

    def open_facts(self, traces: Iterable[Trace], count: int = _MAX_PER_KIND) -> list[Fact]:
        return list(islice(self.all_open(traces), count))

    def a_few(self, signals: Iterable[Signal]) -> list[Signal]:
        """News first, so that what was raised lately hides nothing."""
        news: list[Signal] = []
        repeats: list[Signal] = []
        for signal in signals:
            (news if signal.stage != ON_TRACK and self.pulse.is_news(signal, self.now) else repeats).append(
                signal
            )
            if len(news) == _MAX_PER_KIND:
                break
        return (news + repeats)[:_MAX_PER_KIND]

    def last_said(self, before: datetime | None = None) -> Iterator[tuple[datetime, str]]:
        """When the user's turns were said, and their keys, newest first."""
        keys = (key for _, key in self.shelf.listing("said", newest_first(before or self.now)[:15]))
        for key in prefetching.in_batches(self.shelf, keys, partial(prefetching.readings, self.shelf)):
            if reading := self.shelf.reading(key):
                yield reading.at, key

    @cached_property
    def doings(self) -> list[Trace]:
        return list(self.newest("doings", 100))

    @cached_property
    def plans(self) -> list[Trace]:
        """The newest, the most important first."""
        return sorted(self.newest("plans", 100), key=lambda trace: -trace.importance)

    def has_risen(self, name: str, level: float) -> bool:
        self.levels[id := digest(name)[:8]] = level
        return level > self.pulse.lows.get(id, level)

    def quoted(self, key: str) -> str:
        return " ".join(self.shelf.body_of(key)[:_MAX_QUOTED_CHARS].split())

    def local(self, moment: datetime) -> str:
        """A day that was named without a time ends at midnight: the user's, or that of a server on UTC."""
        local = moment.astimezone(self.zone)
        day = next((each for each in (local, moment) if each.time() == time(23, 59, 59)), None)
        return f"{day:%a %Y-%m-%d}" if day else f"{local:%a %Y-%m-%d %H:%M}"

    def _open_fact(self, id: str) -> Fact | None:
        if id not in self._facts:
            fact = None if closing.is_done(self.shelf, id) else standing.settled(self.shelf, id)
            is_open = fact and fact.is_recalled and fact.confidence >= _MIN_CONFIDENCE and fact.progress != 1
            self._facts[id] = (
                fact if fact and is_open and not closing.is_done(self.shelf, fact.source) else None
            )
        return self._facts[id]


def signal_on(fact: Fact, kind: Kind, tier: Tier, text: str, stage: str = "", urgency: float = 0.0) -> Signal:
    """Its tags may lift it by a tier, or lower it."""
    if tier != "immediate":
        step = bool({"urgent", "critical"} & set(fact.tags)) - bool(
            {"backlog", "low-priority"} & set(fact.tags)
        )
        tier = _TIERS[min(max(_TIERS.index(tier) + step, 0), len(_TIERS) - 1)]
    return Signal(kind, tier, text, (fact.source,), stage, urgency, topic=topic_of(fact.text))
