"""What a note says through its front matter and its links."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from posixpath import basename
from typing import Any
from urllib.parse import unquote

from agent_memory.clock import parse_time
from agent_memory.cognition.extraction import relations
from agent_memory.cognition.extraction.findings import MAX_ENTITIES, Findings, Origin, fact_of
from agent_memory.cognition.extraction.names import MAX_NAME_CHARS
from agent_memory.cognition.extraction.phrases import Triple
from agent_memory.cognition.graph.pointers import ALIAS, LINKS_TO
from agent_memory.errors import InvalidInputError

ENTITY_TYPES = ("person", "organization", "location", "product", "concept", "event", "other")

_WIKILINK = re.compile(r"\[\[([^\[\]|#^\\]{1,300})[^\[\]]{0,300}\]\]")
_FILE_LINK = re.compile(r"\]\(<?([^():#<>]{1,300}\.md)(?:#[^()]{0,300})?>?\)")
_EXTENSION = re.compile(r"\.(?:md|markdown)$", re.IGNORECASE)
_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|pdf|mp[34]|base|canvas)$", re.IGNORECASE)
_NO_RELATIONS = ("title", "aliases", "alias", "tags", "type", "subject", "speaker", "session")
_COMMON_STEMS = ("readme", "index", "notes", "todo", "changelog", "agents", "claude", "memory", "untitled")
_MAX_CONTEXT_CHARS = 240


class NoteReader:
    def __init__(
        self, findings: Findings, origin: Origin, metadata: Mapping[str, Any], has_own_key: bool
    ) -> None:
        self._findings, self._origin, self._metadata = findings, origin, metadata
        title, stem = next(_texts(metadata.get("title")), None), name_of(origin.key) if has_own_key else None
        findings.titles += dict.fromkeys(filter(None, [title, stem, *self._aliases()]))
        is_page = _EXTENSION.search(origin.key) or metadata.get("type") in ENTITY_TYPES or self._aliases()
        # Every folder may have a README of its own.
        own_name = _EXTENSION.sub("", origin.key) if not stem or stem.lower() in _COMMON_STEMS else stem
        self._page = title or (own_name if is_page else None)
        findings.short_names += (
            [(stem, self._page)] if is_page and stem and self._page and stem != self._page else []
        )
        self.name = self._page or own_name
        """Of the entity that stands for the note."""

    def read_front_matter(self) -> None:
        findings, metadata = self._findings, self._metadata
        if self._page:
            findings.add_entity(
                self._page, metadata["type"] if metadata.get("type") in ENTITY_TYPES else "other"
            )
            for alias in self._aliases():
                findings.add_tie(self._page, ALIAS, alias)
        subject = next(_texts(metadata.get("subject")), None)
        if subject and (name := next(_texts(metadata.get("relation")), None)):
            self._relate(subject, name, list(_texts(metadata.get("object"))))
        for field, value in metadata.items():
            values = list(_texts(value))
            links = [target for text in values for target in self._links_in(text, f"{field}: {text}")]
            if field not in _NO_RELATIONS and (links or relations.built_in(field)):
                self._relate(subject or self.name, field, links or values)

    def read_links(self, sentence: str) -> None:
        for target in self._links_in(sentence, sentence):
            self._findings.add_entity(self.name)
            self._findings.add_entity(target)
            self._findings.add_tie(self.name, LINKS_TO, target)

    def _links_in(self, text: str, context: str) -> list[str]:
        if "]" not in text:
            return []
        paths = [*_WIKILINK.findall(text), *map(unquote, _FILE_LINK.findall(text))]
        targets = [name_of(path) for path in paths if name_of(path) and not _ATTACHMENT.search(path.strip())]
        for target in targets:
            if len(self._findings.links) < MAX_ENTITIES:
                self._findings.links.setdefault(target, context[:_MAX_CONTEXT_CHARS])
        return targets

    def _relate(self, subject: str, name: str, objects: list[str]) -> None:
        if not relations.slug(name):
            return
        relation, is_inverse = relations.named(name)
        relation = relation._replace(arity="many") if len(objects) > 1 else relation
        for object in objects:
            ends = (object, subject) if is_inverse else (subject, object)
            triple = Triple(ends[0], relation, ends[1])
            text = f"{ends[0]} {relation.name.replace('_', ' ')} {ends[1]}."
            fact = fact_of(self._origin, text, triple, type=relation.type, **self._fields())
            self._findings.add_fact(fact, triple)

    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name in ("valid_from", "valid_until"):
            with suppress(InvalidInputError, KeyError):
                fields[name] = parse_time(self._metadata[name], name)
        if type(confidence := self._metadata.get("confidence")) in (int, float) and 0 <= confidence <= 1:  # type: ignore[operator]
            fields["confidence"] = confidence
        return fields

    def _aliases(self) -> list[str]:
        return [*_texts(self._metadata.get("aliases")), *_texts(self._metadata.get("alias"))]


def name_of(path: str) -> str:
    """A note goes by its file's name, wherever it lies."""
    return _EXTENSION.sub("", basename(path.strip()))[:MAX_NAME_CHARS].strip()


def _texts(value: object) -> Iterator[str]:
    for item in value[:MAX_ENTITIES] if isinstance(value, list) else [value]:
        if isinstance(item, list) and len(item) == 1:  # YAML reads an unquoted [[link]] as a list in a list.
            item = f"[[{item[0][0] if isinstance(item[0], list) and item[0] else item[0]}]]"
        if isinstance(item, str) and 0 < len(item.strip()) <= 2 * MAX_NAME_CHARS:
            yield " ".join(item.split())
