"""`memory.rules`, and what a rule does when it fires."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from agent_memory.cognition import contradictions, rule
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.rule import ACTIONS, CONDITIONS, Rule, rule_id
from agent_memory.cognition.shelf import Shelf
from agent_memory.errors import InvalidInputError
from agent_memory.search.hits import Hit
from agent_memory.store.keys import check_key, check_text

_MAX_DESCRIPTION_BYTES = 4000


class Rules(Feature):
    def add(
        self,
        name: str,
        when: Mapping[str, Any],
        then: Mapping[str, Any],
        *,
        description: str = "",
        source: str | None = None,
    ) -> Rule:
        """Replaces any of that name. Its `source` memory does not decay, and deleting that removes it."""
        check_key(name, "name")
        check_text(description, "description", _MAX_DESCRIPTION_BYTES)
        conditions, actions = rule.checked(when, CONDITIONS, "when"), rule.checked(then, ACTIONS, "then")
        if source is not None:
            check_key(source, "source")
            self._shelf()
        space = self._space_for(name) if source is None else self._scope.destination([source])
        with self._mind.editing(space) as edit:
            if source is not None and not edit.parts(source):
                raise InvalidInputError(f"there is no key {source!r} to be the rule's source")
            sources = () if source is None else (source,)
            edit.save(
                new := Rule(
                    id=rule_id(name),
                    name=name,
                    text=description,
                    when=conditions,
                    then=actions,
                    sources=sources,
                )
            )
            edit.save(replace(edit.overview, has_rules=True))
        return new

    def list(self) -> list[Rule]:
        self._mind.write_tally()
        return _all(self._shelf_as_it_is())

    def enable(self, name: str, enabled: bool = True) -> bool:
        """False if there is no such rule."""
        check_key(name, "name")
        with self._editing(Rule, rule_id(name)) as edit:
            if found := edit.load(Rule, rule_id(name)):
                edit.save(replace(found, enabled=bool(enabled)))
        return found is not None

    def remove(self, name: str) -> bool:
        """False if there is no such rule."""
        check_key(name, "name")
        with self._editing(Rule, rule_id(name)) as edit:
            if found := edit.load(Rule, rule_id(name)):
                edit.drop(found)
        return found is not None

    def _space_for(self, name: str) -> str:
        """An agent's rule that is narrower than its default stays so, unless it names a visibility."""
        scope, shelf = self._scope, self._shelf_as_it_is()
        usual = scope.destination()
        if scope.agent is None or scope.visibility or not shelf.load(Rule, rule_id(name)):
            return usual
        return min(usual, shelf.space_holding(Rule, rule_id(name)), key=scope.spaces().index)


def fired_by(shelf: Shelf, query: str, session: str | None, hits: Sequence[Hit] | None) -> list[Rule]:
    """Before a search `hits` is None, and the rules that look at them do not fire."""

    def holds(condition: str, value: Any) -> bool:
        match condition:
            case "query_contains":
                return any(_has_words(query, keyword) for keyword in value)
            case "session_matches":
                return bool(session == value)
            case "contradiction_for_entity":
                return bool(contradictions.listed(shelf, "open", value))
            case "retrieved_tag_present":
                return any(value in _tags_of(hit) for hit in hits or ())
        return True

    rules = _all(shelf) if shelf.overview.has_rules else []
    return [
        each for each in rules if each.enabled and all(holds(*condition) for condition in each.when.items())
    ]


def actions(rules: Sequence[Rule], name: str) -> list[Any]:
    return [each.then[name] for each in rules if name in each.then]


def applied(rules: Sequence[Rule], hits: list[Hit]) -> list[Hit]:
    """With the boosts and the filters."""
    for tags in actions(rules, "filter_by_tags"):
        hits = [hit for hit in hits if not _tags_of(hit).isdisjoint(tags)]
    for boosts in actions(rules, "boost_keywords"):
        gains = (
            sum(gain for words, gain in boosts.items() if _has_words(hit.passage, words)) for hit in hits
        )
        hits = [hit.plus("rule", gain) if gain else hit for hit, gain in zip(hits, gains, strict=True)]
    return hits


def _all(shelf: Shelf) -> list[Rule]:
    return sorted(
        (each for each in shelf.all(Rule, "rule") if all(map(shelf.parts, each.sources))),
        key=lambda each: each.name,
    )


def _tags_of(hit: Hit) -> set[str]:
    own = hit.metadata.get("tags")
    return {
        *map(str, own if isinstance(own, list) else ()),
        *(tag for fact in hit.facts for tag in fact.tags),
    }


def _has_words(text: str, words: str) -> bool:
    """As whole words, so that "tea" is not found in "team". Scripts without spaces match anywhere."""
    edge = r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]"
    return bool(re.search(rf"(?<!{edge}){re.escape(words.strip())}(?!{edge})", text, re.IGNORECASE))
