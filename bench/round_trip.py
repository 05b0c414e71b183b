"""Checks that real files and real histories come back unchanged after merging, compacting and reopening.

    uv run python -m bench.round_trip DATA

DATA holds `markdown/`, a folder of Markdown files, and `histories/**/*.jsonl`: one version a line, oldest
first, each with its `date` and `text`.
"""

import argparse
import json
import sys
import tempfile
import unicodedata
from pathlib import Path

from agent_memory import AgentMemory, SemanticCompactor, import_folder


def changed_files(root: Path, folder: str) -> list[str]:
    with AgentMemory(folder) as memory:
        report = import_folder(memory, root)
        memory.compact()
    with AgentMemory(folder) as memory:
        stored = dict(memory.scan())
    print(f"{report.imported} files imported, {len(report.faults)} with invalid front matter")
    names = {
        unicodedata.normalize("NFC", path.relative_to(root).as_posix()): path for path in root.rglob("*.md")
    }
    return [name for name, path in names.items() if stored.get(name) != path.read_bytes().decode()]


def changed_histories(root: Path, folder: str) -> list[str]:
    histories = {
        path.relative_to(root).as_posix(): list(map(json.loads, path.read_bytes().splitlines()))
        for path in root.rglob("*.jsonl")
    }
    with AgentMemory(folder, compactor=SemanticCompactor(provider="local")) as memory:
        for key, versions in histories.items():
            for version in versions:
                memory.put(key, version["text"], at=version["date"])
        memory.compact()
    with AgentMemory(folder) as memory:
        stored = {key: sorted(memory.history(key), key=lambda version: version.seq) for key in histories}
    merged = sum(bool(versions[-1].sources) for versions in stored.values())
    print(
        f"{sum(map(len, histories.values()))} versions of {len(histories)} documents, {merged} of them merged"
    )
    return [
        key
        for key, versions in histories.items()
        if [version.text for version in stored[key] if version.is_original] != [v["text"] for v in versions]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        changed = changed_files(data / "markdown", f"{folder}/files")
        changed += changed_histories(data / "histories", f"{folder}/histories")
    if changed:
        sys.exit(f"Changed or missing: {', '.join(changed)}")
    print("Everything came back unchanged.")


if __name__ == "__main__":
    main()
