"""The signals about what there is to do."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import islice, takewhile

from agent_memory.cognition import prefetching, standing
from agent_memory.cognition.config import HeartbeatConfig
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.heartbeat import closing
from agent_memory.cognition.heartbeat.outlook import DAY, HOUR, Outlook, signal_on
from agent_memory.cognition.heartbeat.signal import CRITICAL, ON_TRACK, Signal, Tier
from agent_memory.cognition.heartbeat.traces import is_about, topic_of, trace_of
from agent_memory.cognition.schedules import timer
from agent_memory.cognition.vitals import Vitals, vitals_id_of_memory

_MAX_DEADLINES, _MAX_CRITICAL = 20, 100
_MAX_LOOKED_AT = 30
_MIN_IMPORTANCE = 0.4
_RECENT, _SOON, _LONG_OVERDUE = 7 * DAY, 14 * DAY, 7 * DAY
_PERCENT = re.compile(r"\b(100|\d\d?) ?(?:%|percent)")
_GOAL_LEVELS = {"stalled": 0, "at_risk": 1, ON_TRACK: 2}


def schedules(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    pause = timedelta(minutes=config.redeliver_minutes)
    for each in timer.due(outlook.shelf):
        firing, delivered = each.firing(outlook.shelf), each.delivered_at
        is_out = (
            delivered and each.next_at and each.next_at <= delivered and abs(outlook.now - delivered) < pause
        )
        stage = "delivered" if is_out else "due"
        yield Signal("schedule", "immediate", f"Reminder: {firing.text}", (firing.key,), stage, 1.0, firing)


def deadlines(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    """Those still ahead get the room first, so that no pile of overdue ones can hide them."""
    now, window = outlook.now, max(config.deadline_hours, 1) * HOUR

    def is_critical(fact: Fact) -> bool:
        """The end of a day that was named without a time is no reason to wake anyone."""
        return (
            fact.deadline is not None and fact.deadline.second != 59 and -HOUR < fact.deadline - now <= HOUR
        )

    coming = outlook.all_open(outlook.due_between(now, now + window))
    ahead = list(islice(coming, _MAX_DEADLINES))
    ahead += islice(takewhile(is_critical, coming), _MAX_CRITICAL - _MAX_DEADLINES)
    overdue = reversed(
        list(islice(outlook.due_between(now - _LONG_OVERDUE, now - timedelta.resolution), 1000))
    )
    for fact in ahead + outlook.open_facts(overdue):
        assert fact.deadline
        left = fact.deadline - now
        is_overdue = fact.deadline < now
        stage = "overdue" if is_overdue else "soon" if left <= 4 * HOUR else "ahead"
        tier: Tier = "immediate" if is_critical(fact) else "elevated"
        text = f"{'Overdue since' if is_overdue else 'Due'} {outlook.local(fact.deadline)}: {fact.text}"
        urgency = round(min(1 - left / window, 1), 3)
        signal = signal_on(fact, "deadline", tier, text, CRITICAL if is_critical(fact) else stage, urgency)
        yield replace(signal, due_at=fact.deadline)


def pending_work(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    """Not what was only just said, nor what is already a deadline's signal."""
    now, horizon = outlook.now, outlook.now + config.deadline_hours * HOUR
    recent = (trace for trace in outlook.plans if HOUR < now - trace.at < _RECENT)
    coming = (
        trace for trace in islice(outlook.due_between(horizon, now + _SOON), 100) if now - trace.at > HOUR
    )
    traces = sorted(
        {*recent, *coming}, key=lambda trace: (trace.importance, trace.at, trace.id), reverse=True
    )
    important = (trace for trace in traces if trace.importance >= _MIN_IMPORTANCE)
    for fact in outlook.all_open(islice(important, _MAX_LOOKED_AT)):
        if not fact.deadline or fact.deadline > horizon:
            yield signal_on(fact, "pending_work", "normal", f"Still to do: {fact.text}")


def goal_progress(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    """A goal is a plan with a `progress` field, or with later activity on its topic."""
    steps = {
        plan.id: [each for each in outlook.doings if each.at >= plan.at and is_about(each.terms, plan.terms)]
        for plan in outlook.plans[:_MAX_LOOKED_AT]
    }
    measured = (trace for trace in outlook.plans if steps.get(trace.id) or trace.has_progress)
    for plan in outlook.all_open(islice(measured, _MAX_LOOKED_AT)):
        latest = outlook.open_facts(steps.get(plan.id, ()), 1)
        percent = _PERCENT.search(latest[0].text) if latest else None
        progress = int(percent[1]) / 100 if percent else plan.progress
        is_active = progress == 1 or outlook.now - max(fact.at for fact in (plan, *latest)) < _RECENT
        is_close = plan.deadline is not None and plan.deadline - outlook.now < _SOON
        stage = ON_TRACK if is_active else "at_risk" if is_close else "stalled"
        how = stage.replace("_", " ") + ("" if progress is None else f", at {progress:.0%}")
        if outlook.has_risen(plan.id, _GOAL_LEVELS[stage] + (progress or 0)):
            yield signal_on(plan, "positive_change", "normal", f"Progress, now {how}: {plan.text}", how)
        # That all is well is worth knowing, and no reason to speak.
        signal = signal_on(
            plan, "goal_progress", "low" if is_active else "normal", f"Goal {how}: {plan.text}", stage
        )
        yield replace(signal, details={"progress": progress, "activities": [each.source for each in latest]})


def stale_monitors(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    def is_untouched(fact: Fact) -> bool:
        vitals = outlook.shelf.load(Vitals, vitals_id_of_memory(fact.source))
        return outlook.now - max(fact.at, vitals.last_used if vitals and vitals.accesses else fact.at) > DAY

    traces = map(trace_of, islice(outlook.shelf.targets("monitors"), 100))
    for fact in islice(filter(is_untouched, outlook.all_open(traces)), _MAX_LOOKED_AT):
        yield signal_on(fact, "stale_monitor", "elevated", f"Not looked at for over a day: {fact.text}")


def conflicts(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    shelf = outlook.shelf

    def prefetch(ids: list[str]) -> None:
        shelf.prefetch(ids)
        disputes = filter(None, (shelf.peek(Contradiction, id) for id in ids))
        prefetching.facts(shelf, (id for each in disputes for id in each.facts), closing.ids_for)

    ids = prefetching.in_batches(shelf, islice(shelf.targets("unsettled"), _MAX_LOOKED_AT), prefetch)
    stored = (shelf.fresh(Contradiction, id) for id in ids)
    for each in (each for each in stored if each and standing.is_open(shelf, each)):
        if any(closing.is_done(shelf, name) for name in (*each.sources[:2], *each.facts)):
            continue
        text = "These contradict each other: " + " ".join(each.text.splitlines())
        yield Signal("conflict", "elevated", text, each.sources[:2], topic=topic_of(each.text))


def decaying(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    shelf, lead = outlook.shelf, "Important, and fading from disuse"
    for id in islice(shelf.targets("decaying"), _MAX_LOOKED_AT):
        if (vitals := shelf.load(Vitals, id)) is None or closing.is_done(shelf, vitals.name):
            continue
        if not vitals.derived and (text := outlook.quoted(vitals.name)):
            yield Signal("decaying", "low", f"{lead}: {text}", vitals.sources, topic=topic_of(text))
        elif vitals.derived and (fact := standing.settled(shelf, vitals.derived)) and fact.is_recalled:
            yield signal_on(fact, "decaying", "low", f"{lead}: {fact.text}")
