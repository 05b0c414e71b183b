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
    if text.startswith(("{", '["')) and text[0] not in sources:
        yield Fault("garbled", "it is JSON, not Markdown")
    if code_of(stage.text) != code_of(text):
        yield Fault("lost", "it changes the current text's fenced code")


def _most_repeats(text: str) -> int:
    words = tokens_of(text.lower())
    runs = Counter(zip(*(words[start:] for start in range(_LOOP_WORDS)), strict=False))
    return max(runs.values(), default=0)
