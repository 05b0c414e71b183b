"""Merges similar memories under different keys, through the same checked merge as a key's history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from agent_memory.cognition import fading, standing
from agent_memory.cognition.extraction.by_rules import source_of
from agent_memory.cognition.insight import Insight
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.record import digest
from agent_memory.cognition.shelf import Shelf
from agent_memory.cognition.vitals import vitals_id
from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.models.config import MERGE
from agent_memory.store import timeline
from agent_memory.store.records import Version

_SIMILAR = 0.85
_MAX_MEMBERS = 5
_MAX_CHARS = 2000


def group_around(mind: Mind, shelf: Shelf, keys: Sequence[str]) -> list[str]:
    """The first key and those like it, if there are any."""
    if not _is_mergeable(shelf, keys[0]):
        return []
    sources = [source_of(key, shelf.parts(key)) for key in keys if _is_mergeable(shelf, key)]
    sources = [source for source in sources if source.parts[0][0].person == sources[0].parts[0][0].person]
    vectors = mind.searcher.embed([source.text for source in sources])
    alike = [
        source.key for source, cosine in zip(sources, vectors @ vectors[0], strict=True) if cosine >= _SIMILAR
    ]
    wordings = {(reading and reading.wording) or key for key in alike for reading in [shelf.reading(key)]}
    return alike[:_MAX_MEMBERS] if len(wordings) > 1 else []  # Mere duplicates fold with no merge.


def merge(mind: Mind, shelf: Shelf, keys: Sequence[str]) -> Insight | None:
    """Each memory is an append to the one before, so all that they say is current and must be kept."""
    sources = sorted(
        (source_of(key, shelf.parts(key)) for key in keys), key=lambda source: source.parts[-1][0].at
    )
    versions = [
        Version(
            number, "append" if number > 1 else "put", shelf.parts(source.key)[-1].at, source.text, dated=True
        )
        for number, source in enumerate(sources, 1)
    ]
    model = mind.parts.models[MERGE]
    compactor = mind.parts.compactor or (
        SemanticCompactor(chat=model.chat, model=model.name, context_tokens=model.context_tokens)
        if model
        else SemanticCompactor(provider="local")
    )
    metered = partial(mind.parts.budget().metered, namespace=shelf.namespace, purpose=MERGE)
    if (merged := compactor.merge(sources[0].key, versions, mind.parts.compaction, metered)) is None:
        return None
    members = tuple(source.key for source in sources)
    insight = Insight(
        id=f"insight/{digest(*members)}",
        kind="consolidation",
        text=merged.text,
        sources=members,
        at=shelf.now,
        reasoning=merged.note,
    )
    return insight if keep(mind, shelf, insight) else None


def keep(mind: Mind, read: Shelf, insight: Insight) -> bool:
    """Stores an insight, unless a source has changed since it was read."""
    with mind.editing(read.namespace) as edit:
        if edit.load(Insight, insight.id) or not edit.is_unchanged_since(read, insight.sources):
            return False
        edit.save(insight)
        edit.save(replace(edit.overview, has_insights=True))
        fading.watch(edit, vitals_id(insight.id), "event", insight.sources, derived=insight.id)
        return True


def merges_of(shelf: Shelf, key: str) -> Iterator[Insight]:
    """The reverted ones too."""
    ids = shelf.targets(f"uses/{digest(key)}") if shelf.overview.has_insights else ()
    insights = (shelf.fresh(Insight, id) for id in ids if id.startswith("insight/"))
    return (insight for insight in insights if insight and insight.kind == "consolidation")


def _is_mergeable(shelf: Shelf, key: str) -> bool:
    """Not a fact that has been updated or disputed: merging would give both values as current."""
    if not (reading := shelf.reading(key)) or reading.is_protected or any(merges_of(shelf, key)):
        return False
    facts = filter(None, (standing.settled(shelf, id) for id in reading.facts))
    return (
        0 < len(source_of(key, shelf.parts(key)).text.strip()) <= _MAX_CHARS
        and all(fact.status in ("current", "duplicate") for fact in facts)
        and not timeline.is_verbatim(shelf.store.history(shelf.namespace, key))
    )
