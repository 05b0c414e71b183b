"""Saves a namespace's index, in a process that outlives the read-only hook which found it behind."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Mapping
from hashlib import blake2b
from pathlib import Path

from agent_memory.clock import system_clock
from agent_memory.coding_agents.options import Options, python_running
from agent_memory.paths import DATA_DIR_VARIABLE

_REST_AFTER_FAILURE_SECONDS = 300
_NICENESS = 10


def start(namespace: str, options: Options, environment: Mapping[str, str]) -> None:
    """Unless one is running, or has just failed. Its log is its lock, and is empty unless it failed."""
    words = [namespace, *options._replace(data_dir=None).store_words()]
    if options.data_dir:  # A URL may hold a password, and any user can read a command line.
        environment = {**environment, DATA_DIR_VARIABLE: options.data_dir}
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "agent-memory").expanduser()
    digest = blake2b(ascii([words, environment.get(DATA_DIR_VARIABLE)]).encode(), digest_size=8)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(folder / f"indexer-{digest.hexdigest()}.log", "ab") as log:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            status = os.fstat(log.fileno())
            if status.st_size and 0 <= system_clock() - status.st_mtime < _REST_AFTER_FAILURE_SECONDS:
                return
            log.truncate(0)
            # It has none of the hook's pipes, or the agent would wait for it to close them.
            subprocess.Popen(
                [*python_running(__name__), *words],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            )
    except OSError:
        return  # Recall works without it.


def main(namespace: str, *words: str) -> None:
    from agent_memory import AgentMemory

    os.nice(_NICENESS)
    options = Options.of_words(words)
    with AgentMemory(config=options.settings()) as memory:
        view = options.view_of(memory, namespace)
        if view.facts.backlog().unread:
            view.facts.catch_up()
        view.index(with_facts=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        sys.exit(1)
