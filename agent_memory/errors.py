"""Every error that the package raises, arranged by what the caller should do next."""


class AgentMemoryError(Exception):
    """The base of all errors below."""


class InvalidInputError(AgentMemoryError, ValueError):
    """Fix the argument. Nothing was changed."""


class InvalidTypeError(InvalidInputError, TypeError):
    """An argument has the wrong type. Nothing was changed."""


class ConflictError(AgentMemoryError):
    """A conditional write lost a race: read again and retry. Nothing was changed."""

    def __init__(self, message: str, current_seq: int = 0) -> None:
        super().__init__(message)
        self.current_seq = current_seq


class StoreError(AgentMemoryError):
    """The store cannot do this now: it is closed or read-only, or its disk is full or failing."""


class NotAStoreError(StoreError):
    """The path holds something else. Choose another."""


class NewerFormatError(StoreError):
    """A later release wrote this store. Upgrade."""


class CorruptionError(StoreError):
    """A file was damaged or edited. Run `agent-memory repair`, or restore a backup."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.problem}. Run `agent-memory repair`."


class ModelError(AgentMemoryError):
    """A chat or embedding model could not be loaded or reached. Stored data is unharmed."""


class BudgetError(ModelError):
    """Today's tokens are spent. Wait until midnight UTC, or raise `config.budget.daily_tokens`."""


class BackgroundError(AgentMemoryError):
    """Background work failed and will be retried. `__cause__` is the original error."""


class CursorExpiredError(AgentMemoryError):
    """The change feed no longer reaches back to this cursor. Read it from the start."""
