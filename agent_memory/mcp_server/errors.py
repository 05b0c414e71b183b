"""Turns the package's errors into ones that tell a model what to do next."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from mcp.server.mcpserver.exceptions import ToolError

from agent_memory.errors import AgentMemoryError, ConflictError, InvalidInputError, ModelError
from agent_memory.mcp_server.results import cut

P = ParamSpec("P")
T = TypeVar("T")

_MAX_CAUSE_CHARS = 1500
_ADVICE = (
    (ConflictError, "Nothing was written. Call `get` with raw, redo your edit on its text, and use its seq."),
    (InvalidInputError, "Nothing was changed. Correct the arguments and call again."),
    (ModelError, "Tell the user. The memories are unharmed, and `get` and `list_keys` still work."),
    (AgentMemoryError, "Calling again will not help. Tell the user."),
)
_PYTHON_ADVICE = ". Pass visibility="
"""Starts advice that a model cannot follow, as it does not choose who reads what it writes."""


def explaining(tool: Callable[P, T]) -> Callable[P, T]:
    """The SDK hides the message of any error but a `ToolError`."""

    @wraps(tool)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return tool(*args, **kwargs)
        except AgentMemoryError as error:
            cause, is_shared, _ = str(error).partition(_PYTHON_ADVICE)
            advice = next(advice for kind, advice in _ADVICE if isinstance(error, kind))
            if is_shared:
                advice = "You can read it but not write it. Use another key."
            raise ToolError(f"{cut(cause, _MAX_CAUSE_CHARS).rstrip('.')}. {advice}") from error

    return call
