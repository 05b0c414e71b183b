"""Whether one text follows from another, as judged by a small model on this machine's CPU."""

import os
import threading
from functools import cache
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, Protocol

from agent_memory.errors import ModelError
from agent_memory.log import warn
from agent_memory.models.files import Source

if TYPE_CHECKING:
    from agent_memory.models.deberta import Classifier

_SOURCE = Source(
    "model that checks rewordings",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    ("model.safetensors", "config.json", "tokenizer.json"),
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
        self._folder = folder
        self._classifier: Classifier | None = None
        self._retry_after = 0.0
        self._locks: dict[int, threading.Lock] = {}  # By process: a fork may copy a lock that is held.

    @staticmethod
    @cache
    def shared(folder: str | Path | None) -> "LocalJudge":
        return LocalJudge(folder)

    def judge(self, premise: str, claim: str) -> Judgement | None:
        # One at a time, since each already uses every core.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            found = classifier.classify(premise, claim) if (classifier := self._loaded()) else None
        return Judgement(found["entailment"], found["contradiction"]) if found else None

    def _loaded(self) -> "Classifier | None":
        if self._classifier is None and monotonic() >= self._retry_after:
            from agent_memory.models.deberta import Classifier

            try:
                self._classifier = Classifier(*_SOURCE.locate(self._folder))
            except Exception as error:  # The libraries have no base class for their errors.
                warn(
                    str(
                        error
                        if isinstance(error, ModelError)
                        else _SOURCE.failure("could not be loaded", error)
                    )
                )
                self._retry_after = monotonic() + _RETRY_SECONDS
        return self._classifier
