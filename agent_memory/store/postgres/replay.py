"""Every record since a cursor. It goes through those between two moments, and then takes the next two."""

from contextlib import suppress
from typing import NamedTuple

from agent_memory.store import timeline
from agent_memory.store.postgres import moment, reading
from agent_memory.store.postgres.database import Database
from agent_memory.store.postgres.moment import Moment, later_than
from agent_memory.store.postgres.place import place_of
from agent_memory.store.records import Replay, Selection, Step

_MAX_LOOKED_AT = 1024
_MAX_CHARS = 1024 * 1024

_SOME_WRITTEN = f"""(
    SELECT txid, seq, namespace, space, key FROM records
    WHERE {{}} AND (txid, seq) > (%(txid)s::bigint, %(seq)s::bigint)
        AND txid <= %(end)s::bigint AND txid <> ALL (%(end_open)b::bigint[])
    ORDER BY txid, seq LIMIT {_MAX_LOOKED_AT}
)"""
_WRITTEN = f"""
    SELECT txid, seq, (SELECT name FROM spaces WHERE (namespace, space) = (found.namespace, found.space)), key
    FROM ({" UNION ALL ".join(map(_SOME_WRITTEN.format, later_than("txid", "start")))}) AS found
    ORDER BY txid, seq LIMIT {_MAX_LOOKED_AT}
"""
_LOSSES = f"""SELECT namespace, space FROM spaces
    WHERE lost_txid > 0 AND ({" OR ".join(later_than("lost_txid", "start"))}) AND NOT is_derived"""


class _Position(NamedTuple):
    start: Moment
    end: Moment
    told: Moment
    """The reader knows of every loss up to here."""
    txid: int = 0
    """With `seq`, the last record between those that has been given."""
    seq: int = 0

    def __str__(self) -> str:
        return f"{self.start}:{self.end}:{self.told}:{self.txid:x}:{self.seq:x}"


def replay(database: Database, store_id: str, cursor: str | None, selection: Selection, limit: int) -> Replay:
    with database.connection() as connection:  # Not for longer, since `admits` may need one too.
        era, present, future = moment.now(connection)
    if cursor in (None, now := f"{era}:{present}"):
        return Replay([], now, has_more=False, gap=None)
    id, *parts = (cursor or "").split(":")
    if id != era or (position := _position_of(parts, present, future)) is None:
        return Replay([], now, has_more=False, gap=now)
    has_lost = position.told != present and _has_lost(database, store_id, position.told, selection)
    position = position._replace(told=present)
    gap = f"{era}:{position}" if has_lost else None

    given = position.start.given("start") | position.end.given("end")
    written = database.rows(_WRITTEN, given | {"txid": position.txid, "seq": position.seq})
    steps, chars = list[Step](), 0
    for txid, seq, space, key in written:
        if not selection.admits(space, key):
            position = position._replace(txid=txid, seq=seq)
            continue
        if len(steps) >= limit or chars > _MAX_CHARS:
            return Replay(steps, f"{era}:{position}", has_more=True, gap=gap)
        position = position._replace(txid=txid, seq=seq)
        back = reading.back_from(database, place_of(store_id, space), key, seq)
        if (record := next(back, None)) and record.seq == seq:  # Or it has been removed just now.
            is_first, text, previous, _ = timeline.effect_of(record, back)
            steps.append(Step(space, key, record, is_first, text, previous, f"{era}:{position}"))
            chars += len(text or "") + len(previous or "")
    if len(written) == _MAX_LOOKED_AT:
        return Replay(steps, f"{era}:{position}", has_more=True, gap=gap)
    if position.end != present:
        return Replay(steps, f"{era}:{_Position(position.end, present, present)}", has_more=True, gap=gap)
    return Replay(steps, now, has_more=False, gap=gap)


def _position_of(parts: list[str], present: Moment, future: int) -> _Position | None:
    moments = [moment.parsed(part, future) for part in parts[:3]]
    with suppress(ValueError):
        match [*moments, *(int(part, 16) for part in parts[3:])]:
            case [Moment() as start]:
                return _Position(start, present, told=start)
            case [Moment() as start, Moment() as end, Moment() as told, int(txid), int(seq)]:
                return _Position(start, end, told, txid, seq) if 0 <= txid | seq < 2**63 else None
    return None


def _has_lost(database: Database, store_id: str, since: Moment, selection: Selection) -> bool:
    losses = database.rows(_LOSSES, since.given("start"))
    if selection.spaces is None:
        return bool(losses)
    spaces = {place_of(store_id, name).space for name in selection.spaces}
    namespaces = {place_of(store_id, name).namespace for name in selection.audiences_of}
    return any(space in spaces or namespace in namespaces for namespace, space in losses)
