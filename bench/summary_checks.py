"""How many faulty summaries the checks reject, and how many faithful ones they accept.

    uv run python -m bench.summary_checks [--part tuning]

The cases are model-written and model-labelled. Read `held_out.jsonl` only to replace it: it is for reporting.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from agent_memory import Message, Reply, SemanticCompactor, Version
from agent_memory.clock import parse_time
from bench.harness import print_table

_CASES = Path(__file__).with_name("summary_cases")


class _Answering:
    def __init__(self, text: str) -> None:
        self._text = text
        self.calls = 0

    def complete(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        self.calls += 1
        return Reply(self._text if self.calls == 1 else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", choices=["held_out", "tuning"], default="held_out")
    cases, accepted, unasked, start = Counter[str](), Counter[str](), 0, time.perf_counter()
    for history in map(json.loads, (_CASES / f"{parser.parse_args().part}.jsonl").read_bytes().splitlines()):
        versions = [
            Version(seq, version["kind"], parse_time(version["at"], "at"), version["text"], dated=True)
            for seq, version in enumerate(history["versions"], 1)
        ]
        for summary in history["summaries"]:
            merge = SemanticCompactor(chat=(chat := _Answering(summary["text"]))).merge(
                history["key"], versions
            )
            if not (merge and chat.calls):
                unasked += 1
                continue
            for label in [summary["label"]] + ["all faulty"] * (summary["label"] != "faithful"):
                cases[label] += 1
                accepted[label] += not merge.fell_back
    rows = [
        [label, str(count), str(accepted[label]), f"{accepted[label] / count:.1%}"]
        for label, count in cases.items()
    ]
    print_table(f"In {time.perf_counter() - start:.0f} s", ["Summaries", "Cases", "Accepted", "Share"], rows)
    print(f"\nLeft out, since their history needs no model: {unasked}")


if __name__ == "__main__":
    main()
