"""Events in Keyoku's wire format. Its client needs a name on each frame, and `onmessage` needs "message"."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.heartbeat.signal import WEIGHTS, Decision, Signal
from agent_memory.events.event import Event
from agent_memory.plain import to_json
from agent_memory.search import front_matter
from agent_memory.server.keyoku.ids import Place
from agent_memory.server.keyoku.report import URGENCIES, reason_of

Data = dict[str, Any]

_SIGNAL_TYPES = {"conflict": "conflict_unresolved", "schedule": "scheduled"}
_COUNTS = {
    "schedule": "scheduled",
    "deadline": "deadlines",
    "pending_work": "pending_work",
    "decaying": "decaying",
    "conflict": "conflicts",
    "stale_monitor": "stale_monitors",
}
_RESOLUTIONS = {"keep": "keep_existing", "replace": "use_new", "ask": "ask_user", None: "keep_both"}
_EXPIRED = "Memories may have been erased, or events lost, since the last frame. Read again what you keep."


def connected(cursor: str) -> bytes:
    return f'event: connected\nid: {cursor}\ndata: {{"status":"ok"}}\n\n'.encode()


def keep_alive(cursor: str) -> bytes:
    """It is no event, but it moves the place from which a client resumes."""
    return f": keep-alive\nid: {cursor}\n\n".encode()


def of_event(event: Event) -> bytes:
    """Only its last frame has an id, so a client that is cut off among them gets them all again."""
    visibility, agent, team = event.audience or (None, None, None)
    place = {"entity_id": event.namespace, "agent_id": agent, "team_id": team, "visibility": visibility}
    head = {name: value for name, value in place.items() if value is not None} | {"timestamp": event.at}
    *frames, last = (
        f"event: message\ndata: {to_json({'type': kind, **head, 'data': data}, indent=None)}\n"
        for kind, data in _contents(event)
    )
    text = "\n".join([*frames, f"{last}id: {event.cursor}\n\n"])
    # JSON leaves these as they are, and clients that split lines as Python does would break there.
    for char in "\x85\u2028\u2029":
        text = text.replace(char, f"\\u{ord(char):04x}")
    return text.encode(errors="backslashreplace")


def _contents(event: Event) -> Iterator[tuple[str, Data]]:
    if decision := event.decision:
        for signal in decision.raised:
            yield f"heartbeat.{_SIGNAL_TYPES.get(signal.kind, signal.kind)}", _of_signal(event, signal)
        yield event.type, _of_decision(decision)
    elif event.contradiction:
        yield event.type, _of_conflict(event, event.contradiction)
    else:
        yield event.type, {"reason": _EXPIRED} if event.key is None else _of_memory(event, event.key)


def _of_memory(event: Event, key: str) -> Data:
    metadata, start = front_matter.read(event.text) if event.text and event.reason != "append" else ({}, 0)
    content = event.text and event.text[start:].strip()
    earlier = event.previous and front_matter.body_of(event.previous)
    memory = {
        "id": _id_of(event, key),
        "key": key,
        "seq": event.seq,
        "content": content,
        "metadata": metadata,
    }
    data = {"memory": memory, "reason": event.reason}
    if event.type == "memory.created":
        return data | {
            "content": content,
            **{n: metadata.get(n) for n in ("type", "importance", "sentiment")},
        }
    if event.type == "memory.updated":
        return data | {"old_content": earlier, "new_content": content}
    if event.type == "memory.merged":
        merged = [_id_of(event, source) for source in event.sources or [key]]
        return data | {"original_content": earlier, "merged_content": content, "memory_ids": merged}
    return data


def _of_conflict(event: Event, clash: Contradiction) -> Data:
    older, _, newer = clash.text.partition("\n")
    resolution = clash.recommended if clash.status == "open" else clash.resolution
    return {
        "id": clash.id,
        "memory_ids": [_id_of(event, key) for key in clash.sources[:2]],
        "existing_content": older.partition(": ")[2],
        "new_content": newer.partition(": ")[2],
        "conflict_type": "contradiction",
        "resolution": _RESOLUTIONS.get(resolution, resolution),
        "explanation": clash.reason or clash.text,
    }


def _of_signal(event: Event, signal: Signal) -> Data:
    ids = [Place(event.namespace or "", event.audiences[key], key).id for key in signal.keys]
    data: Data = {"memory_id": ids[0] if ids else None, "content": signal.text, "keys": signal.keys}
    data |= {"urgency": URGENCIES[signal.tier], "stage": signal.stage}
    if firing := signal.firing:
        return data | {"content": firing.text, "firing": firing}
    if signal.due_at:
        seconds = (signal.due_at - event.at).total_seconds()
        return data | {"expires_at": signal.due_at, "remaining": f"{seconds:.0f}s"}
    return data | ({"reason": signal.text} if signal.kind == "conflict" else {})


def _of_decision(decision: Decision) -> Data:
    counts = Counter(_COUNTS.get(signal.kind, signal.kind) for signal in decision.raised)
    first = max(decision.raised, key=lambda signal: WEIGHTS[signal.tier])
    return {
        "should_act": decision.should_act,
        "summary": decision.message,
        "priority_action": first.text,
        "urgency": URGENCIES[first.tier],
        "decision_reason": reason_of(decision),
        "explanation": decision.explanation,
        "autonomy": decision.autonomy,
        **dict.fromkeys(_COUNTS.values(), 0),
        **counts,
    }


def _id_of(event: Event, key: str) -> str:
    assert event.namespace is not None and event.audience is not None
    return Place(event.namespace, event.audience, key).id
