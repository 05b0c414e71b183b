"""Has a model read the remembered memories that wait for one, a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from agent_memory.cognition import enrichment, episodes, standing
from agent_memory.cognition.extraction.by_model import Request, Turn, extract
from agent_memory.cognition.extraction.by_rules import Source, findings_in, source_of
from agent_memory.cognition.extraction.findings import Findings
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.record import digest
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.models.budget import UnaffordableError
from agent_memory.models.chat import Model, PromptTooLongError
from agent_memory.models.config import REMEMBER
from agent_memory.models.structured import UnusableAnswerError
from agent_memory.store.keys import DERIVED

BATCH_TURNS = (20, 4)
"""By attempt. After the last, a memory keeps what the rules found."""

_LEASE_SECONDS = 900.0
_MAX_BATCH_CHARS = 12_000
_MAX_CALLS_PER_MEMORY = 8
_EARLIER_TURNS, _EARLIER_CHARS = 4, 400
_KNOWN_PER_TURN, _MAX_KNOWN = 4, 24
_QUERY_CHARS = 1000


def read_batch(mind: Mind, namespace: str) -> bool:
    """Says whether there was one. Raises `ModelError` if the provider fails; the batch still waits."""
    if not (model := mind.model(REMEMBER, namespace)):
        return False
    with mind.store.lease(f"extract-{digest(namespace)}", _LEASE_SECONDS) as is_ours:
        shelf, max_chars = mind.caught_up(namespace), min(model.context_tokens // 2, _MAX_BATCH_CHARS)
        if not (is_ours and (sources := list(_next_batch(shelf, max_chars)))):
            return False
        findings = {source.key: findings_in(source, mind.time_zone) for source in sources}
        try:
            _extract(mind, shelf, model, sources, findings, max_chars)
        except (UnusableAnswerError, PromptTooLongError, UnaffordableError) as error:
            with mind.editing(namespace) as edit:
                for source in sources:
                    _note_failure(edit, source.key, shelf.seq_of(source.key), str(error))
            return True
        if not mind.parts.stopped.is_set():
            with mind.editing(namespace) as edit:
                _commit(edit, shelf, sources, findings)
        return True


def _next_batch(shelf: Shelf, max_chars: int) -> Iterator[Source]:
    for count, reading in enumerate(filter(None, map(shelf.reading, shelf.targets("waiting")))):
        source = source_of(reading.key, shelf.parts(reading.key))
        max_chars -= len(source.text)
        if count and (max_chars < 0 or count >= BATCH_TURNS[reading.attempts]):
            return
        yield source


def _extract(
    mind: Mind,
    shelf: Shelf,
    model: Model,
    sources: list[Source],
    findings: dict[str, Findings],
    max_chars: int,
) -> None:
    """In one call, but for a single long memory."""
    turns = [
        Turn(origin, text[start : start + max_chars], source.role == "assistant")
        for source in sources
        for origin, text in source.parts
        for start in range(0, len(text), max_chars)
    ]
    calls: list[list[Turn]] = [[]]
    for turn in turns:
        if sum(len(each.text) for each in (*calls[-1], turn)) > max_chars:
            calls.append([])
        calls[-1].append(turn)
    before = (
        source_of(key, shelf.parts(key))
        for key in episodes.turns_around(shelf, sources[0].key, _EARLIER_TURNS, 0)
    )
    earlier = [
        Turn(origin, text[-_EARLIER_CHARS:]) for source in before for origin, text in source.parts[-1:]
    ]
    for batch in filter(None, calls[:_MAX_CALLS_PER_MEMORY]):
        known = list(
            islice(_known_facts(mind, shelf, batch, set(findings)), min(_MAX_KNOWN, max_chars // 200))
        )
        extract(model, Request(batch, earlier, known), findings)


def _known_facts(mind: Mind, shelf: Shelf, turns: list[Turn], own_keys: set[str]) -> Iterator[Fact]:
    """Those most like the turns, each turn's best first."""
    found: list[tuple[int, Fact]] = []
    for turn in turns:
        hits = mind.searcher.search(
            [DERIVED + shelf.namespace], turn.text[:_QUERY_CHARS], _KNOWN_PER_TURN + 2 * len(own_keys)
        )
        facts = (shelf.fresh(Fact, hit.key) for hit in hits if hit.key.startswith("fact/"))
        found += islice(
            enumerate(fact for fact in facts if fact and fact.source not in own_keys), _KNOWN_PER_TURN
        )
    for id in dict.fromkeys(fact.id for _, fact in sorted(found, key=lambda each: each[0])):
        # What the rules take these very turns to replace is for the model to judge too.
        if (fact := standing.settled(shelf, id)) and (fact.stands or fact.replaced_by in own_keys):
            yield fact


def _commit(edit: Edit, read: Shelf, sources: list[Source], findings: dict[str, Findings]) -> None:
    """Whatever changed during the call wins, and the memories that drew on it wait for another."""
    for source in sources:
        own = findings[source.key]
        if source.role == "assistant":  # What it says on a known topic is most likely an echo.
            own.facts = {id: each for id, each in own.facts.items() if not _is_on_a_known_topic(edit, each)}
        used = {source.key, *(key for fact in own.facts.values() for key in fact.sources)}
        if edit.is_unchanged_since(read, used):
            enrichment.record(edit, source, own, waits_for_model=False)


def _is_on_a_known_topic(shelf: Shelf, fact: Fact) -> bool:
    return any(entry.id != fact.id for claim in fact.claims for entry in standing.on_topic(shelf, claim))


def _note_failure(edit: Edit, key: str, seq: int, fault: str) -> None:
    if (reading := edit.reading(key)) and reading.seq == seq:
        attempts = reading.attempts + 1
        waits = attempts < len(BATCH_TURNS)
        enrichment.save_reading(
            edit, key, replace(reading, attempts=attempts, waits_for_model=waits, fault=fault)
        )
