"""The recall hook, which is a new process each turn. Run as a module, this counts what it recalls."""

import json
import re
import subprocess
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_memory import AgentMemory
from agent_memory.coding_agents.options import HOOK_MODULE, Options, python_running
from agent_memory.coding_agents.recall import recalled
from agent_memory.projects import project_namespace
from bench.surfaces import MEMORIES, Overhead, compared, query_of, text_of


def measure(folder: Path) -> list[Overhead]:
    store, known, new = (folder / name for name in ("store", "known", "new"))
    known.mkdir(parents=True)
    new.mkdir()

    def hook(project: Path, run: int) -> None:
        turn = json.dumps({"prompt": query_of(run), "cwd": str(project)}).encode()
        command = [*python_running(HOOK_MODULE), "claude", f"--data-dir={store}"]
        done = subprocess.run(command, input=turn, capture_output=True)
        if done.stderr or bool(done.stdout) != (project == known):
            raise RuntimeError(f"the hook gave {done}")

    with AgentMemory(store) as memory:
        full, empty = (memory.namespace(project_namespace(project)) for project in (known, new))
        full.put_many((f"note/{number}", text_of(number)) for number in range(MEMORIES))
        full.index()
        memory.wait()
        return [
            compared(
                "recall hook", lambda run: full.context(query_of(run)), lambda run: hook(known, run), 10
            ),
            compared(
                "recall hook, in a project with no memories",
                lambda run: empty.context(query_of(run)),
                lambda run: hook(new, run),
                10,
            ),
        ]


def relevance(folder: Path, part: str) -> dict[str, list[str]]:
    """The prompts with each outcome."""
    cases = tomllib.loads(Path(__file__).with_name("recall_prompts.toml").read_text("utf-8"))
    options = Options(str(folder / "store"))
    with AgentMemory(options.data_dir) as memory:
        project = memory.namespace(project_namespace(folder))
        for key, text in cases["notes"].items():
            project.remember(text, key=key)
        project.facts.catch_up()
        project.index(with_facts=True)
    outcomes: dict[str, list[str]] = {}
    related, unrelated = cases[part]["related"], cases[part]["unrelated"]["prompts"]
    for prompt, wanted in {**related, **dict.fromkeys(unrelated)}.items():
        keys = re.findall(r"^\[\d+\] \S+: (\S+)", recalled(prompt, str(folder), options), re.MULTILINE)
        if wanted:
            outcome = "its note alone" if keys == [wanted] else "and others" if wanted in keys else "missed"
        else:
            outcome = "unrelated, with a note" if keys else "unrelated, silent"
        outcomes.setdefault(outcome, []).append(f"{prompt!r:.70} {keys}")
    return outcomes


if __name__ == "__main__":
    for part in ("tuning", "held-out"):
        with TemporaryDirectory() as scratch:
            for name, prompts in relevance(Path(scratch), part).items():
                print(f"{part}, {name}: {len(prompts)}", *prompts, sep="\n  ")
