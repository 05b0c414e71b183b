"""What one version changed."""

from collections.abc import Sequence

from agent_memory.errors import InvalidInputError
from agent_memory.store import timeline
from agent_memory.store.records import Version


def diff_of(key: str, history: Sequence[Version], seq: int | None) -> str:
    from difflib import unified_diff

    versions = [v for v in timeline.in_time_order(history) if v.is_original or v.covers]
    chosen = next((version for version in reversed(versions) if seq in (None, version.seq)), None)
    if chosen is None:
        raise InvalidInputError(f"key {key!r} has no version {seq}" if seq else f"there is no key {key!r}")
    if chosen.covers:
        before = timeline.present(version for version in history if version.seq <= chosen.covers[1])
        after = [chosen]
    else:
        earlier = {version.seq for version in versions[: versions.index(chosen)]}
        before = timeline.present(version for version in history if version.seq in earlier)
        after = [*before, chosen] if chosen.kind == "append" else [chosen]
    labels = (
        f"{key} #{before[-1].seq}" if before else "nothing",
        f"{key} #{chosen.seq} {chosen.kind}" + " (reverted)" * chosen.reverted,
    )
    old, new = ((timeline.text_of(parts) or "").splitlines() for parts in (before, after))
    return "".join(f"{line}\n" for line in unified_diff(old, new, *labels, lineterm=""))
