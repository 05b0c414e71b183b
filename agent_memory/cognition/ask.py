"""Answers a question from the evidence, with citations, or says why not."""

import re
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import accumulate
from typing import Any

from pydantic import BaseModel

from agent_memory.clock import local
from agent_memory.cognition import evidence as evidence_for
from agent_memory.cognition import recall, rules
from agent_memory.cognition.answer import Answer, Evidence, Exhibit
from agent_memory.cognition.extraction.grounding import names_and_numbers
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.scope import Scope
from agent_memory.compaction.dates import DATE
from agent_memory.compaction.statements import statements_of
from agent_memory.compaction.wording import specifics_of, terms_of
from agent_memory.documents.english import WEEKDAYS
from agent_memory.models.chat import Model, PromptTooLongError, estimate_tokens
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


def ask(mind: Mind, scope: Scope, request: Request) -> Answer:
    """Raises `ModelError` if the provider fails."""
    evidence = evidence_for.gathered(mind, request, recall.search(mind, scope, request))
    warnings = [
        " ".join(f"These contradict each other: {each.text}".split()) for each in evidence.contradictions
    ]
    unanswered = Answer(
        None, evidence, warnings=(*warnings, *rules.actions(evidence.rules, "warn_contradiction"))
    )
    if not evidence.memories:
        return replace(unanswered, note="no memory bears on the question")
    if (model := mind.model(ASK, scope.namespace)) is None:
        return replace(unanswered, note="an answer needs a chat model; this is the evidence")
    now = local(request.now or request.as_of or mind.shelf(scope.namespace).now, request.zone)
    try:
        reply = _reply_within_context(model, request.query, now, evidence)
    except UnusableAnswerError as error:
        return replace(unanswered, note=str(error))

    noticed = filter(None, [reply.contradiction.strip()])
    answer = replace(unanswered, reasoning=reply.reasoning, warnings=(*unanswered.warnings, *noticed))
    if not reply.is_answerable:
        return replace(answer, note="the memories do not say enough")
    citations = tuple(evidence.memories[number - 1].key for number in reply.cited)
    return replace(answer, text=reply.answer.strip(), citations=citations)


def _reply_within_context(model: Model, question: str, now: datetime, evidence: Evidence) -> _Reply:
    """The best hits get the room first. If the server finds the prompt too long, the worse half goes."""
    best_first = sorted(evidence.memories, key=lambda each: each.rank or len(evidence.memories))
    sizes = accumulate(estimate_tokens(str(_as_data(each, now))) for each in best_first)
    count = max(sum(size <= model.context_tokens // 2 for size in sizes), 1)
    while True:
        try:
            return _reply(
                model, question, now, evidence, sorted(best_first[:count], key=lambda each: each.number)
            )
        except PromptTooLongError:
            if not (count := count // 2):
                raise


def _reply(model: Model, question: str, now: datetime, evidence: Evidence, shown: list[Exhibit]) -> _Reply:
    inferences = [insight.text for insight in evidence.insights]
    data = {
        "today": f"{now:%A %Y-%m-%d}",
        "memories": [_as_data(each, now) for each in shown],
        "inferences": inferences,
        "question": question,
    }
    # Rules are the application's own words, and so may be instructions.
    instructions = "\n".join([_INSTRUCTIONS, *rules.actions(evidence.rules, "append_system_prompt")])
    texts = (f"{each.speaker} {each.key} {each.text} {each.remarks}" for each in shown)
    known = terms_of("\n".join([instructions, question, *WEEKDAYS, *texts, *inferences]))
    check = partial(_fault_in, numbers={each.number for each in shown}, known=known)
    return answer_of(
        model.chat, instructions, data, _Reply, min(_MAX_TOKENS, model.context_tokens // 4), check
    )


def _as_data(exhibit: Exhibit, now: datetime) -> dict[str, Any]:
    optional = {"speaker": exhibit.speaker, "remarks": exhibit.remarks}
    data = {
        "memory": exhibit.number,
        "key": exhibit.key,
        "at": f"{local(exhibit.at, now.tzinfo):%a %Y-%m-%d %H:%M}",
        "text": exhibit.text,
    }
    return data | {name: value for name, value in optional.items() if value}


def _fault_in(reply: _Reply, numbers: set[int], known: set[str]) -> str | None:
    """Numbers and dates may be worked out, so only names must be in the evidence."""
    if not reply.is_answerable:
        return None
    if not (reply.answer.strip() and reply.cited):
        return "it has no answer, or cites no memory"
    if not set(reply.cited) <= numbers:
        return "it cites a memory that is not there"
    for statement in statements_of(DATE.sub("then", _CITATION.sub("", reply.answer))):
        is_bare = statement.text.count(" ") == 0 and statement.text.strip(".!").lower() not in ("yes", "no")
        named = names_and_numbers(statement.text) if is_bare else specifics_of(statement.text).keys()
        if any(not any(map(str.isdigit, term)) for term in named - known):
            return "it names something that is in no memory"
    return None
