"""How much of the evidence for a question the default search finds.

    uv run python -m bench.recall DATA [--sets locomo beam] [--every 4]

DATA holds `recall/<set>.jsonl.gz`, one history a line, and `facts/updates.jsonl`.
"""

import argparse
import gzip
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import fmean

from agent_memory import AgentMemory, Config

SETS = ("locomo", "beam", "longmemeval", "facts")


def recall_at_10(memory: AgentMemory, path: Path, every: int) -> Iterator[tuple[str, float]]:
    """For each question, its kind and the share of its evidence among the hits."""
    with gzip.open(path) as lines:
        for number, history in enumerate(map(json.loads, islice(lines, 0, None, every))):
            space = memory.namespace(f"history-{number}")
            for turn in history["turns"]:
                metadata = {"speaker": turn["speaker"], "session": turn["session"]}
                space.put(turn["key"], turn["text"], metadata=metadata, at=turn["time"])
            for question in history["questions"]:
                hits = space.search(question["question"], limit=10, now=question["asked_at"])
                if hits.vectors_behind:
                    raise RuntimeError(f"{history['id']} was searched before it was embedded")
                evidence = set(question["evidence"])
                yield question["kind"], len(evidence & {hit.key for hit in hits}) / len(evidence)


def top_1(memory: AgentMemory, path: Path) -> Iterator[tuple[str, float]]:
    """For each question, its list of facts and whether the first hit holds an answer."""
    for facts in map(json.loads, path.read_text().splitlines()):
        space = memory.namespace(facts["id"])
        for number, fact in enumerate(facts["facts"]):
            space.put(f"facts/{number}", fact)
        for question in facts["questions"]:
            first = space.search(question["question"], limit=1)[0].text.lower()
            yield facts["id"], any(answer.lower() in first for answer in question["answers"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth history")
    arguments = parser.parse_args()

    # Neither setting touches ranking: one skips syncs, the other has a search wait for all vectors.
    config = Config()
    config.lsm.durability = "process"
    config.search.max_wait_passages = 10**9
    print("| Set | Measure | Kind | Questions | Percent |\n|---|---|---|--:|--:|")
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as folder, AgentMemory(folder, config=config) as memory:
            if name == "facts":
                measure, scores = "top-1", list(top_1(memory, arguments.data / "facts" / "updates.jsonl"))
            else:
                path = arguments.data / "recall" / f"{name}.jsonl.gz"
                measure, scores = "recall@10", list(recall_at_10(memory, path, arguments.every))
        by_kind = defaultdict(list)
        for kind, score in scores:
            by_kind[kind].append(score)
        for kind, values in [("all", [score for _, score in scores]), *sorted(by_kind.items())]:
            print(f"| {name} | {measure} | {kind} | {len(values)} | {100 * fmean(values):.1f} |", flush=True)


if __name__ == "__main__":
    main()
