"""Separates what a summary gives as true now from what it gives as past. Most cues are English."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_memory.compaction.dates import DATE
from agent_memory.compaction.evolution import Evolution
from agent_memory.compaction.statements import fenced_lines, statements_of
from agent_memory.compaction.vocabulary import Vocabulary
from agent_memory.compaction.wording import CHANGE, terms_of

_PAST = re.compile(
    r"\b(?:previous(?:ly)?|former(?:ly)?|earlier|(?:up )?until|(?<!is )(?<!are )(?<!be )used to|originally"
    r"|initially|superseded|in the past|before that|at first|^history(?=:)|(?:up|down) from"
    r"|früher|zuvor|vorher|auparavant|anteriormente|(?:bis|jusqu.en|hasta) (?=(?:\w+ ){0,2}\d{4}))\b",
    re.IGNORECASE,
)
_MAYBE_PAST = re.compile(
    r"\b(?:was|were|had|from|before|after|once|then|instead of|rather than|replac\w+|no longer|not|past|prior"
    r"|old|ex|having|back in|left|gave up|dropped|stopped|used|bis|war|avant|jusqu|était|antes|prima|era)\b"
    r"|\u2192|->",
    re.IGNORECASE,
)
_HINT_OF_PAST = re.compile(
    r"\b(?:\w{2,}ed|did|went|ran|began|took|gave|led|held|came|made|got|kept|paid|\w+cessors?|older|original|initial"
    r"|history|last|over|gone|given|taken|ago|following|in place of|since|\w+ait|einst)\b",
    re.IGNORECASE,
)
_PRESENT = re.compile(r"\b(?:now|currently|today)\b", re.IGNORECASE)
_PAST_WORD = (
    r"\W*(?:history|past|before|changes|timeline|old|prior|previous\w*|former\w*|earlier|superseded)\b"
)
_PAST_TITLE = re.compile(rf"{_PAST_WORD}[\w ]{{0,20}}\W*", re.IGNORECASE)
_PAST_LABEL = re.compile(rf"(?!\W*(?:changes|timeline)){_PAST_WORD}[\w ()-]{{0,20}}\**:", re.IGNORECASE)
_WAS = re.compile(r"\b(?:was|were|had|before)\b", re.IGNORECASE)
_UNTIL = re.compile(rf"\b[Uu]ntil ({DATE.pattern}|\d\d?:\d\d)")
_REPLACED = re.compile(r" (?:has |have )?replaced (.{1,120}?)(?= as | for | with |[,;]|\.?$)")
_ASIDE = re.compile(r" ?\(([^()]*)\)")
_FROM_DATE = re.compile(rf" from ({DATE.pattern})")
_CHANGE = re.compile(r" from (.{1,120}?)(?= to )", re.IGNORECASE)
_BREAK = re.compile(
    r"(?=[;\u2014]|,(?! ?\d{3,4}\b)| (?:but|and|whereas|while|now|previously|formerly|then|instead of"
    r"|rather than|having|after|replacing|up from|down from|(?<!after )(?<!having )\w+(?:ed|ing) from"
    r"|(?<!up )(?<!down )(?<!ed )(?<!ing )from|who|which)\b)",
    re.IGNORECASE,
)


class Sentence(NamedTuple):
    present: str
    past: list[str]
    whole: str


class Tenses:
    """A word that only earlier versions have, or only the current one, settles what the cues leave open."""

    def __init__(self, stage: Evolution, replaced: set[str]) -> None:
        """`replaced` are terms of the current text that an append has corrected."""
        current = Vocabulary(stage.text).terms
        earlier = Vocabulary("\n".join(entry.statement.text for entry in stage.superseded)).terms
        self._stage = stage
        self._old_terms, self._new_terms = earlier - current | replaced, current - earlier - replaced
        self._own_cues = {cue.lower() for cue in _PAST.findall(stage.text)}
        self._wording = {statement.text for statement in stage.current}
        self._wording |= {entry.statement.text for entry in stage.superseded}

    def sentences_of(self, text: str) -> Iterator[Sentence]:
        for part, is_past in _parts(text, self._stage):
            for statement in statements_of(part):
                if is_past:
                    yield Sentence("", [statement.text], statement.text)
                elif statement.text in self._wording:
                    yield Sentence(statement.text, [], statement.text)
                else:
                    yield self._split(statement.text)

    def _split(self, whole: str) -> Sentence:
        if (
            _PAST_LABEL.match(whole)
            and not _PRESENT.search(whole)
            and whole.partition(":")[0] not in self._stage.text
        ):
            return Sentence("", [whole], whole)
        past: list[str] = []

        def without_aside(found: re.Match[str]) -> str:
            if not (self._is_past(found[1]) and terms_of(self._undated(found[1]))):
                return found[0]
            past.append(found[1])
            return ""

        def without_origin(found: re.Match[str]) -> str:
            if not self._is_old(found[1]) or found[0] + " to" in self._stage.text:
                return found[0]
            past.append(found[1])
            return " is now" if found.re is _REPLACED else ""

        text = _FROM_DATE.sub(self._as_start, _ASIDE.sub(without_aside, whole))
        text = _REPLACED.sub(without_origin, _CHANGE.sub(without_origin, text))
        present, in_past, is_introduced = "", False, False
        for clause in _BREAK.split(text):
            if _PRESENT.search(clause) or clause.startswith((";", " but ")):
                in_past = is_introduced = False
            if in_past and (is_introduced or not terms_of(clause) & self._new_terms):
                past[-1] += clause
            elif in_past := self._is_past(clause):
                past.append(clause)
                is_introduced = not terms_of(DATE.sub("", _PAST.sub("", clause)))  # As by "Until May,".
            else:
                present += clause
        return Sentence(present.lstrip(",; "), past, whole)

    def _as_start(self, found: re.Match[str]) -> str:
        """A date that is not in the texts is when something began, not a value that it changed from."""
        return found[0] if found[1] in self._stage.sources else f" since {found[1]}"

    def _is_past(self, clause: str) -> bool:
        if _PRESENT.search(clause):
            return False
        if {
            cue.lower() for cue in _PAST.findall(_without_deadlines(clause, self._stage.text))
        } - self._own_cues:
            return True
        is_dated = any(found[0] not in self._stage.text for found in DATE.finditer(clause))
        if is_dated and not terms_of(DATE.sub("", clause)):
            return not re.search(r"\b(?:since|as of|from)\b", clause, re.IGNORECASE)
        terms = terms_of(clause)
        if is_dated and _WAS.search(clause) and len(terms & self._old_terms) >= len(terms & self._new_terms):
            return True
        return self._is_old(clause) and bool(is_dated or _PAST.search(clause) or _MAYBE_PAST.search(clause))

    def _undated(self, text: str) -> str:
        return DATE.sub(lambda found: found[0] if found[0] in self._stage.sources else "", text)

    def _is_old(self, text: str) -> bool:
        terms = terms_of(text)
        return len(terms & self._old_terms) > len(terms & self._new_terms)


def may_tell_of_the_past(text: str) -> bool:
    """Errs towards yes: it only decides whether the judge is asked."""
    return any(cue.search(text) for cue in (_PAST, _MAYBE_PAST, _HINT_OF_PAST, CHANGE))


def _without_deadlines(clause: str, current: str) -> str:
    """In "leased until 2028", with 2028 in the current text, nothing is past."""
    return _UNTIL.sub(lambda found: "" if found[1] in current else found[0], clause)


def with_past_quoted(text: str, stage: Evolution) -> str:
    """Quotes a section on the past, or what is appended later would fall under its title."""
    quoted = (
        re.sub(r"(?m)^", "> ", part.strip()) + "\n\n" if is_past else part
        for part, is_past in _parts(text, stage)
    )
    return "".join(quoted)


def _parts(text: str, stage: Evolution) -> Iterator[tuple[str, bool]]:
    """Stretches of lines, and whether each is under a title such as "Earlier:". A heading ends one."""
    part, is_past, own_lines = "", False, set(stage.text.splitlines())
    for whole, (line, fence, _) in zip(text.splitlines(keepends=True), fenced_lines(text), strict=True):
        is_title = (
            not fence
            and line not in own_lines
            and bool(_PAST_TITLE.fullmatch(line))
            and not line.endswith(".")
        )
        is_title = is_title and not line.rstrip("*_: ").count(":") and not line.lstrip().startswith("- ")
        if is_title or (is_past and not fence and line.startswith("#")):
            yield part, is_past
            part, is_past = "", is_title
        part += whole
    yield part, is_past
