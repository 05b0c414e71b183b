"""English names for the calendar and for small numbers, in lower case, and a way to list other words."""

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
"""Each at its own position."""


def month_number(name: str) -> int:
    """From 1, for a name or its start. 0 if it is neither."""
    start = name.lower() or "-"
    return next((number for number, month in enumerate(MONTHS, 1) if month.startswith(start)), 0)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
