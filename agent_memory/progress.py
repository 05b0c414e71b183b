"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Gets the work done and the work in all."""
