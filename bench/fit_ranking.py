"""Fits the ranking's weights and the score's baseline, cross-validates them, and ablates each signal.

uv run python -m bench.fit_ranking DATA [--cache FILE]
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from agent_memory import AgentMemory
from agent_memory.search import ranking, signals
from agent_memory.search.arrays import Array
from bench.harness import print_table
from bench.recall_sets import SETS, histories, load, scratch_store
from bench.vector_cache import CachingEmbedder

_CHOSEN = ("exact token", "importance", "recency")
_FITTED = [name for name in signals.WEIGHTS if name not in _CHOSEN]
_FOLDS = 5
_SHRINKAGE = 0.004


class Case(NamedTuple):
    history: int
    signals: Array
    """A row for each candidate, and a column for each of `_FITTED`."""
    worth: Array
    """Each candidate's share of the question's evidence."""
    absolute: Array


def _case(space: AgentMemory, history: int, question: dict[str, Any], now: str, evidence: set[str]) -> Case:
    with patch.object(signals, "measure", wraps=signals.measure) as measure:
        space.search(question["question"], 10, now=now)
    found, _, scopes = measure.call_args.args
    measured = signals.measure(*measure.call_args.args)
    keys = [
        scopes[scope].segment.keys[doc]
        for scope, doc in zip(found.table["scope"], found.table["doc"], strict=True)
    ]
    return Case(
        history,
        np.array([measured[name] for name in _FITTED], float).T,
        np.array([key in evidence for key in keys]) / max(len(evidence), 1),
        np.array(list(ranking.absolute_measures(found).values())),
    )


def collect(data: Path, cache: Path | None) -> Iterator[tuple[str, Case, Case]]:
    """For each question its case, and that of an unrelated query: a question from another set."""
    sets, rng = {name: histories(data, name) for name in SETS}, random.Random(0)
    for name, own in sets.items():
        others = [
            [q for history in sets[other] for q in history["questions"]] for other in sets if other != name
        ]
        with scratch_store(CachingEmbedder(cache)) as memory:
            for number, history in enumerate(own):
                space = load(memory, str(number), history)
                for question in history["questions"]:
                    unrelated, now = rng.choice(rng.choice(others)), question["asked_at"]
                    yield (
                        name,
                        _case(space, number, question, now, set(question["evidence"])),
                        _case(space, number, unrelated, now, set()),
                    )


def fit(sets: Sequence[Sequence[Case]], used: Array) -> Array:
    """Newton's method on a softmax over each question's candidates. Every set counts the same."""
    weights = np.zeros(len(used))
    for damping in (0.3, 0.3, 1, 1, 1, 1):
        gradient, curvature = _SHRINKAGE * weights, _SHRINKAGE * np.eye(len(used))
        for cases in sets:
            for case in cases:
                columns = case.signals * used
                odds = np.exp((scores := columns @ weights) - scores.max())
                shares = odds / odds.sum()
                centred = columns - shares @ columns
                gradient -= case.worth @ centred / len(cases)
                curvature += case.worth.sum() * (centred.T * shares) @ centred / len(cases)
        weights -= damping * np.linalg.solve(curvature, gradient)
    return weights


def _recall(case: Case, weights: Array) -> float:
    return float(case.worth[(case.signals @ weights).argsort()[-10:]].sum())


def _hits_over_half(case: Case, weights: Array) -> Array:
    """Those of the best ten that `min_score=0.5` lets through."""
    scores = case.signals @ weights
    baseline = min(case.absolute @ list(ranking.BASELINE.values()), ranking.MAX_BASELINE)
    best = scores.argsort()[-10:]
    return np.asarray(best[ranking.SCALE * scores[best] + baseline >= 0])


def _min_score_shares(related: Sequence[Case], unrelated: Sequence[Case], weights: Array) -> list[str]:
    empty = np.mean([not len(_hits_over_half(case, weights)) for case in unrelated])
    kept = sum(case.worth[_hits_over_half(case, weights)].sum() for case in related)
    return [f"{100 * share:.1f}" for share in (empty, kept / sum(_recall(case, weights) for case in related))]


def cross_validated(sets: Sequence[Sequence[Case]], used: Array) -> list[str]:
    """Each history is scored with weights that were fitted without it."""
    folds = [
        fit([[c for c in cases if c.history % _FOLDS != fold] for cases in sets], used)
        for fold in range(_FOLDS)
    ]
    return [
        f"{100 * np.mean([_recall(case, folds[case.history % _FOLDS]) for case in cases]):.1f}"
        for cases in sets
    ]


def fit_baseline(
    related: Sequence[Sequence[Case]], unrelated: Sequence[Sequence[Case]], weights: Array
) -> Array:
    """A logistic fit that tells the best hit of a related query from that of an unrelated one."""
    groups = [(cases, label) for label, sets in enumerate((unrelated, related)) for cases in sets]
    measures = np.array([case.absolute for cases, _ in groups for case in cases])
    offsets = np.array(
        [ranking.SCALE * (case.signals @ weights).max() for cases, _ in groups for case in cases]
    )
    labels, counts = np.array([(label, 1 / len(cases)) for cases, label in groups for _ in cases]).T
    baseline = np.array([0.0, 0.0, -offsets.mean()])
    for _ in range(30):
        shares = 1 / (1 + np.exp(-offsets - measures @ baseline))
        curvature = (measures.T * counts * shares * (1 - shares)) @ measures
        baseline -= 0.5 * np.linalg.solve(curvature, measures.T @ (counts * (shares - labels)))
    return baseline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="keeps vectors between runs")
    args = parser.parse_args()
    found = list(collect(args.data, args.cache))
    related = [[case for source, case, _ in found if source == name] for name in SETS]
    unrelated = [[case for source, _, case in found if source == name] for name in SETS]

    everything = np.ones(len(_FITTED))
    print("Fitted weights:", dict(zip(_FITTED, fit(related, everything).round(2).tolist(), strict=True)))
    rows = [["All signals", *cross_validated(related, everything)]]
    rows += [[f"Without {name}", *cross_validated(related, np.array(_FITTED) != name)] for name in _FITTED]
    print_table("Recall@10, cross-validated by history", ["Percent", *SETS], rows)

    weights = np.array([signals.WEIGHTS[name] for name in _FITTED])
    baseline = fit_baseline(related, unrelated, weights).round(1).tolist()
    print("\nFitted baseline:", dict(zip(ranking.BASELINE, baseline, strict=True)))
    rows = [[name, *_min_score_shares(related[n], unrelated[n], weights)] for n, name in enumerate(SETS)]
    print_table("With min_score=0.5, percent", ["Set", "Unrelated queries with no hit", "Recall kept"], rows)


if __name__ == "__main__":
    main()
