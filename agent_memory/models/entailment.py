"""Whether one text follows from another, as judged by a model on this machine's CPU."""

import os
import threading
from functools import cache
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, Protocol

from agent_memory.errors import ModelError
from agent_memory.log import warn
from agent_memory.models.files import SAFETENSORS, Loader, Source

if TYPE_CHECKING:
    from agent_memory.models.transformer import Deberta

_SOURCE = Source(
    "model that checks rewordings",
    "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
    SAFETENSORS,
    "AGENT_MEMORY_JUDGE_DIR",
    "config.compaction.judge_dir. Without it, a summary must repeat the current text word for word.",
)
_RETRY_SECONDS = 600.0


class Judgement(NamedTuple):
    """Probabilities."""

    follows: float
    contradicts: float


class Judge(Protocol):
    def judge(self, premise: str, claim: str) -> Judgement | None:
        """None if it cannot say."""


class LocalJudge:
    """Loads the model on first use. If that fails it warns, and cannot say."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self._classifier = Loader(_SOURCE, folder, _load)
        self._retry_after = 0.0
        self._locks: dict[int, threading.Lock] = {}  # By process: a fork may copy a lock that is held.

    @staticmethod
    @cache
    def shared(folder: str | Path | None) -> "LocalJudge":
        return LocalJudge(folder)

    def judge(self, premise: str, claim: str) -> Judgement | None:
        # One at a time, since each already uses every core.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if monotonic() < self._retry_after:
                return None
            try:
                found = self._classifier.get().classify(premise, claim)
            except ModelError as error:
                warn(str(error))
                self._retry_after = monotonic() + _RETRY_SECONDS
                return None
        return Judgement(found["entailment"], found["contradiction"])


def _load(*files: Path) -> "Deberta":
    from agent_memory.models.transformer import Deberta

    return Deberta(*files)
