"""Joins "Ann" with "Ann Lee", or initials with their name, for as long as they can mean only that one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from agent_memory.cognition.extraction.names import entity_id, short_form
from agent_memory.cognition.graph.pointers import ALIAS, folder_of
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.record import Record
from agent_memory.cognition.shelf import Edit, Shelf


@dataclass(frozen=True, slots=True, kw_only=True)
class _Meaning(Record):
    """One for each long name, however many memories mention it. Its id holds both names' ids."""

    is_joined: bool = False

    def pointers(self) -> dict[str, str]:
        _, short, full = self.id.split("/")
        ends = [(short, full), (full, short)] if self.is_joined else []
        return {f"{folder_of(one, ALIAS)}/--{other}": f">\t{ALIAS}\t" for one, other in ends}


def only_meaning(shelf: Shelf, short: str) -> str | None:
    meanings = [full for full, _ in islice(shelf.listing(f"short/{short}"), 2)]
    return meanings[0] if len(meanings) == 1 else None


def update(edit: Edit, key: str, old: Reading | None, new: Reading | None) -> None:
    """Call it once the new reading has replaced the old."""
    before, after = _pairs(old), _pairs(new)
    names = [{name for name, _ in each.entities} if each else set() for each in (old, new)]
    shorts = {entity_id(name) for name in names[0] ^ names[1]}
    for short, name in [*(before - after), *(after - before)]:
        id = f"short/{entity_id(short)}/{entity_id(name)}"
        known, is_a_file = edit.load(_Meaning, id), old is not None and (short, name) in old.short_names
        if (short, name) in after and not known and entity_id(short) != entity_id(name):
            edit.save(_Meaning(id=id), on_trail_of=key)
        elif (
            (short, name) not in after
            and known
            and (is_a_file or not any(edit.targets(f"mentions/{entity_id(name)}")))
        ):
            edit.drop(known, on_trail_of=key)
            _note_change(edit, known.is_joined)
        else:
            continue
        shorts.add(entity_id(short))
    for short in shorts:
        _join(edit, short, key)
    aliases = [{tie for tie in each.ties if tie[1] == ALIAS} if each else set() for each in (old, new)]
    _note_change(edit, aliases[0] != aliases[1])


def needed_for(entities: Iterable[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """The ids and the folders that `update` reads for these names and types."""
    names = [(entity_id(name), entity_id(short_form(name, kind) or name)) for name, kind in entities]
    folders = [f"{top}/{short}" for full, short in names if short != full for top in ("short", "mentions")]
    return [f"short/{short}/{full}" for full, short in names], folders + [
        f"short/{full}" for full, _ in names
    ]


def _pairs(reading: Reading | None) -> set[tuple[str, str]]:
    if reading is None:
        return set()
    return {
        *reading.short_names,
        *((short, name) for name, kind in reading.entities if (short := short_form(name, kind))),
    }


def _join(edit: Edit, short: str, key: str) -> None:
    if not (fulls := [full for full, _ in islice(edit.listing(f"short/{short}"), 3)]):
        return
    is_joined = len(fulls) == 1 and any(edit.targets(f"mentions/{short}"))
    for meaning in filter(None, (edit.load(_Meaning, f"short/{short}/{full}") for full in fulls)):
        if meaning.is_joined != is_joined:
            edit.save(replace(meaning, is_joined=is_joined), on_trail_of=key)
            _note_change(edit, True)


def _note_change(edit: Edit, has_changed: bool) -> None:
    if has_changed:
        edit.save(replace(edit.overview, names_version=edit.token))
