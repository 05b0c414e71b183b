"""Storing memories, and taking them back."""

from collections.abc import Iterable, Mapping
from typing import Any

from agent_memory.checks import check_count
from agent_memory.clock import Time
from agent_memory.cognition import intake
from agent_memory.errors import InvalidInputError
from agent_memory.facade.arguments import Item, write_of, writes_of
from agent_memory.facade.view import View
from agent_memory.store.audiences import Visibility
from agent_memory.store.keys import check_key, check_prefix
from agent_memory.store.records import Write


class Writing(View):
    def put(
        self,
        key: str,
        text: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        at: Time | None = None,
        verbatim: bool | None = None,
        if_seq: int | None = None,
        visibility: Visibility | None = None,
    ) -> int:
        """Says "this is the state now", and returns the new version's sequence number.

        `metadata` becomes front matter. `at` is when the text became true; a put dated before the current
        version only joins the history. `verbatim=True` exempts the key from merging until it is cleared.
        With `if_seq`, raises `ConflictError` if the key has changed since that version (0: if it exists).
        `visibility` is for an agent's view: it says who can read this version.
        """
        write = write_of(self._clock, "put", key, text, metadata, at, verbatim, if_seq)
        is_plain = self._is_plain and visibility is None
        space = self._namespace if is_plain else self._scope.destination([key], visibility)
        return self._store.write(space, (write,))

    def append(
        self, key: str, text: str, *, at: Time | None = None, visibility: Visibility | None = None
    ) -> int:
        """Says "this too": `get` shows the text on a new line, after what the key already says."""
        write = write_of(self._clock, "append", key, text, at=at)
        return self._store.write(self._scope.destination([key], visibility), (write,))

    def put_many(
        self, items: Iterable[Item] | Mapping[str, str], *, visibility: Visibility | None = None
    ) -> list[int]:
        """Puts all of the items or none, and returns their sequence numbers.

        An item is `(key, text)`, `(key, text, options)`, or a mapping with "key", "text" and `put`'s options.
        """
        writes = writes_of(self._clock, items)
        space = self._scope.destination((write.key for write in writes), visibility)
        last_seq = self._store.write(space, writes)
        return list(range(last_seq - len(writes) + 1, last_seq + 1))

    def remember(
        self,
        content: intake.Content,
        *,
        key: str | None = None,
        at: Time | None = None,
        session: str | None = None,
        speaker: str | None = None,
        format: intake.Format | None = None,
        metadata: Mapping[str, Any] | None = None,
        visibility: Visibility | None = None,
        time_zone: str | None = None,
    ) -> list[str]:
        """Stores a text, or each of a list of chat messages, and returns their keys. Facts follow later.

        A message has "role" and "content", and may have "name" and "at". `format` names a document's.
        `time_zone` is the speaker's, in which "tomorrow" is meant.
        """
        fields = intake.fields_of(metadata, session, speaker, format)
        if writes := intake.writes_of(self._clock, content, key, at, fields, self._runtime.zone(time_zone)):
            space = self._scope.destination((write.key for write in writes), visibility)
            self._runtime.cognition.follow(space)
            self._store.write(space, writes)
        return [write.key for write in writes]

    def delete(self, key: str) -> None:
        """Hides the key and its whole history at once. The bytes go later; `erase` removes them now."""
        check_key(key)
        self._store.write(self._scope.home_of(key), (Write("delete", key),))

    def revert(self, key: str) -> bool:
        """Withdraws the key's summaries and keeps their sources out of later merges. False if none."""
        check_key(key)
        space = self._scope.home_of(key)
        if not any(version.covers and not version.reverted for version in self._store.history(space, key)):
            return False
        self._store.write(space, (Write("revert", key),))
        return True

    def erase(self, key: str | None = None, *, seq: int | None = None, prefix: str | None = None) -> None:
        """Removes a key, one of its versions, or all keys under a prefix from every file, before it returns.

        All that was derived from it goes with it. Backups are out of its reach.
        """
        if prefix is not None and key is None and seq is None:
            if prefix == "":
                raise InvalidInputError("prefix must not be empty. To erase everything, call erase_all().")
            check_prefix(prefix)
            self._erase_prefix(self._scope.spaces(), prefix)
        elif key is not None and prefix is None:
            check_key(key)
            if seq is not None:
                check_count(seq, "seq", least=1)
            self._erase_key(key, seq)
        else:
            raise InvalidInputError("erase takes a key, a key and a seq, or a prefix")

    def erase_all(self) -> None:
        """Erases this namespace, with all of its audiences. An agent erases only its private memories."""
        scope = self._scope
        is_partial = scope.agent is not None or scope.only is not None
        spaces = [scope.own] if is_partial else [scope.namespace, *self._store.spaces(scope.namespace)]
        self._erase_prefix(spaces, "")

    def _erase_key(self, key: str, seq: int | None) -> None:
        """Also wherever it was only deleted. A namesake that it hid is another memory, and stays."""
        home = self._scope.home_of(key)
        for space in self._scope.spaces() if seq is None else [home]:
            if space == home or self._store.get(space, key) is None:
                with self._runtime.searcher.erasing(space, keys=[key]):
                    self._store.erase(space, key, seq)
                self._runtime.cognition.erased(space, key=key)

    def _erase_prefix(self, spaces: list[str], prefix: str) -> None:
        for space in spaces:
            with self._runtime.searcher.erasing(space, prefix=prefix):
                self._store.erase_prefix(space, prefix)
            self._runtime.cognition.erased(space, prefix=prefix)
