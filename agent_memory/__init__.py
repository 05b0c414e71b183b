"""Long-term memory for AI agents: an LSM tree of readable Markdown, with search and semantic compaction."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent_memory.aio.memory import AsyncAgentMemory
    from agent_memory.cognition.answer import Answer, Evidence, Exhibit
    from agent_memory.cognition.catalog.entry import Entry
    from agent_memory.cognition.contradiction import Contradiction
    from agent_memory.cognition.dreams import DreamReport
    from agent_memory.cognition.episodes import Episode
    from agent_memory.cognition.fact import Fact
    from agent_memory.cognition.fading import Change
    from agent_memory.cognition.graph.edges import Edge
    from agent_memory.cognition.graph.entities import Entity
    from agent_memory.cognition.graph.profiles import Profile
    from agent_memory.cognition.heartbeat.signal import Decision, Signal
    from agent_memory.cognition.insight import Insight
    from agent_memory.cognition.rule import Rule
    from agent_memory.cognition.schedules.api import Schedule
    from agent_memory.cognition.schedules.timer import Firing
    from agent_memory.cognition.teams import Member, Team
    from agent_memory.compaction.compactor import SemanticCompactor
    from agent_memory.compaction.lane import PlannedMerge
    from agent_memory.config import Config
    from agent_memory.documents.parser import Document, Parser
    from agent_memory.errors import (
        AgentMemoryError,
        BackgroundError,
        BudgetError,
        ConflictError,
        CorruptionError,
        InvalidInputError,
        InvalidTypeError,
        ModelError,
        NewerFormatError,
        NotAStoreError,
        StoreError,
    )
    from agent_memory.events.event import Event, EventPage
    from agent_memory.files.exporting import ExportReport, export_folder
    from agent_memory.files.importing import ImportReport, import_folder
    from agent_memory.files.watching import watch_folder
    from agent_memory.integrity import CheckReport, RepairReport, check_store, repair_store
    from agent_memory.memory import AgentMemory
    from agent_memory.migration.migrating import MigrationReport, migrate
    from agent_memory.models.chat import Message, Reply
    from agent_memory.models.config import ModelConfig
    from agent_memory.models.embedder_hosted import HostedEmbedder
    from agent_memory.models.embedder_local import LocalEmbedder, MultilingualEmbedder
    from agent_memory.models.rerankers import ChatReranker, JinaReranker, LocalReranker
    from agent_memory.search.hits import Hit, Hits
    from agent_memory.store.audiences import Audience
    from agent_memory.store.lsm.engine import LSMEngine
    from agent_memory.store.records import Version
    from agent_memory.worker import CompactionWorker

__all__ = [
    "AgentMemory",
    "AgentMemoryError",
    "Answer",
    "AsyncAgentMemory",
    "Audience",
    "BackgroundError",
    "BudgetError",
    "Change",
    "ChatReranker",
    "CheckReport",
    "CompactionWorker",
    "Config",
    "ConflictError",
    "Contradiction",
    "CorruptionError",
    "Decision",
    "Document",
    "DreamReport",
    "Edge",
    "Entity",
    "Entry",
    "Episode",
    "Event",
    "EventPage",
    "Evidence",
    "Exhibit",
    "ExportReport",
    "Fact",
    "Firing",
    "Hit",
    "Hits",
    "HostedEmbedder",
    "ImportReport",
    "Insight",
    "InvalidInputError",
    "InvalidTypeError",
    "JinaReranker",
    "LSMEngine",
    "LocalEmbedder",
    "LocalReranker",
    "Member",
    "Message",
    "MigrationReport",
    "ModelConfig",
    "ModelError",
    "MultilingualEmbedder",
    "NewerFormatError",
    "NotAStoreError",
    "Parser",
    "PlannedMerge",
    "Profile",
    "RepairReport",
    "Reply",
    "Rule",
    "Schedule",
    "SemanticCompactor",
    "Signal",
    "StoreError",
    "Team",
    "Version",
    "check_store",
    "export_folder",
    "import_folder",
    "migrate",
    "repair_store",
    "watch_folder",
]

_LAZY = {
    "AgentMemory": "memory",
    "AgentMemoryError": "errors",
    "Answer": "cognition.answer",
    "AsyncAgentMemory": "aio.memory",
    "Audience": "store.audiences",
    "BackgroundError": "errors",
    "BudgetError": "errors",
    "Change": "cognition.fading",
    "ChatReranker": "models.rerankers",
    "CheckReport": "integrity",
    "CompactionWorker": "worker",
    "Config": "config",
    "ConflictError": "errors",
    "Contradiction": "cognition.contradiction",
    "CorruptionError": "errors",
    "Decision": "cognition.heartbeat.signal",
    "Document": "documents.parser",
    "DreamReport": "cognition.dreams",
    "Edge": "cognition.graph.edges",
    "Entity": "cognition.graph.entities",
    "Entry": "cognition.catalog.entry",
    "Episode": "cognition.episodes",
    "Event": "events.event",
    "EventPage": "events.event",
    "Evidence": "cognition.answer",
    "Exhibit": "cognition.answer",
    "Fact": "cognition.fact",
    "Firing": "cognition.schedules.timer",
    "Hit": "search.hits",
    "Hits": "search.hits",
    "HostedEmbedder": "models.embedder_hosted",
    "ExportReport": "files.exporting",
    "ImportReport": "files.importing",
    "Insight": "cognition.insight",
    "InvalidInputError": "errors",
    "InvalidTypeError": "errors",
    "JinaReranker": "models.rerankers",
    "LSMEngine": "store.lsm.engine",
    "LocalEmbedder": "models.embedder_local",
    "LocalReranker": "models.rerankers",
    "Member": "cognition.teams",
    "Message": "models.chat",
    "ModelConfig": "models.config",
    "ModelError": "errors",
    "MultilingualEmbedder": "models.embedder_local",
    "NewerFormatError": "errors",
    "NotAStoreError": "errors",
    "Parser": "documents.parser",
    "PlannedMerge": "compaction.lane",
    "Profile": "cognition.graph.profiles",
    "MigrationReport": "migration.migrating",
    "RepairReport": "integrity",
    "Reply": "models.chat",
    "Rule": "cognition.rule",
    "Schedule": "cognition.schedules.api",
    "SemanticCompactor": "compaction.compactor",
    "Signal": "cognition.heartbeat.signal",
    "StoreError": "errors",
    "Team": "cognition.teams",
    "Version": "store.records",
    "check_store": "integrity",
    "export_folder": "files.exporting",
    "import_folder": "files.importing",
    "watch_folder": "files.watching",
    "migrate": "migration.migrating",
    "repair_store": "integrity",
}


def __getattr__(name: str) -> Any:
    """Each name is imported when it is first used, so that a short process pays only for what it needs."""
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"agent_memory.{_LAZY[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
