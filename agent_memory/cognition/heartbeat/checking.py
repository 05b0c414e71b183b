"""One check: gathers the signals and rules on them. It writes nothing, and calls no model or embedder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from agent_memory.cognition.config import Autonomy, HeartbeatConfig
from agent_memory.cognition.extraction.findings import USER
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.graph import edges
from agent_memory.cognition.heartbeat import people, work
from agent_memory.cognition.heartbeat.deciding import Situation, ruling_on
from agent_memory.cognition.heartbeat.outlook import HOUR, Outlook
from agent_memory.cognition.heartbeat.pulse import WEEK, Pulse
from agent_memory.cognition.heartbeat.signal import WEIGHTS, Decision, Signal

_IN_FULL = (work.schedules, work.deadlines)
_IN_PART = (
    work.conflicts,
    people.continuity,
    work.stale_monitors,
    work.pending_work,
    work.goal_progress,
    people.knowledge_gaps,
    work.decaying,
    people.sentiment,
    people.relationships,
    people.patterns,
)
_STILL_TALKING, _TIME_TO_ANSWER = timedelta(minutes=15), 2 * HOUR
_MIN_NUDGES, _MAX_NUDGES = 3, 12
_MAX_NAMES = _MAX_EDGES = 3
_MAX_LOWS = 200


def decide(
    outlook: Outlook, config: HeartbeatConfig, autonomy: Autonomy, in_conversation: bool | None
) -> Decision:
    signals = [signal for source in _IN_FULL for signal in source(outlook, config)]
    signals += [signal for source in _IN_PART for signal in outlook.a_few(source(outlook, config))]
    signals.sort(key=lambda signal: (-WEIGHTS[signal.tier], -signal.urgency))
    if in_conversation is None:
        in_conversation = any(outlook.now - at < _STILL_TALKING for at, _ in islice(outlook.last_said(), 1))
    situation = Situation(
        outlook.now.astimezone(outlook.zone), autonomy, _response_rate(outlook), in_conversation
    )
    reason, explanation, raised, score = ruling_on(signals, outlook.pulse, situation, config)
    return Decision(
        should_act=bool(raised),
        reason=reason,
        explanation=explanation,
        at=outlook.now,
        autonomy=autonomy,
        signals=tuple(signals),
        raised=tuple(raised),
        score=score,
        response_rate=situation.response_rate,
        graph_context=tuple(_connections(outlook, raised)),
        message="\n".join(signal.text for signal in raised),
    )


def pulse_after(outlook: Outlook, decision: Decision) -> Pulse:
    """A low is noted at once. A rise only once it has been raised, so that quiet hours do not lose it."""
    pulse, was_told = outlook.pulse, any(signal.kind == "positive_change" for signal in decision.raised)
    lows = {
        id: level if was_told else min(level, pulse.lows.get(id, level))
        for id, level in outlook.levels.items()
    }
    kept = {id: level for id, level in pulse.lows.items() if id not in lows}
    pulse = replace(pulse, lows=dict([*kept.items(), *lows.items()][-_MAX_LOWS:]))
    if not decision.should_act:
        return pulse
    is_a_nudge = any(not signal.firing for signal in decision.raised)
    return pulse.after_raising(list(decision.raised), outlook.now, is_a_nudge)


def _response_rate(outlook: Outlook) -> float:
    """The share of this week's last nudges after which the user said something."""
    times = (datetime.fromtimestamp(at, UTC) for at in outlook.pulse.nudges[-_MAX_NUDGES:])
    answered = []
    for at in (at for at in times if outlook.now - at < WEEK):
        last = next(outlook.last_said(min(at + _TIME_TO_ANSWER, outlook.now)), None)
        if (is_answered := last is not None and last[0] > at) or outlook.now - at > _TIME_TO_ANSWER:
            answered.append(is_answered)
    return sum(answered) / len(answered) if len(answered) >= _MIN_NUDGES else 1.0


def _connections(outlook: Outlook, signals: Sequence[Signal]) -> Iterator[str]:
    shelf = outlook.shelf
    readings = ((signal, shelf.reading(key)) for signal in signals for key in signal.keys)
    names = (
        name
        for signal, reading in readings
        if reading
        for name in reading.names
        if name in signal.text and name != USER
    )
    for id in islice(dict.fromkeys(map(entity_id, islice(names, 20))), _MAX_NAMES):
        around = edges.edges_along(shelf, id, islice(edges.steps_from(shelf, id), _MAX_EDGES))
        yield from (f"{edge.subject} {edge.relation} {edge.object}" for _, edge in around if edge.is_current)
