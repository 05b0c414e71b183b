"""How often `ask` answers rightly, as a judge model sees it. It needs a chat model, and spends its tokens.

    AGENT_MEMORY_LLM_PROVIDER=openai uv run python -m bench.answers DATA --judge-provider anthropic

Each history goes in through `remember`. The config file and the environment choose the models for
`remember` and `ask`, as they do for the product. Use another vendor's model as the judge, if you can.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import BaseModel
from tqdm import tqdm

from agent_memory import AgentMemory, Config, ModelConfig
from agent_memory.models.chat import Chat
from agent_memory.models.config import ASK, chosen_for
from agent_memory.models.for_cognition import connected
from agent_memory.models.structured import UnusableAnswerError, answer_of
from bench.harness import print_table
from bench.recall_sets import SETS, History, histories, load

_INSTRUCTIONS = """\
Judge whether "answer" answers "question" as "reference" does. Wording and extra detail do not matter; a
missing, different or hedged fact does. An "answer" of null is an abstention, which is right only if the
reference says that the question cannot be answered.
Answer {"reasoning": "...", "is_correct": true or false}."""


class _Judgement(BaseModel):
    reasoning: str
    is_correct: bool


def _outcomes(
    memory: AgentMemory, judge: Chat, history: History, most: int | None
) -> Iterator[dict[str, Any]]:
    for question in islice((each for each in history["questions"] if each["answer"]), most):
        answer = memory.ask(question["question"], now=question["asked_at"])
        data = {"question": question["question"], "reference": question["answer"], "answer": answer.text}
        try:
            is_correct = answer_of(judge, _INSTRUCTIONS, data, _Judgement, 400).is_correct
        except UnusableAnswerError:
            is_correct = None
        yield {
            "kind": question["kind"],
            "correct": bool(is_correct),
            "abstained": answer.abstained,
            "unjudged": is_correct is None,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--histories", type=int, help="only so many of each set")
    parser.add_argument("--questions", type=int, help="only so many of each history")
    parser.add_argument("--no-extraction", action="store_true", help="let no model read the turns")
    parser.add_argument(
        "--tokens", type=int, default=5_000_000, help="the budget for each set, without the judge"
    )
    for name in ("provider", "model", "base-url"):
        parser.add_argument(f"--judge-{name}", help="by default, that of ask")
    args = parser.parse_args()

    config = Config.load()
    config.lsm.durability, config.budget.daily_tokens = "process", args.tokens
    config.background.uses_models = not args.no_extraction
    if not (asking := chosen_for(ASK, ModelConfig(), config.models)).has_destination:
        parser.error("name a model in AGENT_MEMORY_LLM_PROVIDER or the config file")
    judging = chosen_for(
        ASK, ModelConfig(args.judge_provider, args.judge_model, args.judge_base_url), config.models
    )
    answerer, judge = connected(asking, ASK), connected(judging, ASK)
    if not (answerer and judge):
        parser.error("this needs a chat model, not the provider local")

    for name in args.sets:
        by_kind = defaultdict[str, list[dict[str, Any]]](list)
        with tempfile.TemporaryDirectory() as folder, AgentMemory(folder, config=config) as memory:
            for number, history in enumerate(
                tqdm(histories(args.data, name)[: args.histories], name, disable=None)
            ):
                space = load(memory, str(number), history, remembers=True)
                space.index()
                space.wait()
                if delay := space.stats()["cognition"]["delayed_by"]:
                    raise SystemExit(f"{delay}. Raise --tokens.")
                for outcome in _outcomes(space, judge.chat, history, args.questions):
                    by_kind["All"].append(outcome)
                    by_kind[f"- {outcome['kind']}"].append(outcome)
            tokens = memory.stats()["compaction"]["tokens_today"]
        measures = ("correct", "abstained", "unjudged")
        rows = [
            [
                kind,
                str(len(found)),
                *(f"{100 * fmean(each[measure] for each in found):.1f}" for measure in measures),
            ]
            for kind, found in by_kind.items()
        ]
        title = f"{name}: {answerer.name} in {tokens:,} tokens, judged by {judge.name}"
        print_table(title, ["Percent", "Questions", *map(str.title, measures)], rows)


if __name__ == "__main__":
    main()
