"""The dated record of what a key no longer says. The older a statement, the less of it is told."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise, takewhile

from agent_memory.compaction.evolution import Period, Superseded
from agent_memory.compaction.statements import Statement, statements_of
from agent_memory.compaction.wording import NEGATION

_WORD = re.compile(r"(?:`[^`]{1,200}`|\S)+")
_TOKEN = re.compile(r"`[^`]{1,200}`|https?://[^\s<>()\[\]\"'`]*[\w/]|\w+(?:[-./:@'\u2019,&]\w+)*[+#%]*")
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:[-'\u2019][^\W\d_]+)*")
_BACKTICKS = re.compile("`+")
_MAX_PERIODS = 4
_MAX_LINE_CHARS = 1000
_MAX_SECTION_CHARS = 60
_KEPT_WHOLE_WORDS = 12
_SUBJECT_WORDS = 3
_MIN_ELIDED_WORDS = 3
_MAX_VALUE_WORDS = 8


def record_lines(text: str, superseded: Sequence[Superseded], full_chars: int) -> Iterator[str]:
    """What `text` lacks, newest first. Every line carries its dates, so that it reads as past even alone."""
    if not superseded:
        return
    told = _Told(text)
    labels = {entry.statement.section for entry in superseded}
    entries = [e for e in superseded if e.statement.kind != "heading" or e.statement.text not in labels]
    in_full = 0
    for (periods, section), group in groupby(entries, lambda entry: (entry.periods, entry.statement.section)):
        if full_chars <= 0:
            break
        start, texts = f"> - {_when(periods)}{_where(section)}:", []
        full_chars -= len(start)
        for entry in group:
            shortened = told.edits_of(entry.statement.text)
            texts.append(_as_code(shortened) if entry.statement.kind == "code" else shortened)
            in_full += 1
            if (full_chars := full_chars - len(shortened)) <= 0:
                break
        yield from _lines(start, texts)

    labels_lost = [e for e in superseded if e.statement.kind == "heading" and e.statement.text in labels]
    older = sorted(entries[in_full:] + labels_lost, key=lambda entry: entry.periods[-1][1], reverse=True)
    for until, group in groupby(older if entries[in_full:] else (), lambda entry: entry.periods[-1][1]):
        yield from _lines(
            f"> - Until {until}, in brief:", (part for e in group for part in told.gist_of(e.statement))
        )


def _lines(start: str, texts: Iterable[str]) -> Iterator[str]:
    line = start
    for text in texts:
        if len(line) > _MAX_LINE_CHARS:
            yield line
            line = start
        line += (" " if line.endswith((".", ":", "!", "?")) else "; ") + text
    if line != start:
        yield line


def _when(periods: Sequence[Period]) -> str:
    (since, until), *before = reversed(periods[-_MAX_PERIODS:])
    remarks = [f"from {since}"] if since != until else []
    remarks += [f"also {start} to {end}" for start, end in before]
    if len(periods) > _MAX_PERIODS:
        remarks.append(f"first on {periods[0][0]}")
    return f"Until {until} ({', '.join(remarks)})" if remarks else f"Until {until}"


def _where(section: str) -> str:
    if len(section) > _MAX_SECTION_CHARS:
        section = section[:_MAX_SECTION_CHARS] + "…"
    return f", in {section.rstrip(':')}" if section else ""


def _as_code(text: str) -> str:
    longest = max(map(len, _BACKTICKS.findall(text)), default=0)
    return f"{'`' * (longest + 1)} {text} {'`' * (longest + 1)}" if longest else f"`{text}`"


class _Told:
    """The wording that the summary holds so far."""

    def __init__(self, text: str) -> None:
        self._runs: set[tuple[str, ...]] = set()
        self._tokens: set[str | tuple[str, str]] = set()
        """Also each pair of neighbours."""
        for statement in statements_of(text):
            self.edits_of(statement.text)

    def edits_of(self, text: str) -> str:
        """Cuts a long statement that was only edited down to its subject and the edits, in context."""
        self._note(_TOKEN.findall(text))
        words = _WORD.findall(text)
        padded = ["", *words, ""]
        runs = list(zip(padded, padded[1:], padded[2:], strict=False))
        new = [middle for middle, run in enumerate(runs) if run not in self._runs]
        self._runs.update(runs)
        if len(words) <= _KEPT_WHOLE_WORDS or not new:
            return text
        kept = {*range(_SUBJECT_WORDS), *(middle + step for middle in new for step in (-1, 0, 1))}
        pieces: list[str] = []
        for is_kept, indexes in groupby(range(len(words)), kept.__contains__):
            stretch = [words[index] for index in indexes]
            pieces += stretch if is_kept or len(stretch) < _MIN_ELIDED_WORDS else ["…"]
        return " ".join(pieces)

    def gist_of(self, statement: Statement) -> Iterator[str]:
        """The value in which a short statement differs, or else its names, numbers, URLs and code."""
        text = statement.text.replace("`", " ") if statement.kind == "code" else statement.text
        tokens = _TOKEN.findall(text)
        if statement.kind != "code" and (value := self._value_in(text, tokens)):
            self._note(tokens)
            yield value
            return
        for is_specific, group in groupby(enumerate(tokens), lambda found: self._is_specific(*found)):
            run = [token for _, token in group]
            if is_specific and not self._tokens.issuperset(run):
                self._note(run)
                yield " ".join(run)

    def _is_specific(self, position: int, token: str) -> bool:
        """A sentence's first word may be a name, unless it has been seen in lower case."""
        if position == 0 and token.istitle() and token.lower() in self._tokens:
            return False
        return token != token.lower() or not _PLAIN_WORD.fullmatch(token)

    def _value_in(self, text: str, tokens: list[str]) -> str | None:
        """What follows a known label or opening, as in "City: Oslo" and "Alex drinks green tea"."""
        label, colon, value = text.rpartition(": ")
        if not colon:
            known = sum(1 for _ in takewhile(self._tokens.__contains__, [*tokens[:1], *pairwise(tokens)]))
            starts = [found.start() for found in _TOKEN.finditer(text)]
            while 0 < known < len(tokens) and tokens[known - 1].istitle() and tokens[known].istitle():
                known -= 1  # A name stays whole.
            label, value = (text[: starts[known]], text[starts[known] :]) if known < len(tokens) else ("", "")
        is_known = label and not NEGATION.search(label) and self._tokens.issuperset(_TOKEN.findall(label))
        return value.rstrip(".") if is_known and len(value.split()) <= _MAX_VALUE_WORDS else None

    def _note(self, tokens: list[str]) -> None:
        self._tokens.update(tokens, pairwise(tokens))
