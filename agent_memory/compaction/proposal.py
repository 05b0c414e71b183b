"""Asks a model for a summary, stage by stage, and uses only what passes the checks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from agent_memory.compaction.checks import Checker
from agent_memory.compaction.config import CompactionConfig
from agent_memory.compaction.evolution import Evolution, Superseded
from agent_memory.compaction.faults import Fault, max_chars_for
from agent_memory.compaction.local import with_record
from agent_memory.compaction.prompts import messages_for, unwrapped
from agent_memory.compaction.stages import stages_of
from agent_memory.compaction.tense import with_past_quoted
from agent_memory.errors import BudgetError
from agent_memory.models.budget import UnaffordableError
from agent_memory.models.chat import Chat, estimate_tokens
from agent_memory.models.entailment import Judge

_MAX_STAGES_ASKED = 8


class Outcome(NamedTuple):
    text: str | None
    """None if the model gave nothing usable."""
    remark: str
    told: Sequence[Superseded] = ()
    """The earlier statements that the text accounts for."""
    corrected: Sequence[Superseded] = ()
    """Statements of the raw text that an append has corrected, and that the text leaves out."""


class Proposal:
    """Raises `ModelError` if the provider fails, and `PromptTooLongError` if `stage_chars` is too many."""

    def __init__(self, key: str, evolution: Evolution, config: CompactionConfig, stage_chars: int) -> None:
        self._key, self._evolution, self._config = key, evolution, config
        is_readable = not evolution.document.fault and evolution.current
        self._stages = stages_of(evolution, stage_chars, config.full_record_chars) if is_readable else []
        # A stage in which nothing was withdrawn or appended is already its own summary.
        self._asked = [
            index
            for index, stage in enumerate(self._stages)
            if stage.current and len(stage.text) <= stage_chars and (stage.superseded or stage.has_appends)
        ][-_MAX_STAGES_ASKED:]
        self._calls = 0

    def estimated_tokens(self) -> int:
        """For answers that repeat their sources, and no retry."""
        prompts = [messages_for(self._key, self._stages[index]) for index in self._asked]
        return sum(
            estimate_tokens(*(message.text for message in [*prompt, prompt[-1]])) for prompt in prompts
        )

    def make(self, chat: Chat, judge: Judge) -> Outcome:
        if not self._stages:
            return Outcome(None, "was not asked: the text is empty or its front matter invalid")
        if not self._asked:
            return Outcome(None, "was not asked: no part that fits its context has changed")
        outcomes = {index: self._for_stage(chat, judge, self._stages[index]) for index in self._asked}
        remark = "; ".join(dict.fromkeys(outcome.remark for outcome in outcomes.values()))
        accepted = {index: outcome for index, outcome in outcomes.items() if outcome.text is not None}
        if not accepted:
            return Outcome(None, remark)

        evolution = self._evolution
        text = evolution.text.removesuffix(evolution.document.body)
        for index, stage in enumerate(self._stages):
            answer = accepted[index].text if index in accepted else None
            text += stage.text if answer is None else answer + "\n\n" * (index + 1 < len(self._stages))
        told = {id(entry): entry for outcome in accepted.values() for entry in outcome.told}
        left_out = [entry for outcome in accepted.values() for entry in outcome.corrected]
        left_out += [entry for entry in evolution.superseded if id(entry) not in told]
        room = self._config.full_record_chars - sum(len(entry.statement.text) for entry in told.values())
        text = with_record(text, evolution.updated, left_out, replace(self._config, full_record_chars=room))
        if len(self._stages) > 1:
            remark = f"wrote {len(accepted)} of {len(self._stages)} parts: {remark}"
        return Outcome(text, remark)

    def _for_stage(self, chat: Chat, judge: Judge, stage: Evolution) -> Outcome:
        """At most two calls."""
        checker = Checker(self._key, stage, judge)
        faults: list[Fault] = []
        while len(faults) < 2:
            messages = messages_for(self._key, stage, *faults)
            try:
                reply = unwrapped(chat.complete(messages, max_chars_for(stage) // 2 + 256), stage)
            except (BudgetError, UnaffordableError) as error:
                if isinstance(error, BudgetError) and not self._calls:
                    raise
                # Waiting for tomorrow would throw away what has been paid for, maybe every day.
                return Outcome(
                    None, "; ".join([*(f"was rejected ({f})" for f in faults), f"was not asked: {error}"])
                )
            self._calls += 1
            verdict = checker.verdict_on(reply)
            if not verdict.fault:
                remark = f"checked on the second try ({faults[0]})" if faults else "checked"
                return Outcome(with_past_quoted(reply.text, stage), remark, verdict.told, verdict.corrected)
            faults.append(verdict.fault)
        return Outcome(None, f"was rejected twice ({'; '.join(dict.fromkeys(map(str, faults)))})")
