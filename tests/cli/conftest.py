import io
import json
import shlex
import sys

import pytest

from agent_memory.cli.main import main


@pytest.fixture
def run(capsysbinary, monkeypatch, location):
    monkeypatch.setenv("AGENT_MEMORY_DATA_DIR", str(location))
    for name in ("PROVIDER", "BASE_URL"):
        monkeypatch.delenv(f"AGENT_MEMORY_LLM_{name}", raising=False)

    def run(line, *words, stdin=b"", code=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        assert main([*shlex.split(line), *map(str, words)]) == code
        printed = capsysbinary.readouterr()
        run.stderr = printed.err.decode()
        return json.loads(printed.out) if "--json" in line else printed.out.decode()

    return run
