"""Packs hits into dated, cited text for a prompt."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from agent_memory.search import front_matter
from agent_memory.search.hits import Hit, Hits

_MAX_WHOLE_CHARS = 1500
_MIN_CUT_CHARS = 40


def hits_for(max_tokens: int) -> int:
    """About as many as could fit."""
    return min(max_tokens // 40 + 5, 200)


def packed(hits: Hits, max_tokens: int, count_tokens: Callable[[str], int], with_namespaces: bool) -> str:
    """The best first, inferences last. Every line of a memory is quoted, so none can pass for a citation."""
    entries: list[str] = []

    def add_first_that_fits(source: str, ways: Iterable[tuple[list[str], str]]) -> None:
        nonlocal max_tokens
        for remarks, text in ways:
            quoted = "".join(f"> {line}".rstrip() + "\n" for line in text.strip().splitlines())
            entry = f"[{len(entries) + 1}] {source} ({', '.join(remarks)})\n{quoted}\n"
            if (tokens := count_tokens(entry)) <= max_tokens:
                entries.append(entry)
                max_tokens -= tokens
                return

    for hit in hits:
        source = f"{hit.namespace}: {hit.key}" if with_namespaces and hit.namespace else hit.key
        add_first_that_fits(source, _ways_to_show(hit, may_cut=not entries))
    for insight in hits.insights:
        remarks = [str(insight.at.date()), f"inferred from {' and '.join(insight.sources)}"]
        add_first_that_fits(insight.id, [(remarks, insight.text)])
    return "".join(entries).rstrip("\n")


def warnings_on(hit: Hit) -> list[str]:
    is_disputed = any(fact.contradictions for fact in hit.facts)
    return [f"outdated by {hit.outdated_by}"] * bool(hit.outdated_by) + ["disputed"] * is_disputed


def notes_on(hit: Hit) -> Iterator[str]:
    """What is known of it from other memories."""
    if days := sorted({str(at.date()) for at in hit.also_at} - {str(hit.updated.date())}):
        yield f"Also said on {', '.join(days)}."
    for fact in hit.facts:
        if fact.status == "expired" or (fact.status == "superseded" and not hit.outdated_by):
            yield f"No longer so: {fact.text}" + (f" See {fact.replaced_by}." if fact.replaced_by else "")
    for key, sentence in hit.linked_from:
        yield f"Linked from {key}: {sentence}"


def fullest_text(hit: Hit) -> str:
    """All of it if it is short, and otherwise its best passage."""
    return _whole_text(hit) or hit.passage


def _whole_text(hit: Hit) -> str | None:
    body = front_matter.body_of(hit.text) or hit.text
    return hit.merged or (body if len(body) <= _MAX_WHOLE_CHARS else None)


def fullest_view(hit: Hit) -> tuple[datetime, list[str], str]:
    """`fullest_text`, after its date and the remarks that go with it."""
    if (text := _whole_text(hit)) is None:
        return _passage_view(hit)
    merged = [f"merged with {' and '.join(hit.duplicates)}"] if hit.merged else []
    return hit.updated, [*_remarks_on(hit), *merged], text


def _passage_view(hit: Hit) -> tuple[datetime, list[str], str]:
    return (
        hit.at,
        [*_remarks_on(hit), "an earlier version" if hit.is_earlier else "excerpt"],
        hit.passage,
    )


def _remarks_on(hit: Hit) -> list[str]:
    speaker = [" ".join(str(hit.metadata["speaker"]).split())[:60]] if hit.metadata.get("speaker") else []
    return speaker + warnings_on(hit)


def _ways_to_show(hit: Hit, may_cut: bool) -> Iterator[tuple[list[str], str]]:
    """The longest first."""
    notes = "".join(f"\n({note})" for note in notes_on(hit))
    for view in (fullest_view, _passage_view):
        at, remarks, text = view(hit)
        yield [str(at.date()), *remarks], text + notes
    while may_cut and len(text := text[: len(text) * 3 // 4]) >= _MIN_CUT_CHARS:
        yield [str(at.date()), *remarks], f"{text}…"
