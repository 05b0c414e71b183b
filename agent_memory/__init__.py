"""Long-term memory for AI agents: an LSM tree of readable Markdown, with search and semantic compaction."""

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
from agent_memory.importing import ImportReport, import_folder
from agent_memory.integrity import CheckReport, RepairReport, check_store, repair_store
from agent_memory.memory import AgentMemory
from agent_memory.models.chat import Message, Reply
from agent_memory.models.config import ModelConfig
from agent_memory.models.embedder_hosted import HostedEmbedder
from agent_memory.models.embedder_local import LocalEmbedder, MultilingualEmbedder
from agent_memory.models.rerankers import ChatReranker, JinaReranker, LocalReranker
from agent_memory.search.hits import Hit, Hits
from agent_memory.store.lsm.engine import LSMEngine
from agent_memory.store.records import Version
from agent_memory.worker import CompactionWorker

__all__ = [
    "AgentMemory",
    "AgentMemoryError",
    "BackgroundError",
    "BudgetError",
    "ChatReranker",
    "CheckReport",
    "CompactionWorker",
    "Config",
    "ConflictError",
    "CorruptionError",
    "Document",
    "Hit",
    "Hits",
    "HostedEmbedder",
    "ImportReport",
    "InvalidInputError",
    "InvalidTypeError",
    "JinaReranker",
    "LSMEngine",
    "LocalEmbedder",
    "LocalReranker",
    "Message",
    "ModelConfig",
    "ModelError",
    "MultilingualEmbedder",
    "NewerFormatError",
    "NotAStoreError",
    "Parser",
    "PlannedMerge",
    "RepairReport",
    "Reply",
    "SemanticCompactor",
    "StoreError",
    "Version",
    "check_store",
    "import_folder",
    "repair_store",
]
