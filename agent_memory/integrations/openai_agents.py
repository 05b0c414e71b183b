"""A `Session` for the OpenAI Agents SDK."""

from typing import Any, cast

from agent_memory.aio.threads import in_thread
from agent_memory.integrations.extras import needing
from agent_memory.integrations.storage import Memory, folder_of, records_of, segment_of
from agent_memory.integrations.transcript import Transcript
from agent_memory.store.keys import check_key, check_text

with needing("openai-agents"):
    from agents import TResponseInputItem
    from agents.memory import (
        SessionABC,
        SessionSettings,
        await_session_mutation,
        coerce_session_settings,
        resolve_session_limit,
    )


class AgentMemorySession(SessionABC):
    """Keeps each item as it was given, under `<prefix>/<session_id>/<number>`.

    As in the SDK's own sessions, a change that is cancelled is first carried to its end.
    """

    def __init__(
        self,
        session_id: str,
        memory: Memory,
        *,
        prefix: str = "sessions",
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        check_text(session_id, "session_id")
        self.session_id = session_id
        self.session_settings = coerce_session_settings(session_settings or SessionSettings())
        self._records, self._root = records_of(memory), folder_of(prefix)
        check_key(self._folder, "session_id with its prefix")

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, oldest first. A negative limit is none, as it is to `SQLiteSession`."""
        limit = resolve_session_limit(limit, self.session_settings)
        wanted = None if limit is None or limit < 0 else limit
        return cast(list[TResponseInputItem], await in_thread(lambda: self._transcript().latest(wanted)))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """All or none, and next to each other."""
        await await_session_mutation(in_thread(lambda: self._transcript().extend(list(items))))

    async def pop_item(self) -> TResponseInputItem | None:
        popped = await await_session_mutation(in_thread(lambda: self._transcript().pop()))
        return cast(TResponseInputItem | None, popped)

    async def clear_session(self) -> None:
        await await_session_mutation(in_thread(lambda: self._transcript().clear()))

    @property
    def _folder(self) -> str:
        return f"{self._root}{segment_of(self.session_id)}/"

    def _transcript(self) -> Transcript:
        return Transcript(self._records(), self._folder)
