"""What a coding agent runs before each turn: `python -m agent_memory.coding_agents.hook PLATFORM [OPTIONS]`.

It reads the turn as JSON and prints the memories as JSON, or nothing. Whatever happens, it exits with 0.
"""

import gc
import json
import os
import sys
import threading
from typing import NoReturn

from agent_memory.coding_agents.options import Options, is_switched_off
from agent_memory.coding_agents.platforms import PLATFORMS

_MAX_INPUT_BYTES = 16 * 1024 * 1024
_ending = threading.Lock()


def main(name: str, *words: str) -> str:
    options = Options.of_words(words).with_environment()
    threading.Timer(options.seconds, _end, ["", f"it took over {options.seconds} s"]).start()
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES)
    if is_switched_off():
        return ""
    turn = json.loads(data)
    if not (isinstance(turn, dict) and isinstance(turn.get("prompt"), str)):
        raise ValueError('standard input must be a JSON object with a "prompt"')

    environment = dict(os.environ)
    # Downloading is for the indexer, which has the time. NumPy's pool of threads takes long to start.
    os.environ.update(HF_HUB_OFFLINE="1", OPENBLAS_NUM_THREADS="1")
    for variable in (each for each in environment if each.startswith("AGENT_MEMORY_RERANK_")):
        del os.environ[variable]
    from agent_memory.coding_agents.indexer import start
    from agent_memory.coding_agents.recall import recalled

    folder = turn.get("cwd") or os.getcwd()
    context = recalled(turn["prompt"], folder, options, lambda name: start(name, options, environment))
    if context and (file := PLATFORMS[name].hook_file):
        return json.dumps({"hookSpecificOutput": {"hookEventName": file.event, "additionalContext": context}})
    return context and json.dumps({"context": context})


def _end(output: str, fault: str = "") -> NoReturn:
    """Skips Python's own ending, which is slow and has nothing to save."""
    with _ending:
        try:
            print(output, end="", flush=True)
            if fault:
                print(f"agent-memory: no recall: {fault}", file=sys.stderr, flush=True)
        finally:
            os._exit(0)


if __name__ == "__main__":
    gc.disable()
    try:
        _end(main(*sys.argv[1:]))
    except BaseException as error:
        _end("", " ".join(str(error).split())[:500] or type(error).__name__)
