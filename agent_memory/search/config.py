"""The settings of search: `config.search`."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(slots=True)
class SearchConfig:
    model_dir: str | Path | None = None
    """A folder with the embedding model. By default `AGENT_MEMORY_MODEL_DIR`, or else a download."""
    max_wait_passages: int = 5_000
    """A search embeds a backlog of up to this many passages first. A larger one is left to the background."""
    weights: dict[str, float] = field(default_factory=dict)
    """Replaces the weights of these ranking signals."""
