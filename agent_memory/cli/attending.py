"""Commands on the heartbeat and on schedules."""

import time
from argparse import BooleanOptionalAction, Namespace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from agent_memory import InvalidInputError, plain
from agent_memory.cli import output
from agent_memory.cli.command import CHAT, KEY, TIME_ZONE, NotFoundError, Result, argument, command, opened
from agent_memory.cognition.config import AUTONOMIES

if TYPE_CHECKING:
    from agent_memory import Decision, Schedule


@command(
    "heartbeat",
    argument("--dry-run", action="store_true", help="record nothing, and call no model"),
    argument("--watch", metavar="SECONDS", type=float, help="keep beating, and print each decision to act"),
    argument("--autonomy", choices=AUTONOMIES, help="how readily it speaks up"),
    argument("--in-conversation", action=BooleanOptionalAction, help="whether the user is talking now"),
    argument("--deadline-hours", metavar="HOURS", type=float, help="how far ahead a deadline counts"),
    TIME_ZONE,
    *CHAT,
)
def heartbeat(args: Namespace) -> Result:
    """Show what deserves attention, and whether to say so now."""
    options = {
        name: getattr(args, name) for name in ("autonomy", "time_zone", "in_conversation", "deadline_hours")
    }
    if args.watch is not None and (args.dry_run or not 0 < args.watch < 1e9):
        raise InvalidInputError("--watch takes a positive number of seconds, and no --dry-run")
    with opened(args, reads_all=True, uses_models=args.watch is not None) as memory:
        while args.watch is not None:
            if (decision := memory.heartbeat.beat(**options)).should_act:
                output.show_json(_data(decision)) if args.json else output.show(_text(decision) + "\n\n")
            time.sleep(args.watch)
        decision = memory.heartbeat.check(**options) if args.dry_run else memory.heartbeat.beat(**options)
    return Result(_data(decision), _text(decision))


def _data(decision: "Decision") -> dict[str, Any]:
    return plain.fields_in(decision) | {"firings": decision.firings}


def _text(decision: "Decision") -> str:
    lines = [f"{'Act' if decision.should_act else 'Wait'} ({decision.reason}): {decision.explanation}."]
    lines += [output.indent(decision.message)] if decision.message else []
    lines += (f"To acknowledge: agent-memory ack {output.quoted(firing.id)}" for firing in decision.firings)
    rows = [[each.tier, each.kind, each.text] for each in decision.signals if each not in decision.raised]
    return "\n".join([*lines, *(["", output.table(["TIER", "NOT RAISED", "SIGNAL"], rows)] if rows else [])])


@command("done", argument("name", metavar="NAME", help="a key, or a fact's id"))
def done(args: Namespace) -> Result:
    """End the heartbeat's nudges about a plan or a question."""
    with opened(args) as memory:
        if not memory.heartbeat.resolve(args.name):
            raise NotFoundError(f"there is no key or fact {args.name!r}")
    return Result({"name": args.name, "done": True}, f"Marked {args.name} as done.")


@command(
    "schedule",
    argument("reminder", metavar="TEXT"),
    argument("when", metavar="WHEN", help='such as "0 9 * * 1-5", cron:daily:09:00 or 2026-03-01T09:00'),
    TIME_ZONE,
    argument("--key", help="by default a new one"),
)
def schedule(args: Namespace) -> Result:
    """Set a reminder."""
    from agent_memory.cognition.schedules import recurrence

    recurrence.parsed(args.when, args.time_zone or "UTC")  # So that bad input does not create a store.
    with opened(args, create=True) as memory:
        return _result(
            memory.schedules.create(args.reminder, args.when, time_zone=args.time_zone, key=args.key)
        )


@command(
    "schedules", argument("--due", action="store_true", help="list the firings that wait for `ack` instead")
)
def schedules(args: Namespace) -> Result:
    """List the reminders that will fire, the soonest first."""
    with opened(args, reads_all=True) as memory:
        if args.due:
            due = memory.schedules.due()
            waiting = [[each.id, output.moment(each.due_at), output.brief(each.text)] for each in due]
            return Result({"firings": due}, output.table(["ID", "DUE", "TEXT"], waiting))
        found = memory.schedules.list()
    rows = [[each.key, _next(each), each.when, each.time_zone, output.brief(each.text)] for each in found]
    return Result({"schedules": found}, output.table(["KEY", "NEXT", "WHEN", "ZONE", "TEXT"], rows))


@command(
    "reschedule",
    KEY,
    argument("--when", help="a new time, as for `schedule`"),
    argument("--text", dest="reminder", metavar="TEXT", help="a new text"),
    TIME_ZONE,
    argument("--snooze", metavar="MINUTES", type=int, help="hold back its next firing instead"),
    argument("--cancel", action="store_true", help="end it instead"),
)
def reschedule(args: Namespace) -> Result:
    """Change, snooze or cancel a reminder."""
    changes = {"when": args.when, "text": args.reminder, "time_zone": args.time_zone}
    if any(changes.values()) + (args.snooze is not None) + args.cancel != 1:
        raise InvalidInputError("give some of --when, --text and --time-zone, or --snooze, or --cancel")
    with opened(args) as memory:
        if memory.get(args.key) is None:
            raise NotFoundError(f"there is no schedule {args.key!r}")
        if args.cancel:
            memory.schedules.cancel(args.key)
            return Result({"key": args.key, "cancelled": True}, f"Cancelled {args.key}.")
        if args.snooze is not None:
            return _result(
                memory.schedules.snooze(args.key, timedelta(minutes=max(min(args.snooze, 10**9), 0)))
            )
        return _result(memory.schedules.update(args.key, **changes))


@command("ack", argument("id", metavar="ID", help="a firing's id, or its schedule's key"))
def ack(args: Namespace) -> Result:
    """Acknowledge a reminder, so that it is not delivered again."""
    with opened(args) as memory:
        if not memory.schedules.acknowledge(args.id):
            raise NotFoundError(f"no firing {args.id!r} is waiting")
    return Result({"id": args.id, "acknowledged": True}, f"Acknowledged {args.id}.")


def _result(found: "Schedule") -> Result:
    return Result(found, f"{found.key} fires next: {_next(found)}.")


def _next(found: "Schedule") -> str:
    return output.moment(found.next_at) if found.next_at else "never"
