"""Keeps what was derived from a memory in step with it: writes it, refreshes it and withdraws it."""

from collections.abc import Iterable
from dataclasses import replace

from agent_memory.cognition import fading, prefetching, reconcile, standing
from agent_memory.cognition.catalog import labels
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.extraction import cards, dates, tone, wording
from agent_memory.cognition.extraction.by_rules import MACHINES, Source, findings_in, source_of
from agent_memory.cognition.extraction.findings import Findings
from agent_memory.cognition.fact import BY_RULES, FACT_TYPES, Fact
from agent_memory.cognition.graph import short_names
from agent_memory.cognition.heartbeat import closing
from agent_memory.cognition.insight import Insight
from agent_memory.cognition.reading import Reading, reading_id
from agent_memory.cognition.record import digest
from agent_memory.cognition.rule import Rule
from agent_memory.cognition.schedules import timer
from agent_memory.cognition.shelf import Edit
from agent_memory.cognition.vitals import vitals_id, vitals_id_of_memory
from agent_memory.pacing import paced
from agent_memory.search import traits

_IMPORTANT = 0.8
_PROTECTED_TYPES = ("profile", "episode", "schedule")
_MAX_FOLDED_CHARS = 20_000
_MAX_READ_AHEAD_CHARS = 2000


def read_ahead(edit: Edit, keys: list[str]) -> dict[str, tuple[Source, Findings]]:
    """Finds what the short ones that have changed say, and prefetches what `refresh` needs to record it."""
    prefetching.readings(edit, keys)
    unread = {key: parts for key in keys if (parts := edit.parts(key)) and not edit.reading(key)}
    prefetching.memories(edit, unread, lambda name: [timer.timer_id(name)])
    sources = (
        source_of(key, parts)
        for key, parts in paced(unread.items())
        if sum(len(part.text) for part in parts) <= _MAX_READ_AHEAD_CHARS
    )
    found = {source.key: (source, findings_in(source, edit.zone)) for source in sources}
    _prefetch_for(edit, [findings for _, findings in found.values()])
    return found


def refresh(edit: Edit, key: str, found: tuple[Source, Findings] | None = None) -> None:
    """Reads the memory again, if it has changed. `found` is from this edit's `read_ahead`."""
    old = edit.load(Reading, reading_id(key))
    if not edit.parts(key):
        withdraw(edit, key)
    elif not old or old.seq != edit.seq_of(key):
        orphaned = _withdraw_uses(edit, key, keeps_own=True) if old else []
        _read(edit, key, found)
        _read_again(edit, orphaned)


def withdraw(edit: Edit, key: str) -> None:
    orphaned = _withdraw_uses(edit, key, keeps_own=False)
    if old := edit.load(Reading, reading_id(key)):
        for id in old.facts:
            drop_fact(edit, id)
        fading.unwatch(edit, vitals_id_of_memory(key))
        timer.follow(edit, key, {})
        save_reading(edit, key, None)
    _read_again(edit, orphaned)


def record(edit: Edit, source: Source, findings: Findings, waits_for_model: bool) -> None:
    """Puts these findings in the place of the memory's earlier ones."""
    key, old = source.key, edit.load(Reading, reading_id(source.key))
    _prefetch_for(edit, [findings])
    for id in old.facts if old else ():
        if id not in findings.facts:
            drop_fact(edit, id)
    reading = Reading(
        id=reading_id(key),
        sources=(key,),
        seq=edit.seq_of(key),
        at=edit.parts(key)[-1].at,
        facts=tuple(findings.facts),
        entities=tuple(findings.entities.values()),
        ties=tuple(findings.ties),
        links=tuple(findings.links.items()),
        titles=tuple(findings.titles),
        short_names=tuple(findings.short_names),
        remembered=source.is_remembered,
        session=source.session,
        size_bytes=sum(len(part.text.encode()) for part in edit.parts(key)) * source.is_remembered,
        wording=_wording_of(source) if source.is_remembered else "",
        is_covered=bool(findings.facts) and findings.is_covered,
        is_protected=source.metadata.get("protected") is True or source.declared_type in _PROTECTED_TYPES,
        is_the_users=(source.is_remembered or bool(source.session)) and source.role not in MACHINES,
        is_farewell=bool(source.session and tone.FAREWELL.search(source.text[-200:])),
        gap=_gap_in(source),
        waits_for_model=waits_for_model,
        fault=timer.follow(edit, key, source.metadata) or findings.fault,
        **labels.of(source, list(findings.facts.values())),
    )
    save_reading(edit, key, reading)
    facts = list(findings.facts.values())
    for fact in facts:
        reconcile.add(edit, fact)
        closing.close_with(edit, fact)
    if any(fact.by != BY_RULES for fact in facts):
        edit.save(replace(edit.overview, has_model_facts=True))

    for fact in facts if source.is_remembered else ():
        fading.watch(
            edit,
            vitals_id(fact.id),
            fact.type,
            fact.sources,
            derived=fact.id,
            is_important=fact.importance >= _IMPORTANT,
        )
    if source.declared_type in FACT_TYPES or source.is_remembered:
        is_important = traits.origin_of(source.metadata, 0).importance >= _IMPORTANT
        fading.watch(
            edit,
            vitals_id_of_memory(key),
            labels.type_of(source, facts),
            (key,),
            remembered=source.is_remembered,
            is_important=is_important,
        )
    else:
        fading.unwatch(edit, vitals_id_of_memory(key))


def save_reading(edit: Edit, key: str, new: Reading | None) -> None:
    """Keeps the overview's counts true."""
    old, overview = edit.load(Reading, reading_id(key)), edit.overview
    waiting, size_bytes = overview.waiting, overview.remembered_bytes
    if old:
        waiting, size_bytes = waiting - old.waits_for_model, size_bytes - old.size_bytes
    if new:
        waiting, size_bytes = waiting + new.waits_for_model, size_bytes + new.size_bytes
        edit.save(new)
    elif old:
        edit.drop(old)
    short_names.update(edit, key, old, new)
    overview = edit.overview
    if (waiting, size_bytes) != (overview.waiting, overview.remembered_bytes):
        edit.save(replace(overview, waiting=waiting, remembered_bytes=size_bytes))


def drop_fact(edit: Edit, id: str) -> None:
    if fact := edit.load(Fact, id):
        for dispute in standing.stored_disputes(edit, fact):
            if id in dispute.facts:
                edit.drop(dispute)
        fading.unwatch(edit, vitals_id(id))
        edit.drop(fact)
        reconcile.review(edit, fact.claims)  # Another memory may say what it did.


def drop_insight(edit: Edit, id: str) -> None:
    if insight := edit.load(Insight, id):
        fading.unwatch(edit, vitals_id(id))
        edit.drop(insight)


def _prefetch_for(edit: Edit, findings: list[Findings]) -> None:
    if edit.store.is_remote and findings:
        facts = [fact for each in findings for fact in each.facts.values()]
        ids, folders = short_names.needed_for(name for each in findings for name in each.entities.values())
        ids += [id for fact in facts for id in (fact.id, vitals_id(fact.id))]
        edit.prefetch(ids, folders=["gaps", *folders, *prefetching.folders_on(edit, facts)])


def _read(edit: Edit, key: str, found: tuple[Source, Findings] | None = None) -> None:
    source = found[0] if found else source_of(key, edit.parts(key))
    is_worth_a_model = (
        source.is_remembered
        and (source.role not in MACHINES or source.role == "assistant")
        and not source.is_small_talk
    )
    record(edit, source, found[1] if found else findings_in(source, edit.zone), is_worth_a_model)


def _read_again(edit: Edit, keys: Iterable[str]) -> None:
    for key in dict.fromkeys(keys):
        if edit.reading(key):
            _read(edit, key)


def _withdraw_uses(edit: Edit, key: str, keeps_own: bool) -> list[str]:
    """Of what was made from several memories. Returns the keys of those that have lost a fact by it."""
    orphaned = []
    for id in list(edit.targets(f"uses/{digest(key)}")):
        kind = id.partition("/")[0]
        if kind == "insight":
            drop_insight(edit, id)
        elif kind == "done" and (done := edit.load(closing.Done, id)):
            closing.reopen(edit, done)
        elif kind == "fact" and (fact := edit.load(Fact, id)):
            orphaned.append(fact.source)
            drop_fact(edit, id)
        elif not keeps_own and (
            decision := edit.load(Rule, id) if kind == "rule" else edit.load(Contradiction, id)
        ):
            edit.drop(decision)
    return orphaned


def _gap_in(source: Source) -> str | None:
    if source.declared_type == "question" and not cards.is_over(source.metadata):
        return "question"
    return "answer" if source.role == "assistant" and tone.IGNORANCE.search(source.text[:300]) else None


def _wording_of(source: Source) -> str:
    """With its day if that matters, since "I ran today" and "Took my pills" say something else tomorrow."""
    origin, text = source.parts[-1][0], source.text
    if len(text) > _MAX_FOLDED_CHARS or source.metadata.get("format") or "\n" in text.strip():
        return digest(origin.person, text.strip())  # Its layout may matter too.
    is_dated = tone.tells_of_an_occasion(text) or any(
        each.label for each in dates.mentioned_in(text, origin.at, False)
    )
    return digest(origin.person, str(origin.at.date()) * is_dated, *map(str, wording.gist_of(text)))
