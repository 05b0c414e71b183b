"""Commands that bring files in and write them out."""

from argparse import Namespace
from pathlib import Path

from agent_memory import InvalidInputError, import_folder
from agent_memory.cli import output
from agent_memory.cli.command import Result, argument, command, opened


@command(
    "import",
    argument("folder", metavar="FOLDER", type=lambda path: Path(path).expanduser()),
    argument("--prefix", default="", help="put the files under this prefix"),
)
def import_(args: Namespace) -> Result:
    """Store each Markdown file in a folder under its path."""
    if not args.folder.is_dir():
        raise InvalidInputError(f"{args.folder} is not a folder")
    with opened(args, create=True) as memory, output.progress_bar("Importing", "file") as progress:
        report = import_folder(memory, args.folder, prefix=args.prefix, progress=progress)
    lines = [
        f"{path}: imported, but its front matter is invalid: {why}" for path, why in report.faults.items()
    ]
    lines += [f"{path}: skipped: {why}" for path, why in report.skipped.items()]
    lines.append(
        f"Imported {output.count(report.imported, 'file')}; {report.unchanged:,} unchanged,"
        f" {len(report.skipped):,} skipped, {len(report.faults):,} with invalid front matter."
    )
    data = {name: getattr(report, name) for name in ("imported", "unchanged", "faults", "skipped")}
    return Result(data, "\n".join(lines), exit_code=1 if report.skipped else 0)
