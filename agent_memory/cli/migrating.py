"""The command that moves a store."""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict

from agent_memory import migrate as migrate_store
from agent_memory.cli import output
from agent_memory.cli.command import Result, argument, command
from agent_memory.errors import InvalidInputError
from agent_memory.progress import Progress

_NARROWING = ("data_dir", "namespace", "agent", "visibility", "audience")


class _Bars(ExitStack):
    """One for each stage in turn."""

    _stage: str | None = None
    _update: Progress | None = None

    def show(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self.close()
            self._stage = stage
            self._update = self.enter_context(output.progress_bar(stage.capitalize(), "key"))
        if self._update:
            self._update(done, total)


@command(
    "migrate",
    argument("source", metavar="SOURCE", help="a folder or a postgresql:// URL; it is only read"),
    argument("target", metavar="TARGET", help="a new store of either kind, or an earlier run's"),
)
def migrate(args: Namespace) -> Result:
    """Copy a whole store with its history and vectors, and verify it. Run it again to resume or catch up."""
    if any(getattr(args, option) is not None for option in _NARROWING):
        raise InvalidInputError("migrate copies all of SOURCE, and takes no other folder, namespace or agent")
    with _Bars() as bars:
        report = migrate_store(args.source, args.target, progress=bars.show)
    lines = [
        f"{report.target} is a verified copy of {report.source}.",
        f"Memories: {report.memories:,}. Records: {report.records:,}. Vectors: {report.vectors:,}.",
        f"This run copied {output.count(report.copied, 'key')} and removed {report.removed:,}.",
    ]
    return Result(asdict(report), "\n".join(lines))
