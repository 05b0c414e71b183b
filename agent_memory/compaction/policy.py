"""Whether a key's history should be merged, and from which versions. A pure function."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from agent_memory.compaction.config import CompactionConfig
from agent_memory.store import timeline
from agent_memory.store.records import Version

_LONG_HISTORY_VERSIONS = 100
_LONG_HISTORY_SUMMARY_CHARS = 1024 * 1024


class Due(IntEnum):
    NEVER = 0
    ON_REQUEST = 1
    WHEN_IDLE = 2
    NOW = 3


class Plan(NamedTuple):
    due: Due
    sources: Sequence[Version] = ()
    merged_through: int = 0
    """The last of `sources` that the standing summary covers."""


def plan_merge(history: Sequence[Version], config: CompactionConfig) -> Plan:
    reverted_at = max((record.seq for record in history if record.kind == "revert"), default=0)
    sources = [record for record in history if record.is_original and record.seq > reverted_at]
    if len(sources) < 2 or timeline.is_verbatim(history):
        return Plan(Due.NEVER)
    # A summary stands in for the whole present, so it cannot leave out a part that was reverted.
    if any(part.seq < reverted_at for part in timeline.present(history)):
        return Plan(Due.NEVER)

    last_word = next((record for record in reversed(history) if timeline.affects_merging(record)), None)
    merged_through = last_word.covers[1] if last_word and last_word.covers else 0
    unmerged = sum(source.seq > merged_through for source in sources)
    if not unmerged:
        return Plan(Due.NEVER)

    merged = len(sources) - unmerged
    summary_chars = sum(len(record.text) for record in history if record.kind == "summary")
    is_long = merged >= _LONG_HISTORY_VERSIONS or summary_chars >= _LONG_HISTORY_SUMMARY_CHARS
    if is_long and unmerged < config.min_growth * merged:
        return Plan(Due.ON_REQUEST, sources, merged_through)
    return Plan(
        Due.NOW if unmerged >= config.max_unmerged_versions else Due.WHEN_IDLE, sources, merged_through
    )
