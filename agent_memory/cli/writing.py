"""Commands that change memories."""

import json
import sys
from argparse import BooleanOptionalAction, Namespace
from contextlib import suppress
from typing import Any

from agent_memory import CorruptionError, InvalidInputError
from agent_memory.cli import output
from agent_memory.cli.command import KEY, META, NotFoundError, Result, argument, command, opened
from agent_memory.cli.fields import fields_of
from agent_memory.clock import system_clock
from agent_memory.facade.arguments import write_of, writes_of
from agent_memory.files.text import decode
from agent_memory.store.keys import MAX_TEXT_BYTES

TEXT = argument("text", metavar="TEXT", nargs="?", help="by default, standard input")
AT = argument("--at", metavar="TIME", help="when the text became true, in ISO 8601 (default: now)")


@command(
    "put",
    KEY,
    TEXT,
    AT,
    META,
    argument("--verbatim", action=BooleanOptionalAction, help="exempt the key from merging"),
    argument(
        "--if-seq", metavar="SEQ", type=int, help="only if unchanged since this version (0: only if new)"
    ),
)
def put(args: Namespace) -> Result:
    """Store a new version of a key."""
    text = _checked_text(args, fields_of(args.meta, "--meta"), args.if_seq)
    with opened(args, create=True) as memory:
        seq = memory.put(args.key, text, at=args.at, verbatim=args.verbatim, if_seq=args.if_seq)
    return Result({"key": args.key, "seq": seq}, f"Stored {args.key} as #{seq}.")


@command("append", KEY, TEXT, AT)
def append(args: Namespace) -> Result:
    """Add to what a key says."""
    text = _checked_text(args)
    with opened(args, create=True) as memory:
        seq = memory.append(args.key, text, at=args.at)
    return Result({"key": args.key, "seq": seq}, f"Appended to {args.key} as #{seq}.")


@command("put-many")
def put_many(args: Namespace) -> Result:
    """Store all of the JSON lines on standard input, or none.

    Each has "key" and "text", and may have "metadata", "at", "verbatim" and "if_seq".
    """
    if sys.stdin.isatty():
        raise InvalidInputError("pipe JSON lines to standard input")
    items = []
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            items += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"line {number} is not JSON: {getattr(error, 'msg', error)}") from None
    if not items:
        raise InvalidInputError("standard input is empty")
    writes_of(system_clock, items)  # So that bad input does not even create a store.
    with opened(args, create=True) as memory, output.working("Storing"):
        seqs = memory.put_many(items)
    return Result({"seqs": seqs}, f"Stored {output.count(len(seqs), 'version')}.")


def _checked_text(args: Namespace, metadata: dict[str, Any] | None = None, if_seq: int | None = None) -> str:
    """Before the store is opened, so that bad input does not even create one."""
    return write_of(system_clock, "put", args.key, given_text(args), metadata, args.at, if_seq=if_seq).text


def given_text(args: Namespace) -> str:
    if args.text not in (None, "-"):
        return str(args.text)
    if args.text is None and sys.stdin.isatty():
        raise InvalidInputError("give TEXT, or pipe it to standard input")
    text = decode(sys.stdin.buffer.read(MAX_TEXT_BYTES + 1))
    if not text and args.text is None:  # Usually a command that failed earlier in the pipe.
        raise InvalidInputError("standard input is empty. To store an empty text, give '' as TEXT.")
    return text


@command("delete", KEY)
def delete(args: Namespace) -> Result:
    """Hide a key and its history."""
    with opened(args) as memory:
        with suppress(CorruptionError):
            if memory.get(args.key) is None:
                raise NotFoundError(f"there is no key {args.key!r}")
        memory.delete(args.key)
    return Result({"key": args.key, "deleted": True}, f"Deleted {args.key}.")


@command("revert", KEY)
def revert(args: Namespace) -> Result:
    """Withdraw a key's summaries."""
    with opened(args) as memory:
        if not memory.revert(args.key):
            raise NotFoundError(f"{args.key!r} has no summary to revert")
    return Result({"key": args.key, "reverted": True}, f"Reverted {args.key} to what was written.")


@command(
    "erase",
    argument("key", metavar="KEY", nargs="?"),
    argument("--seq", type=int, help="only this version of KEY, and the summaries made from it"),
    argument("--prefix", help="every key under this prefix"),
    argument("--all", action="store_true", help="the whole namespace"),
)
def erase(args: Namespace) -> Result:
    """Remove memories from every file, for good."""
    if (args.key is not None) + (args.prefix is not None) + args.all != 1 or (
        args.seq is not None and not args.key
    ):
        raise InvalidInputError("give one of KEY, KEY --seq SEQ, --prefix PREFIX and --all")
    with opened(args) as memory, output.working("Erasing"):
        # Counted so that a mistyped name shows. Erasing still runs: deleted keys leave bytes too.
        if args.key is None:
            found = sum(1 for _ in memory.keys(args.prefix or ""))
        else:
            found = int(next(memory.keys(args.key), None) == args.key)
        if args.all:
            memory.erase_all()
        else:
            memory.erase(args.key, seq=args.seq, prefix=args.prefix)
    if args.seq is not None:
        return Result({"key": args.key, "seq": args.seq}, f"Erased #{args.seq} of {args.key}.")
    text = (
        f"Erased {output.count(found, 'key')}." if found else "No key matched. Any deleted ones were erased."
    )
    return Result({"erased": found}, text)
