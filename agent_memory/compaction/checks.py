"""Holds a model's proposal against its sources. When in doubt it rejects: that only costs a local merge."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from agent_memory.compaction.evolution import Evolution, Superseded
from agent_memory.compaction.statements import Statement, code_of, open_fence, statements_of
from agent_memory.compaction.wording import NEGATION, specifics_of, stem, terms_of, tokens_of
from agent_memory.models.chat import Reply

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3].title()}(?:{name[3:]})?" for name in _MONTHS)
_DATE = re.compile(
    r"\b(?P<iso>\d{4}-\d\d(?:-\d\d)?)\b"
    rf"|\b(?:(?P<day>\d\d?)(?:st|nd|rd|th)? )?(?P<month>{_MONTH})\b"
    r"(?: (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? (?P<year>\d{4})\b)?"
    r"|\b(?P<year_alone>\d{4})\b"
)
_REFUSAL = re.compile(
    r"\W*(?:(?:I am |I.m )?sorry\b|I apologi[sz]e|as an AI\b"
    r"|I(?: can.?t| cannot| won.t| am unable|.m unable)\b)",
    re.IGNORECASE,
)
_CLAUSE_BREAK = re.compile(
    r"[;()\u2014]|\b(?:but|whereas)\b|(?=\b(?:now|currently|previously|formerly|before (?:that|\w+ing)|then"
    r"|instead of|rather than|having|after|replacing)\b)",
    re.IGNORECASE,
)
_CHANGE = re.compile(r"\b((?:switch|mov|chang|transition|migrat|went)\w* from .{1,200}?) to\b", re.IGNORECASE)
_PAST = re.compile(
    r"\b(?:previous(?:ly)?|former(?:ly)?|earlier|until|used to|no longer|originally|initially|superseded"
    r"|in the past|before that)\b",
    re.IGNORECASE,
)
_MAYBE_PAST = re.compile(
    r"\b(?:was|were|had|(?<!is )(?<!are )\w{2,}ed(?! to\b)|from|before|after|once|then|instead of|rather than"
    r"|replacing|history)\b",
    re.IGNORECASE,
)
_PRESENT = re.compile(r"\b(?:now|currently|still)\b", re.IGNORECASE)
_LOOP_WORDS = 4


class Fault(NamedTuple):
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


class _Clause(NamedTuple):
    text: str
    terms: set[str]
    is_past: bool
    may_be_past: bool


class Checker:
    def __init__(self, key: str, evolution: Evolution) -> None:
        self._evolution = evolution
        old = [entry.statement for entry in evolution.superseded if entry.statement.kind != "field"]
        self._sources = "\n".join([evolution.document.body, *(statement.text for statement in old)])
        self._source_words = set(self._sources.split())
        self._source_wording = {statement.text for statement in evolution.current}
        self._current_terms = terms_of(evolution.text) | terms_of(key.replace("/", " "))
        self._old_terms = set[str]().union(*(terms_of(statement.text) for statement in old))
        self._known_terms = self._current_terms | self._old_terms | terms_of(key)
        self._known_dates = {(day.year, day.month, day.day) for day in evolution.dates}
        self._known_dates |= {_date_of(found) for found in _DATE.finditer(self._sources)}
        # Room for the sources, a date on each old statement, and some connecting words.
        self.max_chars = round(1.25 * len(self._sources)) + 40 * len(old) + 200

    def fault_in(self, reply: Reply) -> Fault | None:
        return next(self._form_faults(reply), None) or next(self._content_faults(reply.text), None)

    def left_out_of(self, proposal: str) -> list[Superseded]:
        """The earlier statements that `proposal` says nothing about, and the earlier front matter."""
        mentioned = terms_of(proposal)

        def is_left_out(statement: Statement) -> bool:
            specifics = set(map(stem, specifics_of(statement.text))) - self._current_terms
            distinctive = specifics or terms_of(statement.text) - self._current_terms
            return statement.kind == "field" or 2 * len(distinctive & mentioned) < len(distinctive)

        return [entry for entry in self._evolution.superseded if is_left_out(entry.statement)]

    def _form_faults(self, reply: Reply) -> Iterator[Fault]:
        text = reply.text
        if reply.finish == "refused" or (_REFUSAL.match(text) and text[:20] not in self._sources):
            yield Fault("refused", "it declines the task")
        if not any(map(str.isalnum, text)):
            yield Fault("empty", "it holds no text")
        if _most_repeats(text[: 2 * self.max_chars]) > 2 + max(
            _most_repeats(self._sources), len(self._evolution.superseded)
        ):
            yield Fault("looping", "it repeats itself")
        if reply.finish == "truncated" or (open_fence(text) and not open_fence(self._evolution.text)):
            yield Fault("truncated", "it stops before its end")
        if len(text) > self.max_chars:
            yield Fault("oversized", f"it is longer than {self.max_chars} characters")
        if any(
            not char.isprintable() and not char.isspace() and char not in self._sources for char in set(text)
        ):
            yield Fault("garbled", "it holds characters that are not text")
        if text.startswith(("{", '["')) and text[0] not in self._sources:
            yield Fault("garbled", "it is JSON, not Markdown")

    def _content_faults(self, proposal: str) -> Iterator[Fault]:
        said = list(statements_of(proposal))
        for statement in said:
            if invention := self._invention_in(statement):
                yield Fault("invented", f"the sources do not say {invention!r:.120}")
        sentences = list(self._clauses_of(said))
        clauses = [clause for sentence in sentences for clause in sentence]
        # "Alex once used Go but now uses Rust" names Alex only in the past, so old words count anywhere.
        standing = {
            term
            for clause in clauses
            for term in clause.terms
            if not clause.is_past or term in self._old_terms
        }
        repeated = {sentence[0].text for sentence in sentences if not sentence[0].is_past}
        for statement in self._evolution.current:
            if statement.text not in repeated and not self._is_kept(statement.text, sentences, standing):
                yield Fault("lost", f"it no longer says {statement.text!r:.120}")
        if code_of(self._evolution.document.body) not in code_of(proposal):
            yield Fault("lost", "it changes the current text's fenced code")
        for clause in clauses:
            if not clause.may_be_past and clause.terms & self._old_terms - self._current_terms:
                yield Fault("outdated", f"it gives {clause.text.strip()!r:.120} as current")
            # One word can be a fact ("allergic to wheat"), so what is given as true may add none.
            if not clause.is_past and terms_of(self._without_added_dates(clause.text)) - self._known_terms:
                yield Fault("invented", f"the sources do not say {clause.text.strip()!r:.120}")

    def _invention_in(self, statement: Statement) -> str | None:
        for found in _DATE.finditer(statement.text):
            wanted = _date_of(found)
            if found[0] not in self._sources and not any(
                all(part in (0, known_part) for part, known_part in zip(wanted, known, strict=True))
                for known in self._known_dates
            ):
                return found[0]
        text = self._without_added_dates(statement.text)
        for token in specifics_of(text):
            if stem(token) not in self._known_terms and token not in self._source_words:
                return token
        terms = terms_of(text)
        unsupported = terms - self._known_terms
        return statement.text if len(unsupported) >= max(2, len(terms) / 2) else None

    def _without_added_dates(self, text: str) -> str:
        return _DATE.sub(lambda found: found[0] if found[0] in self._sources else " ", text)

    def _clauses_of(self, statements: list[Statement]) -> Iterator[list[_Clause]]:
        """Each statement's clauses. Those under a heading or lead-in such as "Earlier:" are past."""
        lead_in, section = "", ""
        for statement in statements:
            text = statement.text
            if statement.section != section:
                lead_in = section = statement.section
            is_lead_in = statement.kind == "prose" and text.rstrip("*_").endswith(":")
            if is_lead_in:
                lead_in = text
            under_past = bool(_PAST.search(lead_in)) and lead_in not in self._source_wording
            if text in self._source_wording:
                yield [_Clause(text, terms_of(text), under_past, True)]
                continue
            clauses: list[_Clause] = []
            after_past = under_past
            for piece in _CLAUSE_BREAK.split(_CHANGE.sub(r"\1; now", text)):
                is_present = bool(_PRESENT.search(piece))
                is_past = not is_present and (under_past or bool(_PAST.search(piece)))
                after_past = not is_present and (after_past or is_past or bool(_MAYBE_PAST.search(piece)))
                terms = terms_of(piece)
                if is_past and clauses and not terms_of(_DATE.sub("", piece)) and _DATE.search(piece):
                    clauses[-1] = clauses[-1]._replace(is_past=True, may_be_past=True)  # "Go (until May)"
                clauses.append(_Clause(piece, terms, is_past, after_past))
            yield clauses

    def _is_kept(self, statement: str, sentences: list[list[_Clause]], standing: set[str]) -> bool:
        terms = terms_of(statement)
        if not terms:  # Nothing to recognise a rewording by.
            return any(statement.rstrip(".") in clause.text for sentence in sentences for clause in sentence)
        if _PAST.search(statement):  # It speaks of the past itself.
            standing = {term for sentence in sentences for clause in sentence for term in clause.terms}
        if not terms <= standing:
            return False

        # Its words must stand together, be affirmed or denied as they were, and not trade places.
        news = terms - self._old_terms or terms
        is_denial = bool(NEGATION.search(statement))
        for sentence in sentences:
            telling = [clause for clause in sentence if clause.terms & news]
            if not _PAST.search(statement):
                telling = [clause for clause in telling if not clause.is_past]
            told = {term for clause in telling for term in clause.terms & news}
            if (
                len(told) > len(news) / 2
                and is_denial == any(NEGATION.search(clause.text) for clause in telling)
                and _keeps_order(statement, " ".join(clause.text for clause in sentence))
            ):
                return True
        return False


def _keeps_order(statement: str, rewording: str) -> bool:
    """Whether the names and numbers that both hold come in the same order."""
    words = [stem(token) for token in tokens_of(rewording)]
    shared, rest = set(words), iter(words)
    return all(word in rest for word in map(stem, specifics_of(statement)) if word in shared)


def _date_of(found: re.Match[str]) -> tuple[int, int, int]:
    """Year, month and day, with 0 for a part that is not given."""
    if found["iso"]:
        year, month, day, *_ = *map(int, found["iso"].split("-")), 0
        return year, month, day
    month = next(
        (n for n, name in enumerate(_MONTHS, 1) if name.startswith((found["month"] or "-").lower())), 0
    )
    return int(found["year"] or found["year_alone"] or 0), month, int(found["day"] or found["day_after"] or 0)


def _most_repeats(text: str) -> int:
    words = tokens_of(text.lower())
    runs = Counter(zip(*(words[start:] for start in range(_LOOP_WORDS)), strict=False))
    return max(runs.values(), default=0)
