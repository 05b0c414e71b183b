"""How much of the evidence for a question the default search finds, by kind of question.

    uv run --group peers python -m bench.recall DATA [--peers] [--remember] [--rerank] [--cache FILE]

DATA holds `recall/<set>.jsonl.gz`, one history a line, and `facts/updates.jsonl`.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

from agent_memory import AgentMemory, LocalReranker
from agent_memory.models.embedder import Embedder
from bench.harness import print_table
from bench.recall_peers import PEERS, Memory, Search
from bench.recall_sets import SETS, histories, load, recall, scratch_store
from bench.vector_cache import CachingEmbedder

_SESSIONS, _HITS_FOR_SESSIONS = 5, 100
_PUT, _REMEMBER = "Agent Memory", "Through remember"
_namespaces = map(str, count())

Scores = Iterator[tuple[str, str, float]]
"""For each question: a measure, a system and its score."""


@contextmanager
def _peers(memories: list[Memory], embedder: Embedder | None) -> Iterator[dict[str, Search]]:
    with ExitStack() as stack:
        yield (
            {name: stack.enter_context(peer(memories, embedder)) for name, peer in PEERS.items()}
            if embedder
            else {}
        )


def _ours(spaces: dict[str, AgentMemory], **options: Any) -> dict[str, Search]:
    def search(space: AgentMemory, query: str, limit: int) -> list[str]:
        return [hit.key for hit in space.search(query, limit, **options)]

    return {system: partial(search, space) for system, space in spaces.items()}


def conversation_scores(
    memory: AgentMemory, name: str, history: dict[str, Any], embedder: Embedder | None, remembers: bool
) -> Scores:
    spaces = {_PUT: load(memory, next(_namespaces), history)}
    spaces |= {_REMEMBER: load(memory, next(_namespaces), history, remembers=True)} if remembers else {}
    sessions = {turn["key"]: turn["session"] for turn in history["turns"]}
    with _peers(
        [(turn["key"], turn["speaker"], turn["text"]) for turn in history["turns"]], embedder
    ) as peers:
        for question in history["questions"]:
            for system, search in (_ours(spaces, now=question["asked_at"]) | peers).items():
                share = recall(search(question["question"], 10), question)
                yield from ((measure, system, share) for measure in ("Recall@10", f"- {question['kind']}"))
                if name == "longmemeval":
                    found = dict.fromkeys(
                        sessions[key] for key in search(question["question"], _HITS_FOR_SESSIONS)
                    )
                    is_whole = {sessions[key] for key in question["evidence"]} <= set(list(found)[:_SESSIONS])
                    yield "All evidence conversations in the top 5", system, is_whole


def fact_scores(
    memory: AgentMemory, facts: dict[str, Any], embedder: Embedder | None, remembers: bool
) -> Scores:
    texts = {f"facts/{n}": fact for n, fact in enumerate(facts["facts"])}
    spaces = {system: memory.namespace(next(_namespaces)) for system in [_PUT, *[_REMEMBER] * remembers]}
    spaces[_PUT].put_many(texts)
    if remembers:
        for key, text in texts.items():
            spaces[_REMEMBER].remember(text, key=key)
        spaces[_REMEMBER].facts.catch_up()
    ours = _ours(spaces) | (_ours({"Without the graph": spaces[_REMEMBER]}, graph=False) if remembers else {})
    with _peers([(key, "", text) for key, text in texts.items()], embedder) as peers:
        for question in facts["questions"]:
            for system, search in (ours | peers).items():
                limit = 10 if facts["id"].startswith("mh") else 1
                found = " ".join(texts[key] for key in search(question["question"], limit)).lower()
                is_found = any(answer.lower() in found for answer in question["answers"])
                yield f"Top-{limit}, {facts['id']}", system, is_found


def _report(title: str, scores: Scores) -> None:
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for measure, system, score in scores:
        results[measure][system].append(score)
    rows = [
        [
            measure,
            str(len(found[_PUT])),
            *(f"{100 * fmean(values):.1f}" for values in found.values()),
        ]
        for measure, found in sorted(results.items(), key=lambda item: (item[0] != "Recall@10", item[0]))
    ]
    print_table(title, ["Percent", "Questions", *next(iter(results.values()))], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=[*SETS, "facts"], default=[*SETS, "facts"])
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--remember", action="store_true", help="also through remember, with no chat model")
    parser.add_argument("--rerank", action="store_true", help="with the local cross-encoder")
    parser.add_argument("--cache", type=Path, help="keeps vectors between runs")
    parser.add_argument("--postgres", metavar="URL", help="on this database, in place of a folder")
    args = parser.parse_args()
    embedder = CachingEmbedder(args.cache)
    for_peers = embedder if args.peers else None
    for name in args.sets:
        with scratch_store(embedder, LocalReranker() if args.rerank else None, args.postgres) as memory:
            if name == "facts":
                lines = (args.data / "facts" / "updates.jsonl").read_bytes().splitlines()
                parts = (fact_scores(memory, json.loads(line), for_peers, args.remember) for line in lines)
            else:
                parts = (
                    conversation_scores(memory, name, h, for_peers, args.remember)
                    for h in histories(args.data, name)
                )
            _report(name, (score for part in parts for score in part))


if __name__ == "__main__":
    main()
