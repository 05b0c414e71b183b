"""Packs hits into dated, cited text for a prompt."""

from collections.abc import Callable, Iterator, Sequence

from agent_memory.search import front_matter
from agent_memory.search.hits import Hit

_MAX_WHOLE_CHARS = 1500
_MIN_CUT_CHARS = 40


def hits_for(max_tokens: int) -> int:
    """About as many as could fit."""
    return min(max_tokens // 40 + 5, 200)


def packed(
    hits: Sequence[Hit], max_tokens: int, count_tokens: Callable[[str], int], with_namespaces: bool
) -> str:
    """The best first. Every line of a memory is quoted, so none can pass for a citation."""
    entries: list[str] = []
    for hit in hits:
        source = f"{hit.namespace}: {hit.key}" if with_namespaces and hit.namespace else hit.key
        for remarks, text in _ways_to_show(hit, may_cut=not entries):
            quoted = "".join(f"> {line}".rstrip() + "\n" for line in text.strip().splitlines())
            entry = f"[{len(entries) + 1}] {source} ({', '.join(remarks)})\n{quoted}\n"
            if (tokens := count_tokens(entry)) <= max_tokens:
                entries.append(entry)
                max_tokens -= tokens
                break
    return "".join(entries).rstrip("\n")


def _ways_to_show(hit: Hit, may_cut: bool) -> Iterator[tuple[list[str], str]]:
    """The longest first."""
    remarks = [" ".join(str(hit.metadata["speaker"]).split())[:60]] if hit.metadata.get("speaker") else []
    remarks += [f"outdated by {hit.outdated_by}"] if hit.outdated_by else []
    is_current = hit.passage in hit.text
    body = hit.text[front_matter.read(hit.text)[1] :].strip() or hit.text
    if len(body) <= _MAX_WHOLE_CHARS:
        yield [str(hit.updated.date()), *remarks], body
    remarks = [str(hit.at.date()), *remarks, *(["excerpt"] if is_current else ["an earlier version"])]
    passage = hit.passage
    yield remarks, passage
    while may_cut and len(passage := passage[: len(passage) * 3 // 4]) >= _MIN_CUT_CHARS:
        yield remarks, f"{passage}…"
