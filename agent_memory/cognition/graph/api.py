"""`memory.graph`: entities, how they are related, and how notes are linked."""

from itertools import islice

from agent_memory.checks import check_choice, check_count, check_share
from agent_memory.clock import Time, parse_time
from agent_memory.cognition import episodes
from agent_memory.cognition.episodes import Episode
from agent_memory.cognition.extraction import relations
from agent_memory.cognition.extraction.names import MAX_NAME_CHARS, entity_id
from agent_memory.cognition.extraction.notes import ENTITY_TYPES
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.graph import edges, entities, links, overview, paths, profiles
from agent_memory.cognition.graph.edges import Edge
from agent_memory.cognition.graph.entities import Entity
from agent_memory.cognition.graph.links import Links
from agent_memory.cognition.graph.overview import MAX_NODES, Sketch
from agent_memory.cognition.graph.paths import MAX_HOPS, Neighbour
from agent_memory.cognition.graph.profiles import Profile
from agent_memory.cognition.record import digest
from agent_memory.cognition.shelf import Shelf
from agent_memory.documents.parser import with_metadata
from agent_memory.errors import InvalidInputError
from agent_memory.store.keys import check_key
from agent_memory.store.records import Write


class Graph(Feature):
    """The first call has every memory of the namespace read. From then on the background keeps up."""

    def entity(self, name: str) -> Entity | None:
        """By name, by alias or by meaning."""
        id = self._resolve(shelf := self._shelf(), name)
        return entities.entity_of(shelf, id) if id else None

    def entities(self, type: str | None = None) -> list[Entity]:
        """The most mentioned first."""
        check_choice(type, ENTITY_TYPES, "type")
        found = (entity for entity in entities.all_in(self._shelf()) if type in (None, entity.type))
        return sorted(found, key=lambda entity: (-entity.mentions, entity.name))

    def overview(self, name: str | None = None, limit: int = 40) -> Sketch | None:
        """The entities around this one, or else those of the newest memories. None if there is no such."""
        check_count(limit, "limit", least=1)
        if limit > MAX_NODES:
            raise InvalidInputError(f"limit must be at most {MAX_NODES}, not {limit}")
        if name is None:
            return overview.of_newest(self._shelf(), limit)
        id = self._resolve(shelf := self._shelf(), name)
        return overview.around(shelf, id, limit) if id else None

    def edges(self, name: str, *, history: bool = False) -> list[Edge]:
        """As seen from this entity, the strongest first. With `history`, also those that no longer hold."""
        start = self._resolve(shelf := self._shelf(), name)
        ids = entities.same_as(shelf, start) if start else []
        found = (
            edge for id in ids for _, edge in edges.edges_along(shelf, id, edges.steps_from(shelf, id, True))
        )
        return sorted((edge for edge in found if history or edge.is_current), key=lambda edge: -edge.strength)

    def neighbours(
        self, name: str, hops: int = 1, *, relation: str | None = None, limit: int = 100
    ) -> list[Neighbour]:
        """The nearest first, each with a path to it."""
        _check_hops(hops, "hops")
        check_count(limit, "limit")
        if relation is not None:
            check_key(relation, "relation")
        shelf, wanted = self._shelf(), relation and relations.slug(relation)
        id = self._resolve(shelf, name)
        return list(islice(paths.neighbours(shelf, id, hops, wanted), limit)) if id else []

    def path(self, start: str, goal: str, max_hops: int = MAX_HOPS) -> list[Edge] | None:
        """A shortest one along edges that hold now. None if there is none, or no such entity."""
        _check_hops(max_hops, "max_hops")
        shelf = self._shelf()
        first, last = self._resolve(shelf, start), self._resolve(shelf, goal)
        return (
            paths.shortest_path(shelf, self._mind.aliased.of(shelf), first, last, max_hops)
            if first and last
            else None
        )

    def explain(self, start: str, goal: str, max_hops: int = MAX_HOPS) -> str | None:
        """The path in words, with each step's evidence."""
        if (path := self.path(start, goal, max_hops)) is None:
            return None
        steps = (
            f"{edge.subject} -{edge.relation}-> {edge.object}: "
            f"{edge.statement} ({', '.join(edge.evidence[:3])})"
            for edge in path
        )
        return "\n".join(steps) or f"{start} and {goal} are one entity."

    def profile(self, name: str) -> Profile | None:
        id = self._resolve(shelf := self._shelf(), name)
        return profiles.profile_of(shelf, id) if id else None

    def episodes(self, session: str | None = None, *, limit: int | None = None) -> list[Episode]:
        """The last `limit` stretches of conversation, oldest first."""
        if limit is not None:
            check_count(limit, "limit")
        return episodes.episodes_in(self._shelf(), None if session is None else str(session), limit)

    def links(self, key: str) -> Links | None:
        """The notes that it links to, that link to it, and that share its entities."""
        check_key(key)
        shelf = self._shelf()
        if (reading := shelf.reading(key)) is None:
            return None
        return Links(
            links.outgoing(shelf, reading),
            list(links.incoming(shelf, reading)),
            links.related(shelf, reading),
        )

    def relate(
        self,
        subject: str,
        relation: str,
        object: str,
        *,
        confidence: float = 1.0,
        valid_from: Time | None = None,
        valid_until: Time | None = None,
    ) -> str:
        """Puts a memory that states this relation, and returns its key. Delete the key to take it back."""
        fields: dict[str, str | float] = {"subject": subject, "relation": relation, "object": object}
        for name, text in (("subject", subject), ("relation", relation), ("object", object)):
            check_key(text, name)
            if len(text) > MAX_NAME_CHARS or not any(map(str.isalnum, text)):
                raise InvalidInputError(
                    f"{name} must have a letter or a digit, and at most {MAX_NAME_CHARS} characters"
                )
        check_share(confidence, "confidence")
        times = {"valid_from": valid_from, "valid_until": valid_until}
        fields |= {
            name: parse_time(time, name).isoformat() for name, time in times.items() if time is not None
        }
        key = f"relations/{digest(entity_id(subject), relations.slug(relation), entity_id(object))}"
        text = (
            with_metadata("", fields | {"confidence": confidence})
            + f"{subject} {relation.replace('_', ' ')} {object}."
        )
        self._mind.follow(space := self._scope.destination([key]))
        self._mind.store.write(space, [Write("put", key, text)])
        return key

    def _resolve(self, shelf: Shelf, name: str) -> str | None:
        check_key(name, "an entity's name")
        return entities.resolve(shelf, self._mind.searcher, name)


def _check_hops(hops: int, name: str) -> None:
    check_count(hops, name, least=1)
    if hops > MAX_HOPS:
        raise InvalidInputError(f"{name} must be at most {MAX_HOPS}, not {hops}")
