"""Finds facts and names in sentences, with no model."""

import re
from collections.abc import Iterator
from itertools import combinations

from agent_memory.cognition.extraction import dates, names, relations, tone, validity, wording
from agent_memory.cognition.extraction.findings import MAX_FACT_CHARS, UNSURE, Findings, Origin, fact_of
from agent_memory.cognition.extraction.noun_phrases import Cast
from agent_memory.cognition.extraction.phrases import Triple, triple_in
from agent_memory.cognition.fact import FactType
from agent_memory.cognition.graph.pointers import ALIAS, MENTIONED_WITH

_MARKUP = re.compile(r"!?\[\[(?:[^\[\]|]*/)?([^\[\]|#/]*)[^\[\]]*\]\]|\[([^\[\]]*)\]\([^()]*\)|\*\*|`")
_OPENER = re.compile(
    r"(?:(?:well|so|oh|and|but|also|btw|fyi|actually|anyway|now|then|yes|yeah|no|by the way|correction"
    r"|update|note|(?:hi|hey|hello|thanks)(?: \w+(?=,))?|(?:please )?remember(?: that)?)[,:!]? "
    r"|\w+, (?!and |\w+,|\w+ and ))+",
    re.IGNORECASE,
)
_VERB = "|".join(
    ["is", "was", "does not", "no longer", "hates?", *(verbs for verbs, _, _ in relations.BY_VERB)]
)
_CLAUSE_BREAK = re.compile(
    rf"; |,? (?:and|but) (?=(?:now |also )?(?:I|[Ww]e|he|she|my|{_VERB}) |[A-Z]\w+ (?:{_VERB}) )"
)
_APPOSITION = re.compile(rf"\b((?:[Mm]y|[A-Z]\w+'s) (?:{'|'.join(relations.BY_ROLE)})),? (?=[A-Z])")
_ALIAS = re.compile(r",? \(?(?:is )?(?:also known as|also called|aka|a\.k\.a\.|goes by) ")
_LIST_BREAK = re.compile(r",? and |, ")
_HASHTAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")
_TASK = re.compile(r"\[([ xX])\] ")
_PRONOUNS = ("we ", "he ", "she ", "my ", "now I ")
_MAX_NAMES_TIED = 4


class ProseReader:
    """Takes a memory's sentences in order. With `is_selective` a sentence needs a cue to be a fact."""

    def __init__(self, findings: Findings, origin: Origin, is_selective: bool, only_relations: bool) -> None:
        self._findings, self._origin = findings, origin
        self._is_selective, self._only_relations = is_selective, only_relations
        self._last_person: str | None = None

    def read(self, sentence: str) -> None:
        findings, task = self._findings, _TASK.match(sentence)
        if len(sentence) > MAX_FACT_CHARS:
            findings.is_covered = False
            return
        sentence = wording.expanded(_MARKUP.sub(r"\1\2", sentence[4:] if task else sentence)).strip()
        if tone.is_small_talk(sentence):
            return
        sentence = self._without_aliases(sentence)
        is_question = sentence.rstrip("\"')*_ ").endswith(("?", "\uff1f"))
        clauses = [] if is_question or task or tone.HEDGE.search(sentence) else list(self._clauses(sentence))
        related = [triple for _, triple in clauses if triple and triple.has_entity]
        self._note_names(sentence, related)
        if is_question:
            findings.is_covered = False
        elif any(triple for _, triple in clauses):
            for text, triple in clauses:
                self._add(text, triple)
        else:
            self._add(sentence, None, ("plan" if task[1] == " " else "event") if task else None)

    def _without_aliases(self, sentence: str) -> str:
        if (cue := _ALIAS.search(sentence)) and (alias := names.leading_name(sentence[cue.end() :])):
            before, after = sentence[: cue.start()], sentence[cue.end() + len(alias) :].lstrip("),")
            name = next((name for name in names.names_in(f"and {before}") if before.endswith(name)), None)
            if name:
                self._findings.add_entity(name)
                self._findings.add_tie(name, ALIAS, alias)
                return before + after if after.strip(" .") else sentence
        return sentence

    def _clauses(self, sentence: str) -> Iterator[tuple[str, Triple | None]]:
        """Each with a subject of its own, so that one can be superseded and another stay."""
        sentence = sentence.removesuffix(".").rstrip("! ")
        if (role := _APPOSITION.search(sentence)) and (name := names.leading_name(sentence[role.end() :])):
            yield self._clause(f"{role[1]} is {name}")
            sentence = sentence[: role.start()] + name + sentence[role.end() + len(name) :].removeprefix(",")
        subject = None
        for text in _CLAUSE_BREAK.split(sentence):
            is_bare = subject and text[:1].islower() and not text.startswith(_PRONOUNS)
            text, triple = self._clause(f"{subject} {text}" if is_bare else text)
            opening = text[opener.end() :] if (opener := _OPENER.match(text)) else text
            subject = names.leading_name(opening) or (
                opening[:2].strip() if opening.startswith("I ") else None
            )
            yield from self._listed(text, triple)

    def _listed(self, text: str, triple: Triple | None) -> list[tuple[str, Triple | None]]:
        """A list, as in "likes tea and jazz", gives a fact for each item."""
        if triple and triple.rest.startswith((",", "and ")):
            start = max(text.rfind(f" {end}") for end in (triple.subject, triple.object)) + 1
            if triple.relation.arity == "many" or text.startswith(triple.subject, start):
                items = _LIST_BREAK.split(text[start:].removesuffix("."))
                each = [self._clause(text[:start] + item) for item in items]
                if all(found and not found.rest for _, found in each):
                    return each
        return [(text, triple)]

    def _clause(self, text: str) -> tuple[str, Triple | None]:
        opener = _OPENER.match(text)
        plain = _HASHTAG.sub("", text[opener.end() :] if opener else text).strip()
        mentions = dates.mentioned_in(plain, self._origin.at, validity.looks_ahead(plain))
        cast = Cast(self._origin.person, self._last_person)
        triple = triple_in(dates.without(plain, mentions).strip(", "), cast)
        if mentions and not triple:  # The time may be the value, as in "The launch date is 3 March".
            triple = triple_in(plain[: mentions[-1].span[0]] + mentions[-1].start.isoformat(), cast)
        if triple and triple.relation.ends.startswith("person") and triple.subject != cast.speaker:
            self._last_person = triple.subject
        return (text[0].upper() + text[1:] if text.startswith(_PRONOUNS) else text) + ".", triple

    def _note_names(self, sentence: str, related: list[Triple]) -> None:
        ends = [end for triple in related for end in (triple.subject, triple.object)]
        others = [
            name
            for name in dict.fromkeys(names.names_in(sentence))
            if not any(name in end or end in name for end in ends)
        ]
        if first := names.possible_subject(sentence):
            self._findings.add_entity(first, UNSURE)
        for name in others:
            self._findings.add_entity(name)
        if others and len(together := [*dict.fromkeys(ends[:1]), *others]) <= _MAX_NAMES_TIED:
            for first, second in combinations(together, 2):
                self._findings.add_tie(first, MENTIONED_WITH, second)

    def _add(self, text: str, triple: Triple | None, kind: FactType | None = None) -> None:
        if self._only_relations and not triple:
            self._findings.is_covered = False
            return
        is_plan = kind == "plan" or (not kind and bool(tone.PLAN.search(text)))
        text, times = validity.timed(text, self._origin, is_plan, triple)
        kind = kind or (
            "plan" if is_plan or "deadline" in times else triple.relation.type if triple else None
        )
        kind = kind or tone.type_of(text) or ("event" if "true_at" in times else None)
        is_own = kind and (triple or tone.FIRST_PERSON.search(text) or "deadline" in times)
        if self._is_selective and not is_own:
            self._findings.is_covered = False
            return
        kind = kind or "context"
        fact = fact_of(
            self._origin,
            text,
            triple,
            type=kind,
            importance=tone.importance_of(text, kind),
            confidence=0.5 if tone.HEDGE.search(text) else 0.9 if triple else 0.8,
            sentiment=tone.sentiment_of(text),
            tags=tuple(dict.fromkeys(_HASHTAG.findall(text))),
            **times,
        )
        self._findings.add_fact(fact, triple)
        if tone.FIRST_PERSON.search(text):
            self._findings.add_entity(self._origin.person, "person")
