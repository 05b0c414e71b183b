"""The routes that ask the heartbeat."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import Field

from agent_memory import AgentMemory
from agent_memory.cognition.config import Autonomy
from agent_memory.cognition.heartbeat.signal import Decision, Tier
from agent_memory.documents.parser import with_metadata
from agent_memory.errors import InvalidInputError
from agent_memory.search import front_matter
from agent_memory.server.access import Access, Caller
from agent_memory.server.keyoku import report as reports
from agent_memory.server.keyoku.ids import Place
from agent_memory.server.keyoku.memory import MESSAGES_KEY, Hit, Memory, hits_for
from agent_memory.server.keyoku.report import URGENCIES, Report, Urgency, reason_of, tier_of
from agent_memory.server.keyoku.wire import (
    OMITTED,
    Ask,
    Content,
    Id,
    Label,
    Reply,
    Share,
    TimeZone,
    hours_in,
    limited,
)
from agent_memory.store.audiences import Audience

_RECENT_MESSAGES = 5

router = APIRouter()


class Asking(Ask):
    entity_id: Id
    agent_id: Id | None = None
    team_id: Id | None = None
    """Looks at this team's memories alone."""
    deadline_window: Annotated[str, Field(max_length=100)] | None = None
    """Such as `36h`."""
    max_results: int | None = None
    """For each list but `scheduled`, which is always whole."""
    time_zone: TimeZone | None = None
    virtual_now: str | None = None
    """Refused: no caller sets the clock."""


class Checking(Asking):
    importance_floor: Share = 0.4
    """For `pending_work`. One below 0.4 counts as 0.4."""
    auto_ack_scheduled: bool = False


class Beating(Asking):
    query: Content | None = None
    top_k: int = 5
    min_score: Share = 0.1
    analyze: bool = False
    """Lets a model word a decision to act, or drop it."""
    autonomy: Autonomy | None = None
    in_conversation: bool | None = None
    signals_only: bool = False
    """Records nothing, and calls no model."""
    auto_ack_scheduled: bool | None = None
    """By default true, unless `signals_only` is."""
    verbosity: str | None = None
    """`debug` adds `developer_trace`."""


class Said(Ask):
    entity_id: Id
    message: Content
    agent_id: Id | None = None
    action_id: Label | None = None


class Signals(Reply):
    should_act: bool
    scheduled: list[Memory]
    deadlines: list[Memory]
    pending_work: list[Memory]
    conflicts: list[reports.Conflict]
    summary: str


class Check(Signals):
    decaying: list[Memory]
    stale_monitors: list[Memory]
    priority_action: str | None = OMITTED
    action_items: list[str] | None = OMITTED
    urgency: Urgency | None = OMITTED


class Analysis(Reply):
    should_act: bool
    action_brief: str
    recommended_actions: list[str]
    urgency: Urgency
    reasoning: str
    autonomy: Autonomy
    user_facing: str


class Trace(Reply):
    reason: str
    explanation: str


class Context(Signals):
    relevant_memories: list[Hit] | None
    decision_reason: str
    response_rate: float
    confluence_score: int
    highest_urgency_tier: Tier | None = OMITTED
    in_conversation: bool | None = OMITTED
    graph_context: list[str] | None = OMITTED
    recent_messages: list[str] | None = OMITTED
    developer_trace: Trace | None = OMITTED
    analysis: Analysis | None = OMITTED
    goal_progress: list[reports.Goal] | None = OMITTED
    continuity: reports.Continuity | None = OMITTED
    sentiment_trend: reports.Trend | None = OMITTED
    relationship_alerts: list[reports.Alert] | None = OMITTED
    knowledge_gaps: list[reports.Gap] | None = OMITTED
    behavioral_patterns: list[reports.Pattern] | None = OMITTED
    positive_deltas: list[reports.Improvement] | None = OMITTED


class Recorded(Reply):
    status: Literal["ok"]
    id: str


@router.post("/heartbeat/check")
def check_heartbeat(caller: Caller, body: Checking) -> Check:
    """Calls no model or embedder. Unless it is asked to acknowledge reminders, it changes nothing."""
    view, most = _view_for(caller, body), limited(body.max_results, 20)
    decision = view.heartbeat.check(time_zone=body.time_zone, deadline_hours=hours_in(body.deadline_window))
    report, tier = Report(view, body.entity_id, decision), tier_of(decision)
    signals = _signals(decision, report, most)
    signals["pending_work"] = [
        each for each in report.memories("pending_work") if each.importance >= body.importance_floor
    ][:most]
    actions = [signal.text for signal in decision.raised]
    if body.auto_ack_scheduled:
        _acknowledge(view, decision)
    return Check(
        **signals,
        decaying=report.memories("decaying")[:most],
        stale_monitors=report.memories("stale_monitor")[:most],
        priority_action=next(iter(actions), None),
        action_items=actions or None,
        urgency=tier and URGENCIES[tier],
    )


@router.post("/heartbeat/context")
def beat_heartbeat(caller: Caller, body: Beating) -> Context:
    """Decides whether to speak up, and records that for the cooldowns."""
    view, hits = _view_for(caller, body), None
    if body.query:  # First, since nothing may fail once a decision is on record.
        search: dict[str, Any] = {"min_score": body.min_score, "time_zone": body.time_zone}
        hits = hits_for(caller, view, body.entity_id, body.query, limited(body.top_k, 5), **search)
    options: dict[str, Any] = body.model_dump(include={"autonomy", "time_zone", "in_conversation"})
    options["deadline_hours"] = hours_in(body.deadline_window)
    if body.signals_only:
        decision = view.heartbeat.check(**options)
    else:
        decision = view.heartbeat.beat(**options, uses_model=body.analyze)
    report = Report(view, body.entity_id, decision)
    said = _own(caller, body.entity_id, body.agent_id)[0].history(MESSAGES_KEY)[-_RECENT_MESSAGES:]
    trace = Trace(reason=decision.reason, explanation=decision.explanation)
    context = Context(
        **_signals(decision, report, limited(body.max_results, 10)),
        relevant_memories=hits,
        decision_reason=reason_of(decision),
        response_rate=decision.response_rate,
        confluence_score=decision.score,
        highest_urgency_tier=tier_of(decision),
        in_conversation=body.in_conversation,
        graph_context=list(decision.graph_context) or None,
        recent_messages=[front_matter.body_of(each.text) for each in reversed(said)] or None,
        developer_trace=trace if body.verbosity == "debug" else None,
        analysis=_analysis(decision) if body.analyze else None,
        goal_progress=report.goals() or None,
        continuity=report.continuity(),
        sentiment_trend=report.trend(),
        relationship_alerts=report.alerts() or None,
        knowledge_gaps=report.gaps() or None,
        behavioral_patterns=report.patterns() or None,
        positive_deltas=report.improvements() or None,
    )
    if not body.signals_only if body.auto_ack_scheduled is None else body.auto_ack_scheduled:
        _acknowledge(view, decision)
    return context


@router.post("/heartbeat/record-message")
def record_message(caller: Caller, body: Said) -> Recorded:
    """Keeps what the agent said, for its later `recent_messages`."""
    view, audience = _own(caller, body.entity_id, body.agent_id)
    fields = {"speaker": "assistant", "status": "archived"} | body.model_dump(
        include={"action_id"}, exclude_none=True
    )
    view.put(MESSAGES_KEY, with_metadata("", fields) + body.message, verbatim=True)
    return Recorded(status="ok", id=Place(body.entity_id, audience, MESSAGES_KEY).id)


def _view_for(caller: Access, body: Asking) -> AgentMemory:
    view = caller.view(body.entity_id, body.agent_id)
    if body.virtual_now:
        raise InvalidInputError("virtual_now is not supported: no caller sets the clock")
    return view.within(Audience("team", team=body.team_id)) if body.team_id else view


def _own(caller: Access, entity_id: str, agent_id: str | None) -> tuple[AgentMemory, Audience]:
    """A message may tell of all that its speaker reads, so nobody who reads less may see it."""
    audience = Audience("private", caller.agent_for(agent_id))
    return caller.view(entity_id, agent_id).within(audience), audience


def _signals(decision: Decision, report: Report, most: int) -> dict[str, Any]:
    return {
        "should_act": decision.should_act,
        "scheduled": report.memories("schedule"),
        "deadlines": report.memories("deadline")[:most],
        "pending_work": report.memories("pending_work")[:most],
        "conflicts": report.conflicts()[:most],
        "summary": report.summary,
    }


def _analysis(decision: Decision) -> Analysis:
    actions = [signal.text for signal in decision.raised]
    return Analysis(
        should_act=decision.should_act,
        action_brief=next(iter(actions), ""),
        recommended_actions=actions,
        urgency=URGENCIES[tier_of(decision) or "low"],
        reasoning=decision.explanation,
        autonomy=decision.autonomy,
        user_facing=decision.message,
    )


def _acknowledge(view: AgentMemory, decision: Decision) -> None:
    for signal in decision.signals:
        if signal.firing:
            view.schedules.acknowledge(signal.firing.id)
