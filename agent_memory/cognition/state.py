"""The records that say what a namespace has derived. Where there are none, cognition costs two `get`s."""

from contextlib import suppress

from agent_memory.errors import ConflictError
from agent_memory.store.keys import DERIVED, INTERNAL
from agent_memory.store.protocol import Store
from agent_memory.store.records import Write

STATE = INTERNAL + "state"
FOLLOWED = "about"
"""Exists once the namespace's memories are read in the background. It is no internal key, so it is listed."""

_ABOUT = "The records in this namespace were derived from the memories in its namesake."


def is_followed(store: Store, namespace: str) -> bool:
    return store.get(DERIVED + namespace, FOLLOWED) is not None


def has_records(store: Store, namespace: str) -> bool:
    return is_followed(store, namespace) or store.get(DERIVED + namespace, STATE) is not None


def follow(store: Store, namespace: str) -> None:
    if not is_followed(store, namespace):
        with suppress(ConflictError):
            store.write(DERIVED + namespace, [Write("set", FOLLOWED, _ABOUT, if_seq=0)])
