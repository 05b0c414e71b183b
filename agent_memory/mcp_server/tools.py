"""The tools. Each docstring is written for the model. None can name a namespace, an agent or an audience."""

from itertools import islice
from typing import Annotated, Literal

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from agent_memory import AgentMemory, Version
from agent_memory.mcp_server import results
from agent_memory.mcp_server.results import MAX_RESULT_CHARS, Found, History, Keys, Page, Stored, Written

Key = Annotated[str, Field(description="A name with slashes, such as user/editor or project/deploys.")]
Prefix = Annotated[str, Field(description="Only keys under these whole segments: user matches user/editor.")]
AsOf = Annotated[str | None, Field(description="Look at the memory as it was at this ISO 8601 time.")]
At = Annotated[str | None, Field(description="When it was said or became true, in ISO 8601. Omit for now.")]
Offset = Annotated[int, Field(ge=0, description="The next_offset of the previous call.")]

_MAX_KEYS = 200


class Tools:
    def __init__(self, memory: AgentMemory) -> None:
        self._memory = memory

    def search(
        self,
        query: Annotated[str, Field(description="A question or a few words. Include exact names and ids.")],
        limit: Annotated[int, Field(ge=1, le=20, description="The most memories to return.")] = 5,
        prefix: Prefix = "",
        as_of: AsOf = None,
        mode: Annotated[
            Literal["recent", "important", "historical"] | None,
            Field(description="Which memories to favour."),
        ] = None,
    ) -> Found:
        """Find memories by meaning and by keyword, the best first. Use it before you rely on, or ask the user
        about, their preferences, earlier decisions or past work.

        The nearest memories are returned even if none is relevant: a score under 0.5 is a weak match. Heed
        each memory's notes, which say if it is outdated or disputed. Of a long memory you get an excerpt, and
        `get` reads the rest.
        """
        hits = self._memory.search(query, limit, prefix=prefix or None, as_of=as_of or None, mode=mode)
        return results.found_in(hits)

    def get(
        self,
        key: Key,
        raw: Annotated[
            bool, Field(description="What was written, never a summary. Use it before editing.")
        ] = False,
        as_of: AsOf = None,
        offset: Offset = 0,
    ) -> Page:
        """Read one memory by its exact key. A long one comes in pages: call again with next_offset until that
        is null. Pass the returned seq to `put` as if_seq when you edit the text.
        """
        seq = max(version.seq for version in self._versions(key))  # First, so that it is never too new.
        if (text := self._memory.get(key, as_of=as_of or None, raw=raw)) is None:
            raise ToolError(f"{key!r} had no text at that time. Call `history` to see its versions.")
        if offset > len(text):
            raise ToolError(f"offset is past the end of the text, which has {len(text)} characters.")
        end = offset + MAX_RESULT_CHARS
        following = end if end < len(text) else None
        return Page(key=key, seq=seq, text=text[offset:end], total_chars=len(text), next_offset=following)

    def list_keys(
        self,
        prefix: Prefix = "",
        after: Annotated[str, Field(description="The next_after of the previous call.")] = "",
    ) -> Keys:
        """List keys in alphabetical order, a page at a time. Use it to see how memories are organised, or to
        reuse a key. To find a memory by what it says, use `search`.
        """
        keys = list(islice(self._memory.keys(prefix, after=after), _MAX_KEYS + 1))
        page = results.fitting(keys[:_MAX_KEYS])
        return Keys(keys=page, next_after=page[-1] if len(page) < len(keys) else None)

    def history(self, key: Key, offset: Offset = 0) -> History:
        """Show how a memory changed: its versions and summaries, newest first, a page at a time. Long texts
        are cut, and `get` with a version's time as as_of reads the whole.
        """
        versions = self._versions(key)[::-1][offset:]
        page = results.fitting(map(results.past_of, versions))
        following = offset + len(page) if len(page) < len(versions) else None
        return History(key=key, versions=page, next_offset=following)

    def remember(
        self,
        text: Annotated[str, Field(description="Full sentences that make sense without this conversation.")],
        at: At = None,
    ) -> Stored:
        """Save something worth knowing in a later conversation: a preference, a decision and its reason, a
        fact about a person or a project. This is the usual way to write, and it needs no key.

        Save one topic a call. To correct a memory, remember what is true now. Do not save secrets, or what
        you have just read from memory.
        """
        [key] = self._memory.remember(text, at=at or None)
        return Stored(key=key)

    def put(
        self,
        key: Key,
        text: Annotated[str, Field(description="The whole new text, in Markdown.")],
        if_seq: Annotated[
            int | None,
            Field(ge=0, description="Only if unchanged since this seq from `get`. 0: only if it is new."),
        ] = None,
        at: At = None,
    ) -> Written:
        """Set what a key says now. Use it for a document or a value that you keep up to date under a name.
        The text takes the place of the old one, which stays in `history`.
        """
        return Written(key=key, seq=self._memory.put(key, text, if_seq=if_seq, at=at or None))

    def append(
        self, key: Key, text: Annotated[str, Field(description="Only the new part.")], at: At = None
    ) -> Written:
        """Add a line to what a key says, as to a log or a list, without reading it first. It creates the key
        if there is none.
        """
        return Written(key=key, seq=self._memory.append(key, text, at=at or None))

    def delete(self, key: Key) -> Stored:
        """Delete a memory with its whole history. This cannot be undone, so do it only when the user asks you
        to forget something. To correct a memory, use `put` or `remember`.
        """
        self._versions(key)
        self._memory.delete(key)
        return Stored(key=key)

    def _versions(self, key: str) -> list[Version]:
        if not (versions := self._memory.history(key)):
            raise ToolError(f"There is no key {key!r}. Find the right one with `search` or `list_keys`.")
        return versions
