"""Erases, from every file, all that was derived from memories that have been erased."""

from collections.abc import Iterable, Sequence

from agent_memory.cognition import enrichment
from agent_memory.cognition.heartbeat import announcements
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.shelf import TRAIL, Edit, stored_key
from agent_memory.store.keys import DERIVED, INTERNAL


def erase_memories(mind: Mind, namespace: str, keys: Sequence[str]) -> None:
    with mind.searcher.erasing(namespace, keys=keys):
        mind.store.erase_keys(namespace, keys)
    after_keys(mind, namespace, keys)


def after_keys(mind: Mind, namespace: str, keys: Iterable[str]) -> None:
    """Call it after the store's own erase. If a crash comes between, the records are hidden until a retry."""
    announcements.erase_quoting(mind, namespace)
    with mind.editing(namespace) as edit:
        _erase_derived(mind, edit, list(keys))


def after_prefix(mind: Mind, namespace: str, prefix: str) -> None:
    announcements.erase_quoting(mind, namespace)
    derived = DERIVED + namespace
    with mind.editing(namespace) as edit:
        if prefix:
            _erase_derived(
                mind, edit, [key.removeprefix(TRAIL) for key in mind.store.keys(derived, TRAIL + prefix)]
            )
        else:
            with mind.searcher.erasing(derived, prefix=""):
                mind.store.erase_prefix(derived, "")


def _erase_derived(mind: Mind, edit: Edit, sources: list[str]) -> None:
    store, derived = mind.store, DERIVED + edit.namespace
    for source in sources:
        enrichment.withdraw(edit, source)
    edit.commit()

    trails = [TRAIL + source for source in sources]
    written = {
        stored_key(id) for trail in trails for id in (store.get(derived, trail) or "").split("\n") if id
    }
    # One that is still there has been made anew without these memories. Only its old text must go.
    kept = {key: text for key in written if (text := store.get(derived, key)) is not None}
    if searchable := [key for key in written if not key.startswith(INTERNAL)]:
        with mind.searcher.erasing(derived, keys=searchable):
            store.erase_keys(derived, [*written, *trails])
    elif written:
        store.erase_keys(derived, [*written, *trails])
    edit.restore(kept)
    for source in sources:  # What is left of a key, if one of its versions was erased.
        enrichment.refresh(edit, source)
