"""The package's warnings, on the logger `agent_memory`."""


def warn(message: str) -> None:
    import logging  # Slow to import, and rarely needed.

    logging.getLogger("agent_memory").warning(message)
