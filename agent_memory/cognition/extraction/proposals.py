"""What a model is asked to extract, and the shape of its answer."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from agent_memory.cognition.contradiction import recommendation_in
from agent_memory.cognition.extraction.findings import MAX_FACT_CHARS
from agent_memory.cognition.extraction.names import MAX_NAME_CHARS
from agent_memory.cognition.extraction.notes import ENTITY_TYPES
from agent_memory.cognition.fact import FACT_TYPES, FactType, Recommendation
from agent_memory.models.structured import SoundItems, Text, Texts

INSTRUCTIONS = f"""\
You extract what is worth remembering from "turns". "earlier" turns and "known" facts are only context.
Skip greetings, questions, general knowledge, advice, and whatever an assistant merely repeats.
Answer {{"facts": [...], "entities": [{{"name", "type", "aliases"}}]}}. A fact has:
- "id": "F1", "F2" and so on. "turn": the number of the turn that states it.
- "text": one short statement that stands alone, with names in place of pronouns. Call a nameless user "User".
  Copy names, numbers and words for times, such as "next Friday", exactly.
- "type": one of {", ".join(FACT_TYPES)}.
- "importance" and "confidence" from 0 to 1, "sentiment" from -1 to 1, and a few "tags".
- "inferred": true if the turn implies it rather than says it.
- "deadline", "valid_from", "valid_until": the turn's own words for that time, if it gives one.
- "subject", "relation", "object": if it relates two things, as in "Ann", "works_at", "Acme".
- "same_as", "replaces", "contradicts": ids of known or earlier facts. A fact replaces one that has since
  changed, and contradicts one if only one of them can ever have been true. Being on one topic is neither.
- "resolution", for a contradiction: "keep" the old fact, "replace" it, "merge" the two, or "ask" the user.
An entity's type is one of {", ".join(ENTITY_TYPES)}."""

_Share = Annotated[float, Field(ge=0, le=1)]


class Proposal(BaseModel):
    id: Text = ""
    turn: int
    text: str = Field(min_length=3, max_length=MAX_FACT_CHARS)
    type: Annotated[
        FactType,
        BeforeValidator(lambda given: kind if (kind := str(given).lower()) in FACT_TYPES else "context"),
    ]
    importance: _Share | None = None
    confidence: _Share = 0.8
    sentiment: float | None = Field(None, ge=-1, le=1)
    tags: Texts = []
    inferred: bool = False
    deadline: Text = ""
    valid_from: Text = ""
    valid_until: Text = ""
    subject: Text = ""
    relation: Text = ""
    object: Text = ""
    same_as: Texts = []
    replaces: Texts = []
    contradicts: Texts = []
    resolution: Annotated[Recommendation, BeforeValidator(recommendation_in)] = "ask"


class Entity(BaseModel):
    name: str = Field(min_length=1, max_length=MAX_NAME_CHARS)
    type: Text = "other"
    aliases: Texts = []


class Extraction(BaseModel):
    facts: SoundItems[Proposal]
    entities: SoundItems[Entity] = []
