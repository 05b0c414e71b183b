"""The benchmark that ships with the product."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from agent_memory import InvalidInputError
from agent_memory.cli import output
from agent_memory.cli.command import COMPACTOR, Result, argument, command, compactor_of, config_of, opened


def _path(text: str) -> Path:
    return Path(text).expanduser()


@command(
    "bench",
    argument("name", choices=["compaction"]),
    argument(
        "path",
        metavar="PATH",
        nargs="?",
        type=_path,
        help="a .jsonl file or a folder of them (default: the store)",
    ),
    *COMPACTOR,
    argument("--plot", metavar="FILE", type=_path, default="compaction.svg", help="default: compaction.svg"),
)
def bench(args: Namespace) -> Result:
    """Compare ways of keeping histories: all, the newest, the local merger and a model."""
    from agent_memory.evaluation import compaction, histories, plot

    if args.plot.suffix.lower() != ".svg" or not args.plot.parent.is_dir():
        raise InvalidInputError(f"--plot must name an .svg file in a folder that exists, not {args.plot}")
    if args.path is None:
        with opened(args, read_only=True) as memory:
            found = histories.in_store(memory)
    elif args.path.exists():
        found = histories.in_files(args.path)
    else:
        raise InvalidInputError(f"{args.path} does not exist")
    with output.progress_bar("Merging", "key") as progress:
        scores = compaction.compare(found, compactor_of(args), config_of(args), progress)
    args.plot.write_text(plot.svg_of(scores), encoding="utf-8")

    rows = [
        [title, *(form.format(getattr(s, name)) for s in scores)]
        for name, (title, form) in plot.MEASURES.items()
    ]
    versions = sum(map(len, found.values()))
    lines = [f"{output.count(len(found), 'key')} with {output.count(versions, 'version')}", ""]
    lines += [output.table(["", *(score.method for score in scores)], rows), ""]
    if scores[-1].fallbacks:
        lines.append(
            f"The local merger stood in for the model on {output.count(scores[-1].fallbacks, 'key')}."
        )
    lines.append(f"The plot is in {args.plot}.")
    return Result({"scores": list(map(asdict, scores)), "plot": str(args.plot)}, "\n".join(lines))
