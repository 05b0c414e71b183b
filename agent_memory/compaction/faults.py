"""What can be wrong with a model's answer before its meaning is looked at."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from agent_memory.compaction.evolution import Evolution
from agent_memory.compaction.statements import code_of, open_fence
from agent_memory.compaction.wording import tokens_of
from agent_memory.models.chat import Reply

_REFUSAL = re.compile(
    r"\W*(?:(?:I am |I.m )?sorry\b|I apologi[sz]e|as an AI\b"
    r"|I(?: can.?t| cannot| won.t| am unable|.m unable)\b)",
    re.IGNORECASE,
)
_PROMPT_FIELD = re.compile(r'"(?:key|earlier|from|until|under|current|as_of|text|fault)":')
_LOOP_WORDS = 4


class Fault(NamedTuple):
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


def max_chars_for(stage: Evolution) -> int:
    """Room for the sources, a date on each old statement, and some connecting words."""
    return round(1.4 * len(stage.sources)) + 40 * len(stage.superseded) + 200


def form_faults(reply: Reply, stage: Evolution) -> Iterator[Fault]:
    text, sources, max_chars = reply.text, stage.sources, max_chars_for(stage)
    if reply.finish == "refused" or (_REFUSAL.match(text) and text[:20] not in sources):
        yield Fault("refused", "it declines the task")
    if not any(map(str.isalnum, text)):
        yield Fault("empty", "it holds no text")
    if _most_repeats(text[: 2 * max_chars]) > 2 + max(_most_repeats(sources), len(stage.superseded)):
        yield Fault("looping", "it repeats itself")
    if reply.finish == "truncated" or (open_fence(text) and not open_fence(stage.text)):
        yield Fault("truncated", "it stops before its end")
    if len(text) > max_chars:
        yield Fault("oversized", f"it is longer than {max_chars} characters")
    if any(not char.isprintable() and not char.isspace() and char not in sources for char in set(text)):
        yield Fault("garbled", "it holds characters that are not text")
    is_json = text.startswith(("{", '["')) and text[0] not in sources
    if is_json or any(name not in sources for name in _PROMPT_FIELD.findall(text)):
        yield Fault("garbled", "it is JSON, not Markdown")
    if _open_brackets(text) not in ((0, 0), _open_brackets(stage.text)):
        yield Fault("garbled", "it has a stray bracket")
    if code_of(stage.text) != code_of(text):
        yield Fault("lost", "it changes the current text's fenced code")


def _open_brackets(text: str) -> tuple[int, int]:
    return text.count("[") - text.count("]"), text.count("{") - text.count("}")


def _most_repeats(text: str) -> int:
    words = tokens_of(text.lower())
    runs = Counter(zip(*(words[start:] for start in range(_LOOP_WORDS)), strict=False))
    return max(runs.values(), default=0)
