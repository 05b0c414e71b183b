"""Export and import, against reading and writing the same memories in Python."""

from pathlib import Path

from agent_memory import AgentMemory, export_folder, import_folder
from bench.surfaces import MEMORIES, Overhead, compared, filled

_RUNS = 5


def measure(folder: Path) -> list[Overhead]:
    with filled(folder / "store") as memory, AgentMemory(folder / "target") as target:
        texts = dict(memory.scan())
        notes = folder / "notes"
        notes.mkdir()
        for number, text in enumerate(texts.values()):
            (notes / f"{number}.md").write_text(text)

        def read_all(_: int) -> object:
            return [memory.history(key) for key in texts]

        return [
            compared(
                f"export {MEMORIES:,} memories, or read their histories",
                read_all,
                lambda run: export_folder(memory, folder / f"export-{run}"),
                _RUNS,
            ),
            compared(
                f"import {MEMORIES:,} new files, or put_many",
                lambda run: target.namespace(f"put-{run}").put_many(texts),
                lambda run: import_folder(target.namespace(f"import-{run}"), notes),
                _RUNS,
            ),
            compared(
                f"import {MEMORIES:,} unchanged files, or read their histories",
                read_all,
                lambda _: import_folder(target.namespace("import-0"), notes),
                _RUNS,
            ),
        ]
