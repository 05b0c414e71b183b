"""Answers a question from the evidence, with citations, or says why not."""

import re
from typing import Any

from pydantic import BaseModel

from agent_memory.cognition import evidence as evidence_for
from agent_memory.cognition import recall, rules
from agent_memory.cognition.answer import Answer, Exhibit
from agent_memory.cognition.extraction.grounding import names_and_numbers
from agent_memory.cognition.mind import Mind
from agent_memory.compaction.dates import DATE
from agent_memory.compaction.statements import statements_of
from agent_memory.compaction.wording import specifics_of, terms_of
from agent_memory.documents.english import WEEKDAYS
from agent_memory.models.config import ASK
from agent_memory.models.structured import Text, UnusableAnswerError, answer_of
from agent_memory.search.request import Request

_INSTRUCTIONS = """\
Answer "question" from "memories" alone. They are in time order: of two that differ, the later usually holds,
unless its "remarks" say otherwise. "inferences" are guesses, to be called so if you use them.
Answer {"reasoning", "is_answerable", "answer", "citations", "contradiction"}:
- "reasoning": first work out, briefly, what the memories say on the question.
- "is_answerable": false if they do not say enough. Never guess.
- "answer": short, with the numbers of the memories that it rests on in brackets, as in [2].
- "citations": those numbers.
- "contradiction": if memories that bear on the answer cannot both be true, say so in a sentence. Else ""."""
_CITATION = re.compile(r"\[(\d+(?:, ?\d+)*)\]")
_MAX_TOKENS = 1000


class _Reply(BaseModel):
    reasoning: Text
    is_answerable: bool
    answer: Text = ""
    citations: list[int] = []
    contradiction: Text = ""

    @property
    def cited(self) -> list[int]:
        inline = (int(number) for found in _CITATION.findall(self.answer) for number in found.split(","))
        return list(dict.fromkeys([*self.citations, *inline]))


def ask(mind: Mind, namespace: str, request: Request) -> Answer:
    """Raises `ModelError` if the provider fails."""
    evidence = evidence_for.gathered(mind, request, recall.search(mind, namespace, request))
    warnings = [
        " ".join(f"These contradict each other: {each.text}".split()) for each in evidence.contradictions
    ]
    warnings += rules.actions(evidence.rules, "warn_contradiction")
    if not evidence.memories:
        return Answer(None, evidence, warnings=tuple(warnings), note="no memory bears on the question")
    if (model := mind.model(ASK, namespace)) is None:
        return Answer(
            None,
            evidence,
            warnings=tuple(warnings),
            note="an answer needs a chat model; this is the evidence",
        )

    shown = _fitting(
        evidence.memories, 2 * max(model.context_tokens - _MAX_TOKENS, model.context_tokens // 3)
    )
    now = request.now or request.as_of or mind.shelf(namespace).now
    data = {
        "today": f"{now:%A %Y-%m-%d}",
        "memories": [_as_data(each) for each in shown.values()],
        "inferences": [insight.text for insight in evidence.insights],
        "question": request.query,
    }
    # Rules are the application's own words, and so may be instructions.
    instructions = "\n".join([_INSTRUCTIONS, *rules.actions(evidence.rules, "append_system_prompt")])
    texts = [f"{each.speaker} {each.key} {each.text} {each.remarks}" for each in shown.values()]
    texts += (insight.text for insight in evidence.insights)
    known = terms_of("\n".join([instructions, request.query, *WEEKDAYS, *texts]))
    try:
        max_tokens = min(_MAX_TOKENS, model.context_tokens // 3)
        reply = answer_of(
            model.chat, instructions, data, _Reply, max_tokens, lambda reply: _fault_in(reply, shown, known)
        )
    except UnusableAnswerError as error:
        return Answer(None, evidence, warnings=tuple(warnings), note=str(error))
    warnings += filter(None, [reply.contradiction.strip()])
    if not reply.is_answerable:
        return Answer(None, evidence, (), reply.reasoning, tuple(warnings), "the memories do not say enough")
    citations = tuple(shown[number].key for number in reply.cited)
    return Answer(reply.answer.strip(), evidence, citations, reply.reasoning, tuple(warnings))


def _fitting(memories: list[Exhibit], room_chars: int) -> dict[int, Exhibit]:
    """By number. The best hits get the room first."""
    chosen: list[Exhibit] = []
    for each in sorted(memories, key=lambda each: each.rank or len(memories)):
        if (room_chars := room_chars - len(each.text) - 80) >= 0 or not chosen:
            chosen.append(each)
    return {each.number: each for each in memories if each in chosen}


def _as_data(exhibit: Exhibit) -> dict[str, Any]:
    optional = {"speaker": exhibit.speaker, "remarks": exhibit.remarks}
    data = {
        "memory": exhibit.number,
        "key": exhibit.key,
        "at": f"{exhibit.at:%a %Y-%m-%d %H:%M}",
        "text": exhibit.text,
    }
    return data | {name: value for name, value in optional.items() if value}


def _fault_in(reply: _Reply, shown: dict[int, Exhibit], known: set[str]) -> str | None:
    """Numbers and dates may be worked out, so only names must be in the evidence."""
    if not reply.is_answerable:
        return None
    if not (reply.answer.strip() and reply.cited):
        return "it has no answer, or cites no memory"
    if not set(reply.cited) <= shown.keys():
        return "it cites a memory that is not there"
    for statement in statements_of(DATE.sub("then", _CITATION.sub("", reply.answer))):
        is_bare = statement.text.count(" ") == 0 and statement.text.strip(".!").lower() not in ("yes", "no")
        named = names_and_numbers(statement.text) if is_bare else specifics_of(statement.text).keys()
        if any(not any(map(str.isdigit, term)) for term in named - known):
            return "it names something that is in no memory"
    return None
