"""What is forgotten beyond the default: `config.lifecycle`."""

from dataclasses import dataclass


@dataclass(slots=True)
class LifecycleConfig:
    """These destroy text, so all are off. None of them touches a plain `put`, or what is protected."""

    purge: bool = False
    """Whether what has decayed fully becomes "deleted", and is removed after `grace_days`."""
    grace_days: float = 90.0
    retention_days: float = 0.0
    """What was remembered longer ago than this is erased. 0 is never."""
    max_bytes: int = 0
    """Above this much remembered text in a namespace, the most decayed is deleted. 0 is no limit."""
