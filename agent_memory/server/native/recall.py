"""Remembering, searching and asking."""

from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from agent_memory import Answer, Fact, Hit, Insight
from agent_memory.cognition.fact import FactType
from agent_memory.cognition.intake import Format
from agent_memory.server.access import Access, Caller
from agent_memory.server.bodies import ClosedBody
from agent_memory.server.native.routing import MAX_LIMIT, Limit, Offset, Routes, View, found, page_of
from agent_memory.server.native.schemas import Page

router = Routes("recall")

_MAX_NAMESPACES = 100
_MAX_CONTEXT_TOKENS = 200_000


class Intake(ClosedBody):
    content: str | list[dict[str, Any]]
    """A text, or chat messages with `role` and `content`."""
    key: str | None = None
    at: str | None = None
    session: str | None = None
    speaker: str | None = None
    format: Format | None = None
    metadata: dict[str, Any] | None = None
    time_zone: str | None = None
    """Where "tomorrow" is said, such as Europe/Paris."""


class Inquiry(ClosedBody):
    query: str
    prefix: str | None = None
    where: dict[str, Any] | None = None
    as_of: str | None = None
    now: str | None = None
    mode: Literal["recent", "important", "historical"] | None = None
    min_score: float = 0.0
    namespaces: Annotated[list[str], Field(max_length=_MAX_NAMESPACES)] | None = None
    """Searched in place of `entity_id`."""
    session: str | None = None
    graph: bool = True
    recalls: bool = True
    """False only looks: the hits do not count as recalled, so their decay goes on."""
    time_zone: str | None = None
    """Where "yesterday" is asked about, such as Europe/Paris."""

    def arguments_for(self, caller: Access) -> dict[str, Any]:
        for name in self.namespaces or ():
            caller.namespace_for(name)
        return {name: value for name, value in vars(self).items() if value is not None}


class Search(Inquiry):
    limit: int = Field(10, ge=1, le=MAX_LIMIT)


class ContextSearch(Inquiry):
    max_tokens: int = Field(1000, ge=1, le=_MAX_CONTEXT_TOKENS)


class Remembered(NamedTuple):
    keys: list[str]


class Results(NamedTuple):
    hits: list[Hit]
    vectors_behind: int
    insights: list[Insight]
    rules: list[str]


class Context(NamedTuple):
    context: str


class Indexed(NamedTuple):
    indexed: int


@router.post("/intake")
def intake(memory: View, body: Intake) -> Remembered:
    """Remembers a text or a conversation. Unlike `/remember`, it does not wait for the facts."""
    return Remembered(memory.remember(**body.model_dump(exclude_none=True)))


@router.post("/query")
async def query(memory: View, caller: Caller, body: Search) -> Results:
    """The keys that best answer the query."""
    hits = await caller.service.searches.run(partial(memory.search, **body.arguments_for(caller)))
    return Results(hits, hits.vectors_behind, hits.insights, [rule.name for rule in hits.rules])


@router.post("/context")
async def context(memory: View, caller: Caller, body: ContextSearch) -> Context:
    """The best hits as dated, cited text for a prompt."""
    return Context(await caller.service.searches.run(partial(memory.context, **body.arguments_for(caller))))


@router.post("/ask")
def ask(memory: View, caller: Caller, body: Search) -> Answer:
    """A cited answer, with its evidence. `text` is null if it abstains, and `note` says why."""
    options = body.arguments_for(caller)
    return memory.ask(options.pop("query"), **options)


@router.post("/index")
def index(memory: View) -> Indexed:
    """Returns once every memory of the namespace is embedded."""
    return Indexed(memory.index())


@router.get("/facts")
def list_facts(
    memory: View,
    source: str | None = None,
    type: FactType | None = None,
    history: bool = False,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Page[Fact]:
    """Oldest first. With `history`, also the repeated, superseded, expired and archived."""
    return page_of(memory.facts.list(source=source, type=type, history=history), offset, limit)


@router.get("/facts/search")
def search_facts(memory: View, query: str, limit: Limit = 10) -> list[Fact]:
    """Those that stand, the best first."""
    return memory.facts.search(query, limit)


@router.get("/facts/{id:path}")
def get_fact(memory: View, id: str) -> Fact:
    return found(memory.facts.get(id), "the fact")
