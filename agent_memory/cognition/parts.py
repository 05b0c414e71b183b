"""What cognition is given to work with."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from agent_memory.clock import Clock
from agent_memory.cognition.config import HeartbeatConfig, LifecycleConfig
from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.compaction.config import CompactionConfig
from agent_memory.models.budget import Budget
from agent_memory.models.for_cognition import ChatModels
from agent_memory.search.searcher import Searcher
from agent_memory.store.protocol import Store

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo


class Parts(NamedTuple):
    store: Store
    searcher: Searcher
    clock: Clock
    zone: "Callable[[str | None], ZoneInfo | None]"
    lifecycle: LifecycleConfig
    heartbeat: HeartbeatConfig
    compaction: CompactionConfig
    compactor: SemanticCompactor | None
    models: ChatModels
    budget: Callable[[], Budget]
    stopped: threading.Event
    read_soon: Callable[[str], None]
    """Has the background follow a space."""
