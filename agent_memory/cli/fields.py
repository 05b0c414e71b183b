"""Front matter fields on the command line."""

import json
from contextlib import suppress
from typing import Any

from agent_memory import InvalidInputError


def fields_of(pairs: list[str] | None, option: str) -> dict[str, Any] | None:
    """Each is `FIELD=VALUE`. A value is JSON if it is bracketed or reads back as typed, else text."""
    if not pairs:
        return None
    fields: dict[str, Any] = {}
    for pair in pairs:
        name, equals, typed = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise InvalidInputError(f"{option} takes FIELD=VALUE, not {pair!r}")
        if name in fields:
            raise InvalidInputError(
                f'{option} names {name!r} twice. For several values, write {name}=\'["a", "b"]\'.'
            )
        fields[name] = typed
        with suppress(ValueError, RecursionError):
            value = json.loads(typed)
            if typed[0] in '[{"' or json.dumps(value, allow_nan=False) == typed:  # 1.10 and 1e5 stay text.
                fields[name] = value
    return fields
