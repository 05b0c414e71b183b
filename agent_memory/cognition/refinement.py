"""How facts, the graph and decay change one namespace's hits."""

from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from agent_memory.cognition import dreams, prefetching, standing
from agent_memory.cognition.fact import BY_RULES, Fact
from agent_memory.cognition.graph import chains, links
from agent_memory.cognition.insight import Insight
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.shelf import Shelf
from agent_memory.cognition.vitals import Vitals, vitals_id_of_memory
from agent_memory.compaction.wording import terms_of
from agent_memory.search import retrieval
from agent_memory.search.finishing import LEAD
from agent_memory.search.hits import Hit, best_first
from agent_memory.search.request import Request

_MAX_FACTS_PER_HIT = 12
_MAX_INSIGHTS = _MAX_BACKLINKS = _MAX_LINKED = 3
_SEED_HITS = 5
_DERIVED_HITS = 12
_RELEVANT = 0.5
_SHORT_CHARS = 300
_STALE, _STEP = -0.15, 0.02
"""In log-odds."""


class Refinement:
    def __init__(self, mind: Mind, shelf: Shelf, request: Request, vectors: dict[str, Any]) -> None:
        self.shelf, self._mind, self._request, self._vectors = shelf, mind, request, vectors
        self._hits: dict[str, Hit] = {}
        self.faded = set[str]()
        """The keys of the hits that a recall would revive."""

    def refined(self, hits: list[Hit]) -> list[Hit]:
        self._hits = {hit.key: hit for hit in hits}
        prefetching.memories(self.shelf, self._hits)
        if self.shelf.overview.has_model_facts:
            self._add_by_facts()
        if self._request.graph and hits:
            self._follow_links(hits[0])
            self._follow_relations(hits[:_SEED_HITS])
        prefetching.memories(self.shelf, list(self._hits)[len(hits) :])
        for hit in list(self._hits.values()):
            self._lower_if_faded(hit)
        for key in list(self._hits):
            self._attach_facts(key)
        return best_first(self._hits.values())

    def insights_for(self, hits: list[Hit]) -> list[Insight]:
        keys, found = {hit.key for hit in hits}, []
        for hit in self._derived if self.shelf.overview.has_insights else ():
            insight = self.shelf.fresh(Insight, hit.key) if hit.key.startswith("insight/") else None
            if insight and insight.kind != "consolidation" and hit.score >= self._request.min_score:
                is_relevant = hit.score >= _RELEVANT or (
                    hit.why["keywords"] > 0 and keys & set(insight.sources)
                )
                if is_relevant and dreams.is_recalled(self.shelf, insight):
                    found.append(insight)
        return found[:_MAX_INSIGHTS]

    def with_backlinks(self, hit: Hit) -> Hit:
        incoming = links.incoming(self.shelf, reading) if (reading := self.shelf.reading(hit.key)) else ()
        allowed = ((link.key, link.context) for link in incoming if link.key)
        found = tuple(islice(allowed, _MAX_BACKLINKS))
        return replace(hit, linked_from=found) if found else hit

    @cached_property
    def _derived(self) -> list[Hit]:
        query, now, zone = self._request.query, self._request.now, self._request.zone
        request = Request(self.shelf.derived_spaces, query, _DERIVED_HITS, now=now, zone=zone)
        return self._mind.searcher.run(request, self._vectors)

    def _add_by_facts(self) -> None:
        """A model's wording is another way in to the original, for up to a third of the hits."""
        relevant = [hit for hit in self._derived if hit.key.startswith("fact/") and hit.score >= _RELEVANT]
        prefetching.facts(self.shelf, (hit.key for hit in relevant))
        found = ((standing.settled(self.shelf, hit.key), hit) for hit in relevant)
        usable = ((fact, hit) for fact, hit in found if fact and fact.by != BY_RULES and fact.is_recalled)
        for fact, hit in islice(usable, min(max(self._request.limit // 3, 1), _DERIVED_HITS)):
            self._raise(fact.source, fact.text, "facts", hit.log_odds - _STEP)

    def _follow_links(self, best: Hit) -> None:
        """A note is found by what the best hit says of it."""
        if (reading := self.shelf.reading(best.key)) and reading.links:
            wanted = terms_of(self._request.query)
            matching = (
                link for link in reading.links if 2 * len(terms_of(link[1]) & wanted) >= len(wanted) > 0
            )
            for name, context in islice(matching, min(_MAX_LINKED, self._request.limit // 3)):
                if key := links.note_called(self.shelf, name):
                    self._raise(key, context, "links", best.log_odds - _STEP)

    def _follow_relations(self, seeds: list[Hit]) -> None:
        """What a chain leads to ranks just below the best hit, and takes up to half of the limit."""
        readings = filter(None, (self.shelf.reading(hit.key) for hit in seeds))
        names = chains.named_in(self._request.query, (name for each in readings for name, _ in each.entities))
        facts = chains.facts_along(self.shelf, self._mind.labels, self._request.query, names)
        for position, fact in enumerate(facts[: self._request.limit // 2], 1):
            self._raise(fact.source, fact.text, "graph", seeds[0].log_odds - position * _STEP)

    def _lower_if_faded(self, hit: Hit) -> None:
        vitals = self.shelf.load(Vitals, vitals_id_of_memory(hit.key))
        if vitals and vitals.state != "active" and self.shelf.reading(hit.key):
            self.faded.add(hit.key)
            if vitals.state == "deleted":
                del self._hits[hit.key]
            elif self._request.mode != "historical":
                self._hits[hit.key] = hit.plus("decay", _STALE)

    def _attach_facts(self, key: str) -> None:
        """A hit whose facts are all superseded is marked, and what superseded them takes its place."""
        hit, facts = self._hits[key], self._facts_of(self._hits[key])
        if not facts:
            return
        if any(fact.state != "active" for fact in facts):
            self.faded.add(key)
        self._hits[key] = hit = replace(
            hit, facts=tuple(fact for fact in facts if fact.state in ("active", "stale"))
        )
        is_short = len(hit.passage) <= _SHORT_CHARS
        is_replaced = all(fact.status == "superseded" and fact.replaced_by != key for fact in facts)
        if is_short and is_replaced and self._says_no_more(hit, facts):
            self._hits[key] = replace(hit, outdated_by=facts[0].replaced_by)
        elif (
            hit.outdated_by
            and all(fact.stands for fact in facts)
            and self._was_weighed(facts, hit.outdated_by)
        ):
            self._hits[key] = replace(hit, outdated_by=None)
        for fact in facts if is_short and self._request.mode != "historical" else ():
            if fact.status == "superseded" and fact.replaced_by and self._is_asked_about(fact, len(facts)):
                self._bring(fact.replaced_by, fact, "current", hit.log_odds + LEAD)
            for other in standing.other_sides(self.shelf, fact):
                self._bring(other, fact, "contradiction", hit.log_odds - LEAD)

    def _says_no_more(self, hit: Hit, facts: list[Fact]) -> bool:
        if (reading := self.shelf.reading(hit.key)) and reading.is_covered:
            return True
        return terms_of(hit.passage) <= terms_of(" ".join(fact.text for fact in facts))

    def _was_weighed(self, facts: list[Fact], key: str) -> bool:
        """Whether they stand in spite of that memory, which by its wording alone looks like their update."""
        theirs = reading.facts if (reading := self.shelf.reading(key)) else ()
        return any(id in theirs for fact in facts for id in standing.rivals_of(self.shelf, fact))

    def _is_asked_about(self, fact: Fact, among: int) -> bool:
        return among == 1 or len(terms_of(fact.text) & terms_of(self._request.query)) > 1

    def _facts_of(self, hit: Hit) -> list[Fact]:
        """Of a long memory, those in the passage."""
        ids = reading.facts if (reading := self.shelf.reading(hit.key)) else ()
        if len(ids) > _MAX_FACTS_PER_HIT:
            terms = terms_of(hit.passage)
            stored = filter(None, (self.shelf.load(Fact, id) for id in ids))
            ids = tuple(
                fact.id for fact in stored if 2 * len((own := terms_of(fact.text)) & terms) > len(own)
            )
        return [fact for id in ids[:_MAX_FACTS_PER_HIT] if (fact := standing.settled(self.shelf, id))]

    def _bring(self, key: str, fact: Fact, reason: str, log_odds: float) -> None:
        is_new = key not in self._hits
        if key != fact.source and self._raise(key, fact.text, reason, log_odds) and is_new:
            self._attach_facts(key)
            self._lower_if_faded(self._hits[key])

    def _raise(self, key: str, about: str, reason: str, log_odds: float) -> bool:
        """To at least these odds, if the filters allow the key."""
        if (hit := self._hits.get(key)) is None:
            if not (
                self.shelf.parts(key)
                and (hit := retrieval.hit_on(self.shelf.store, self.shelf.space_of(key), key, about))
            ):
                return False
            self._hits[key] = hit.plus(reason, log_odds)
        elif hit.log_odds < log_odds:
            self._hits[key] = hit.plus(reason, log_odds - hit.log_odds)
        return True
