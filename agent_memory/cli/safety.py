"""Commands that guard against damage and recover from it."""

from argparse import Namespace
from dataclasses import asdict

from agent_memory import check_store, repair_store
from agent_memory.cli import output
from agent_memory.cli.command import Result, argument, command, config_of, opened


@command("check")
def check(args: Namespace) -> Result:
    """Verify every file of the store."""
    with output.working("Checking"):
        report = check_store(config_of(args).lsm.data_dir)
    lines = [f"Invalid front matter in {fault}" for fault in report.front_matter_faults] + report.problems
    lines.append(
        "The store is damaged. Run `agent-memory repair`." if report.problems else "The store is sound."
    )
    return Result(asdict(report), "\n".join(lines), exit_code=1 if report.problems else 0)


@command("repair")
def repair(args: Namespace) -> Result:
    """Rebuild indexes, salvage what is sound, and set damaged bytes aside."""
    with output.working("Repairing"):
        report = repair_store(config_of(args).lsm.data_dir)
    lines = [*report.problems, "Repaired." if report.problems else "There was nothing to repair."]
    if report.kept:
        lines.append("Unreadable bytes are kept in these files. An erase removes any that may hold its keys.")
        lines += [f"  {path}" for path in report.kept]
    return Result(asdict(report), "\n".join(lines))


@command("backup", argument("target", metavar="FOLDER", help="a new or an empty folder"))
def backup(args: Namespace) -> Result:
    """Copy the whole store, which may be in use."""
    with opened(args) as memory, output.working("Copying"):
        path = memory.backup(args.target)
    return Result({"path": path}, f"Backed up to {path}.")
