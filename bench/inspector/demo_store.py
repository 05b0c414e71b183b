"""A small made-up store with something for every view."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from agent_memory import AgentMemory, Config, SemanticCompactor
from agent_memory.models.embedder import Embedder

NOW = datetime(2026, 3, 11, 10, 30, tzinfo=UTC)
KEY, QUERY = "user/profile", "Which language does Alex prefer for backend services?"

_PROFILE = {
    "2025-02-03T09:12": "Alex lives in Lisbon. Alex prefers Go for backend services.",
    "2025-06-17T14:40": "Alex lives in Lisbon. Alex prefers Go for backend services. Alex is vegetarian.",
    "2025-11-05T18:05": "Alex lives in Oslo. Alex prefers Go for backend services. Alex is vegetarian.",
    "2026-02-24T11:30": "Alex lives in Oslo. Alex prefers Rust for backend services. Alex is vegetarian.",
}
_NOTES = {
    "user/editor": "Alex edits in Neovim, with a dark theme.",
    "user/reviews": "Alex prefers small pull requests, and always wants a test with a fix.",
    "project/billing": "The billing backend is still in Go. Alex plans to rewrite its services in Rust.",
    "project/deploys": "Deploys go out on Tuesdays, after the staging checks pass.",
    "project/audit": "---\ntype: task\ndue: 2026-03-11T16:00:00Z\n---\nSend the security audit to Dana.",
    "people/alex": "Alex works at Acme. Alex reports to Priya. Alex is married to Sam.",
    "people/dana": "Dana is the CEO of Acme. Dana lives in Berlin. Dana founded Kestrel Labs.",
    "people/priya": "Priya works at Acme. Priya reports to Dana. Priya studied at Stanford.",
    "people/omar": "Omar works at Kestrel Labs. Omar lives in Berlin. Omar speaks Arabic.",
    "people/sam": "Sam works at Fjord Bank. Sam lives in Oslo.",
    "chat/0114": "Priya was born in Pune.",
    "chat/0302": "Priya was born in Mumbai.",
    "chat/0120": "Omar likes coffee.",
    "chat/0305": "Omar does not like coffee.",
}


class Clock:
    def __init__(self) -> None:
        self.now = NOW

    def __call__(self) -> float:
        return self.now.timestamp()


def demo_store(folder: Path, embedder: Embedder | None = None) -> AgentMemory:
    clock, config = Clock(), Config()
    config.heartbeat.time_zone = "UTC"
    config.background.flush_after_seconds = config.background.merge_after_seconds = 3600
    compactor = SemanticCompactor(provider="local")
    memory = AgentMemory(folder, config=config, compactor=compactor, embedder=embedder, clock=clock)

    clock.now = NOW - timedelta(days=2)
    memory.put_many((KEY, text, {"at": at}) for at, text in _PROFILE.items())
    for index, (key, text) in enumerate(_NOTES.items()):
        memory.put(key, text, at=clock.now - timedelta(days=3 * (len(_NOTES) - index)))
    memory.namespace("support").put("tickets/4417", "The customer cannot export invoices.")
    memory.namespace("", agent="coder").put("scratch/plan", "Port the rate limiter first, then the ledger.")
    memory.schedules.create("Prepare for the standup.", "45 8 * * mon-fri", key="reminders/standup")
    memory.compact()
    overseer = memory.teams.oversee()
    for days_ago in (2, 1):
        clock.now = NOW - timedelta(days=days_ago, hours=1 - days_ago)
        for firing in overseer.heartbeat.beat().firings:
            memory.schedules.acknowledge(firing.id)
    clock.now = NOW
    memory.flush()
    return memory
