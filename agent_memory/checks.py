"""Checks on plain arguments."""

from collections.abc import Sequence

from agent_memory.errors import InvalidInputError, InvalidTypeError


def check_count(value: int, name: str, least: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, int):
        raise InvalidTypeError(f"{name} must be int, not {type(value).__name__}")
    if value < least:
        raise InvalidInputError(f"{name} must be at least {least}, not {value}")


def check_share(value: float, name: str) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InvalidTypeError(f"{name} must be a number, not {type(value).__name__}")
    if not 0 <= value <= 1:
        raise InvalidInputError(f"{name} must be from 0 to 1, not {value}")


def check_choice(value: object, choices: Sequence[str], name: str) -> None:
    """None passes."""
    if value is not None and value not in choices:
        raise InvalidInputError(f"{name} must be one of {', '.join(choices)}, not {value!r:.40}")
