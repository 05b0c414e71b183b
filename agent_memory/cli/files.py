"""Commands that bring files in and write them out."""

import sys
from argparse import Namespace
from dataclasses import asdict

from agent_memory import plain
from agent_memory.cli import output
from agent_memory.cli.command import Result, argument, command, opened
from agent_memory.files.exporting import export_folder
from agent_memory.files.importing import ImportReport, checked_source, import_folder
from agent_memory.files.watching import watch_folder


@command(
    "import",
    argument("path", metavar="PATH", help="a folder, or a .md, .jsonl, .json or .zip file"),
    argument("--prefix", default="", help="put the keys under this prefix"),
    argument("--watch", action="store_true", help="keep importing each change"),
    argument("--force", action="store_true", help="let files replace newer and deleted memories"),
)
def import_(args: Namespace) -> Result:
    """Store Markdown files, an export, JSON Lines or chat transcripts. Only changes are stored."""
    checked_source(args.path, args.prefix)  # So that a mistyped path creates no store.
    with opened(args, create=True) as memory:
        if args.watch:
            for report in watch_folder(memory, args.path, prefix=args.prefix, force=args.force):
                text = plain.to_json(asdict(report), indent=None) if args.json else _text(report)
                print(output.harmless(text) if sys.stdout.isatty() else text, flush=True)
        with output.progress_bar("Importing", "file") as progress:
            report = import_folder(memory, args.path, prefix=args.prefix, force=args.force, progress=progress)
    return Result(asdict(report), _text(report), exit_code=1 if report.skipped else 0)


@command(
    "export",
    argument("folder", metavar="FOLDER", help="a new folder, or that of an earlier export"),
    argument("--force", action="store_true", help="overwrite edits that have not been imported"),
)
def export(args: Namespace) -> Result:
    """Write each memory as a Markdown file. Importing the folder brings back all of them, with history."""
    with opened(args) as memory, output.progress_bar("Exporting", "file") as progress:
        report = export_folder(memory, args.folder, force=args.force, progress=progress)
    total = _total(
        f"Wrote {output.count(report.written, 'file')}",
        {"unchanged": report.unchanged, "removed": report.removed, "skipped": len(report.skipped)},
    )
    return Result(asdict(report), "\n".join([*_skips(report.skipped), total]), 1 if report.skipped else 0)


def _text(report: ImportReport) -> str:
    lines = [
        f"{path}: imported, but its front matter is invalid: {why}" for path, why in report.faults.items()
    ]
    lines += [f"{former}: moved to {key}" for former, key in report.moved.items()]
    others = {
        "unchanged": report.unchanged,
        "moved": len(report.moved),
        "changed or deleted in the store, and left so": len(report.stale),
        "skipped": len(report.skipped),
        "with invalid front matter": len(report.faults),
    }
    imported = f"Imported {report.imported:,} {'memory' if report.imported == 1 else 'memories'}"
    return "\n".join([*lines, *_skips(report.skipped), _total(imported, others)])


def _skips(skipped: dict[str, str]) -> list[str]:
    return [f"{path}: skipped: {why}" for path, why in skipped.items()]


def _total(start: str, others: dict[str, int]) -> str:
    return "; ".join([start, *(f"{number:,} {what}" for what, number in others.items() if number)]) + "."
