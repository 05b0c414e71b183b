"""Replays histories into a store for each way of keeping them, and scores `get` and `search`."""

import random
import tempfile
from dataclasses import dataclass, replace
from time import perf_counter
from typing import NamedTuple

from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.config import Config
from agent_memory.errors import InvalidInputError
from agent_memory.evaluation.facts import facts_in, held_by, invented_in, spoken_as_current
from agent_memory.evaluation.histories import Edition, Histories
from agent_memory.memory import AgentMemory
from agent_memory.progress import Progress
from agent_memory.store.lsm.config import LSMConfig

_MAX_QUESTIONS = 300
_MAX_QUESTION_CHARS = 300
_HITS = 3


@dataclass(frozen=True, slots=True)
class Score:
    """Shares are in percent."""

    method: str
    chars: int
    times_smaller: float
    current_facts_kept: float
    all_facts_kept: float
    facts_invented: int
    outdated_as_current: int
    recall_before: float
    recall_after: float
    tokens: int
    seconds: float
    fallbacks: int
    """Keys for which the local merger stood in."""


class _Question(NamedTuple):
    key: str
    query: str
    fact: str


def compare(
    histories: Histories, model: SemanticCompactor | None, config: Config, progress: Progress | None = None
) -> list[Score]:
    """`config` gives the summaries' sizes and the model's budget. Its store is never opened."""
    if not any(len(editions) > 1 for editions in histories.values()):
        raise InvalidInputError("there is no history with two or more versions to merge")
    config = replace(
        config, lsm=LSMConfig(durability="process"), search=replace(config.search, max_wait_passages=10**9)
    )
    everything = {key: [e._replace(is_append=True) for e in editions] for key, editions in histories.items()}
    methods = [("Keep everything", everything, None), ("Keep newest", histories, None)]
    compactors = [SemanticCompactor(provider="local"), *([model] if model and model.uses_model else [])]
    bench = _Bench(histories, config, progress)
    return [bench.run(*method) for method in methods] + [bench.run(c.name, histories, c) for c in compactors]


class _Bench:
    def __init__(self, histories: Histories, config: Config, progress: Progress | None) -> None:
        self._config, self._progress = config, progress
        self._sources = {key: "\n".join(e.text for e in editions) for key, editions in histories.items()}
        self._current = {
            key: "\n".join(e.text for e in _present(editions)) for key, editions in histories.items()
        }
        self._known = {
            key: " ".join([key, self._sources[key], *(f"{edition.at:%Y %m %d %B}" for edition in editions)])
            for key, editions in histories.items()
        }
        self._facts = {key: facts_in(text) for key, text in self._sources.items()}
        self._questions = self._draw_questions()

    def _draw_questions(self) -> list[_Question]:
        """A line from any version, with one of its facts blanked out."""
        lines = sorted({(key, line) for key, text in self._sources.items() for line in text.splitlines()})
        rng, questions = random.Random(0), []
        for key, line in rng.sample(lines, len(lines)):
            if len(line) <= _MAX_QUESTION_CHARS and (facts := sorted(facts_in(line))):
                fact = rng.choice(facts)
                questions.append(_Question(key, line.replace(fact, " "), fact))
        return questions[:_MAX_QUESTIONS]

    def run(self, method: str, histories: Histories, compactor: SemanticCompactor | None) -> Score:
        with tempfile.TemporaryDirectory() as folder:
            with AgentMemory(folder, config=self._config) as memory:
                for key, editions in histories.items():
                    for at, text, is_append in editions:
                        (memory.append if is_append else memory.put)(key, text, at=at)
                recall_before = self._recall(memory)
            start = perf_counter()
            with AgentMemory(folder, config=self._config, compactor=compactor) as memory:
                memory.compact(self._progress)
                seconds, stats = perf_counter() - start, memory.stats()["compaction"]
                texts, recall_after = dict(memory.scan()), self._recall(memory)

        current = {key: held_by(self._current[key], facts) for key, facts in self._facts.items()}
        chars = sum(map(len, texts.values()))
        return Score(
            method=method[0].upper() + method[1:] if " " in method else method,
            chars=chars,
            times_smaller=sum(map(len, self._sources.values())) / max(chars, 1),
            current_facts_kept=_share_held(texts, current),
            all_facts_kept=_share_held(texts, self._facts),
            facts_invented=sum(len(invented_in(text, self._known[key])) for key, text in texts.items()),
            outdated_as_current=sum(
                len(held_by(spoken_as_current(text), self._facts[key] - current[key]))
                for key, text in texts.items()
            ),
            recall_before=recall_before,
            recall_after=recall_after,
            tokens=stats["tokens_today"],
            seconds=seconds,
            fallbacks=stats["fallbacks"],
        )

    def _recall(self, memory: AgentMemory) -> float:
        """How often one of the first hits is the right key, and shows the fact."""
        found = sum(
            any(
                hit.key == key and held_by(f"{hit.passage}\n{hit.text}", {fact})
                for hit in memory.search(query, _HITS)
            )
            for key, query, fact in self._questions
        )
        return 100 * found / max(len(self._questions), 1)


def _present(editions: list[Edition]) -> list[Edition]:
    return editions[
        max((index for index, edition in enumerate(editions) if not edition.is_append), default=0) :
    ]


def _share_held(texts: dict[str, str], facts: dict[str, set[str]]) -> float:
    total = sum(map(len, facts.values()))
    return 100 * sum(len(held_by(texts[key], facts[key])) for key in facts) / total if total else 100.0
