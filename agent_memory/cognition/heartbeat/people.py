"""The signals about the user, and those around them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, timedelta
from functools import partial
from itertools import islice, takewhile
from json import loads
from statistics import fmean

from agent_memory.cognition import prefetching
from agent_memory.cognition.config import HeartbeatConfig
from agent_memory.cognition.extraction import relations
from agent_memory.cognition.extraction.findings import USER
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.graph import edges
from agent_memory.cognition.heartbeat import closing
from agent_memory.cognition.heartbeat.outlook import DAY, HOUR, Outlook
from agent_memory.cognition.heartbeat.signal import Signal
from agent_memory.cognition.heartbeat.traces import Trace, topic_of

_PAUSE, _FORGOTTEN = timedelta(minutes=30), 12 * HOUR
_MIN_MOODS, _MOOD_SHIFT = 6, 0.3
_MAX_CONTACTS, _MAX_QUESTIONS = 12, 20
_WEEKS, _MIN_WEEKS = 6, 3


def continuity(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    """The user broke off, a few hours ago, in the middle of doing something."""
    turns = list(islice(outlook.last_said(), 5))
    last = outlook.shelf.reading(turns[0][1]) if turns else None
    if not (last and last.session and _PAUSE < outlook.now - last.at < _FORGOTTEN) or last.is_farewell:
        return
    keys = {key for at, key in turns if last.at - at < 2 * HOUR}
    lately = takewhile(lambda trace: last.at - trace.at < 2 * HOUR, outlook.doings)
    for fact in outlook.open_facts(islice(lately, 5), 5):
        if fact.type == "activity" and fact.source in keys:
            hours = (outlook.now - last.at) / HOUR
            text = f"The conversation broke off {hours:.1f} hours ago, at: {fact.text}"
            signal = Signal("continuity", "elevated", text, (fact.source,), topic=topic_of(fact.text))
            yield replace(signal, details={"hours": hours})
            return


def sentiment(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    moods = [trace for trace in outlook.newest("moods", 20) if outlook.now - trace.at < 30 * DAY]
    if len(moods) < _MIN_MOODS or outlook.now - moods[0].at > 7 * DAY:
        return
    recent, earlier = (
        fmean(trace.sentiment for trace in half)
        for half in (moods[: len(moods) // 2], moods[len(moods) // 2 :])
    )
    is_down = recent - earlier < -_MOOD_SHIFT
    has_recovered = outlook.has_risen("mood", not is_down) and recent >= 0
    if is_down or has_recovered or recent - earlier > _MOOD_SHIFT:
        keys = tuple(fact.source for fact in outlook.open_facts(moods[:5]))
        stage = "declining" if is_down else "improving"
        text = f"The user's mood is {stage}: from {earlier:+.1f} to {recent:+.1f}."
        details = {"recent": recent, "earlier": earlier}
        signal = Signal("sentiment", "low", text, keys, stage, topic=frozenset(["mood"]), details=details)
        yield replace(signal, kind="positive_change", tier="normal") if has_recovered else signal


def relationships(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    """People in the user's plans, after a week with no mention, and those close to the user, after two."""
    shelf, planned = outlook.shelf, dict[str, Fact]()
    for plan in outlook.open_facts(outlook.plans[:10], 5):
        names = reading.names if (reading := shelf.reading(plan.source)) else []
        planned |= {entity_id(name): plan for name in names if name in plan.text}
    steps = islice(edges.steps_from(shelf, entity_id(USER)), 50)
    close = {step.other: step for step in steps if relations.named(step.relation)[0].ends == "person person"}
    contacts = list(dict.fromkeys([*planned, *close]))[:_MAX_CONTACTS]
    shelf.prefetch(folders=(f"mentions/{id}" for id in contacts))
    newest = (loads(text)[2] for id in contacts for text in islice(shelf.targets(f"mentions/{id}"), 1))
    prefetching.memories(shelf, newest, closing.ids_for)
    edges.prefetch(shelf, ([close[id]] for id in contacts if id in close))
    for id in contacts:
        mentions = [loads(text) for text in islice(shelf.targets(f"mentions/{id}"), 5)]
        if id == entity_id(USER) or not any(kind == "person" for _, kind, _ in mentions):
            continue
        if not (last := shelf.reading(mentions[0][2])) or closing.is_done(shelf, last.key):
            continue
        name, days = mentions[0][0], (outlook.now - last.at).days
        is_silent, topic = days >= (7 if id in planned else 14), frozenset([id])
        signal = partial(Signal, topic=topic, details={"name": name, "days": days})
        if outlook.has_risen(id, not is_silent):
            yield signal("positive_change", "normal", f"{name} has come up again.", (last.key,), "back")
        elif is_silent and id in planned:
            text = f"{name} has not come up for {days} days, and is part of: {planned[id].text}"
            yield signal("relationship", "low", text, (last.key, planned[id].source))
        elif is_silent and (edge := edges.edge_of(shelf, entity_id(USER), [close[id]])) and edge.is_current:
            yield signal("relationship", "low", f"{name} has not come up for {days} days.", (last.key,))


def knowledge_gaps(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    """Questions of the last two weeks that the assistant could not answer, and notes of `type: question`."""
    for gap, question in closing.open_questions(outlook.shelf, outlook.now, _MAX_QUESTIONS):
        if outlook.now - gap.at > HOUR:
            text = outlook.quoted(question.key)
            yield Signal(
                "knowledge_gap", "normal", f"Still unanswered: {text}", (question.key,), topic=topic_of(text)
            )


def patterns(outlook: Outlook, config: HeartbeatConfig) -> Iterator[Signal]:
    """What the user did on this weekday in three of the last six weeks, and not on another."""
    usual, contrast = _on_weekday(outlook, 0), None
    days_with = Counter(term for day in usual for term in sorted({t for trace in day for t in trace.terms}))
    for term, weeks in days_with.most_common(3):
        if weeks < _MIN_WEEKS:
            return
        contrast = contrast or _on_weekday(outlook, 3)
        if sum(any(term in trace.terms for trace in day) for day in contrast) >= _MIN_WEEKS:
            continue
        for example in outlook.open_facts(
            (trace for day in usual for trace in day if term in trace.terms), 1
        ):
            plans = outlook.open_facts((trace for trace in outlook.plans if term in trace.terms), 1)
            text = (
                f"On {outlook.now.astimezone(outlook.zone):%A}s the user tends to do as here: {example.text}"
            )
            text += "".join(f" That suits: {plan.text}" for plan in plans)
            keys = tuple(fact.source for fact in (example, *plans))
            signal = Signal("pattern", "normal" if plans else "low", text, keys, topic=frozenset([term]))
            weekday = outlook.now.astimezone(outlook.zone).isoweekday()
            yield replace(signal, details={"share_of_weeks": weeks / _WEEKS, "weekday": weekday})
            return


def _on_weekday(outlook: Outlook, days_before: int) -> list[list[Trace]]:
    """For each of the last weeks, the last things done on that day."""
    midnight = outlook.now.astimezone(outlook.zone).replace(hour=0, minute=0, second=0, microsecond=0)
    starts = (midnight - (7 * weeks + days_before) * DAY for weeks in range(1, _WEEKS + 1))
    return [
        [trace for trace in outlook.newest("doings", 20, (start + DAY).astimezone(UTC)) if trace.at >= start]
        for start in starts
    ]
