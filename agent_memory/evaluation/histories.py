"""Reads the histories to merge, from JSON Lines files or from a store."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from agent_memory.clock import parse_time
from agent_memory.errors import InvalidInputError
from agent_memory.memory import AgentMemory
from agent_memory.store.keys import check_key, check_text


class Edition(NamedTuple):
    at: datetime
    text: str
    is_append: bool = False


Histories = dict[str, list[Edition]]
"""By key, oldest first."""


def in_store(memory: AgentMemory) -> Histories:
    histories = {
        key: [Edition(v.at, v.text, v.kind == "append") for v in memory.history(key) if v.is_original]
        for key in memory.keys()  # noqa: SIM118
    }
    return {key: editions for key, editions in histories.items() if len(editions) > 1}


def in_files(path: Path) -> Histories:
    """A line is a version (`date`, `text` and maybe `key`), or a timeline (`subject` and dated `values`)."""
    files = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
    histories: Histories = defaultdict(list)
    for file in files:
        name = (file.relative_to(path).as_posix() if path.is_dir() else file.name).removesuffix(".jsonl")
        data = file.read_bytes()
        try:
            lines = data.decode(json.detect_encoding(data)).split("\n")
        except UnicodeDecodeError:
            raise InvalidInputError(f"{file} is not valid UTF-8") from None
        for number, line in enumerate(lines, 1):
            try:
                for key, edition in _editions(name, json.loads(line)) if line.strip() else ():
                    check_key(key)
                    check_text(edition.text)
                    histories[key].append(edition)
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                cause = f"it has no {error}" if isinstance(error, KeyError) else error
                raise InvalidInputError(f"{file}, line {number}: {cause}") from None
    return {key: sorted(editions, key=lambda edition: edition.at) for key, editions in histories.items()}


def _editions(name: str, line: Any) -> Iterator[tuple[str, Edition]]:
    if "values" in line:
        for value in line["values"]:
            yield (
                line["subject"],
                Edition(parse_time(value["from"], "from"), f"{line['subject']}: {value['value']}"),
            )
    else:
        yield (
            line.get("key", name),
            Edition(parse_time(line["date"], "date"), line["text"], line.get("kind") == "append"),
        )
