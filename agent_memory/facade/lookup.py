"""Reading keys. It needs only the store, so a short process can do it without search or background work."""

from collections.abc import Iterator
from operator import itemgetter

from agent_memory import clock as clocks
from agent_memory.checks import check_count
from agent_memory.clock import Time, parse_time
from agent_memory.compaction.diff import diff_of
from agent_memory.facade.view import View
from agent_memory.store import timeline
from agent_memory.store.audiences import joined
from agent_memory.store.keys import check_key, check_prefix
from agent_memory.store.records import Version


class Lookup(View):
    def get(self, key: str, *, as_of: Time | None = None, raw: bool = False) -> str | None:
        """What the key says: its summary, if it has a current one, and otherwise what was written.

        With `raw` or `as_of`, only ever what was written. Read with `raw` before you edit and put back.
        """
        check_key(key)
        space = self._namespace if self._is_plain else self._scope.home_of(key)
        if as_of is None:
            return self._store.get(space, key, raw)
        moment = parse_time(as_of, "as_of")
        if moment >= clocks.now(self._clock):
            return self._store.get(space, key, True)
        return timeline.text_of(timeline.present(self._store.history(space, key), moment))

    def history(self, key: str) -> list[Version]:
        """The key's puts, appends and summaries, oldest first."""
        check_key(key)
        records = timeline.in_time_order(self._store.history(self._scope.home_of(key), key))
        return [record for record in records if record.is_original or record.covers]

    def diff(self, key: str, seq: int | None = None) -> str:
        """What a version changed, by default the newest, as a unified diff.

        A summary is compared with the text that it stands in for, and any other with the text before it.
        """
        check_key(key)
        if seq is not None:
            check_count(seq, "seq", least=1)
        return diff_of(key, self._store.history(self._scope.home_of(key), key), seq)

    def scan(self, prefix: str = "", *, raw: bool = False) -> Iterator[tuple[str, str]]:
        """Keys and texts in key order, as they are at this call. A prefix matches whole segments."""
        check_prefix(prefix)
        return joined([self._store.scan(space, prefix, raw) for space in self._scope.spaces()], itemgetter(0))

    def keys(self, prefix: str = "", *, after: str = "") -> Iterator[str]:
        """As `scan`, without reading the texts. `after` is a key to go on from."""
        check_prefix(prefix)
        if after != "":
            check_key(after, "after")
        start = after and after + "\0"
        return joined([self._store.keys(space, prefix, start) for space in self._scope.spaces()], str)
