"""A scripted model, and short cuts for the tests of cognition."""

import json
from collections import defaultdict
from datetime import UTC, datetime

from agent_memory import Reply

DAY = 86_400
WEDNESDAY = datetime(2026, 3, 4, 10, tzinfo=UTC).timestamp()

_TASKS = {
    "You extract": ("remember", {"facts": []}),
    "what must be true": ("deduction", {"insights": []}),
    "a general pattern": ("induction", {"insights": []}),
    "the likeliest unstated": ("abduction", {"insights": []}),
    "Find pairs": ("contradiction", {"contradictions": []}),
    'Answer "question"': ("ask", {"reasoning": "Nothing.", "is_answerable": False}),
    "You speak up": ("heartbeat", {"is_worth_saying": False}),
    "You merge": ("merge", ""),
}


class Model:
    """Gives each task's answers in turn, and then finds nothing. A function gets the prompt's data."""

    def __init__(self):
        self.answers, self.data, self.instructions = defaultdict(list), defaultdict(list), defaultdict(list)

    def will(self, task, *answers):
        self.answers[task] += answers

    def complete(self, messages, max_tokens):
        [(task, nothing)] = [found for cue, found in _TASKS.items() if cue in messages[0].text[:200]]
        self.data[task].append(data := json.loads(messages[-1].text))
        self.instructions[task].append(messages[0].text)
        answer = self.answers[task].pop(0) if self.answers[task] else nothing
        answer = answer(data) if callable(answer) else answer
        if isinstance(answer, Exception):
            raise answer
        return (
            answer
            if isinstance(answer, Reply)
            else Reply(answer if isinstance(answer, str) else json.dumps(answer))
        )


def extracted(*facts, **rest):
    """A model's answer. Each fact is a text, or a mapping that overrides the usual fields."""
    given = [{"text": fact} if isinstance(fact, str) else fact for fact in facts]
    return {
        "facts": [{"id": f"F{n}", "turn": 1, "type": "context", **fact} for n, fact in enumerate(given, 1)],
        **rest,
    }


def told(memory, *texts, **options):
    """Remembers each text, and returns their keys."""
    return [key for text in texts for key in memory.remember(text, **options)]


def texts(records):
    return [record.text for record in records]


def keys(hits):
    return [hit.key for hit in hits]


def statuses(memory):
    return [fact.status for fact in memory.facts.list(history=True)]


def steps(path):
    return [(edge.subject, edge.relation, edge.object) for edge in path]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
