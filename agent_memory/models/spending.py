"""The tokens that models have used, by day and by purpose. The budget is held against these records."""

import json
from datetime import date, timedelta
from typing import NamedTuple

import xxhash

from agent_memory.store import keys
from agent_memory.store.protocol import Store
from agent_memory.store.records import Write

DAYS_KEPT = 30


class Day(NamedTuple):
    day: date
    """In UTC."""
    tokens: dict[str, int]
    """By purpose, such as "merge" or "ask"."""


class Spending(NamedTuple):
    daily_tokens: int
    """The whole store's budget."""
    days: list[Day]
    """The last 30, ending today."""

    @property
    def total(self) -> int:
        return sum(sum(day.tokens.values()) for day in self.days)


class Ledger:
    """One namespace's record as it is now, or with None the whole store's."""

    def __init__(self, store: Store, namespace: str | None, today: date) -> None:
        # A short digest, so that erasing a namespace leaves its name nowhere.
        name = "total" if namespace is None else xxhash.xxh32_hexdigest(namespace.encode())
        self._key, self._today = f"{keys.INTERNAL}budget/{name}", today
        records = store.current(keys.DEFAULT_NAMESPACE, self._key)
        self._seq = records[0].seq if records else 0
        self._tokens: dict[str, dict[str, int]] = json.loads(records[0].text) if records else {}

    @property
    def spent_today(self) -> int:
        return sum(self._tokens.get(str(self._today), {}).values())

    def days(self) -> list[Day]:
        days = (self._today - timedelta(days=ago) for ago in reversed(range(DAYS_KEPT)))
        return [Day(day, dict(self._tokens.get(str(day), {}))) for day in days]

    def plus(self, purpose: str, tokens: int) -> Write:
        """It conflicts if the record has changed since."""
        days = self.days()
        days[-1].tokens[purpose] = max(days[-1].tokens.get(purpose, 0) + tokens, 0)
        # Another node's clock may have passed midnight already.
        later = {day: spent for day, spent in self._tokens.items() if day > str(self._today)}
        text = json.dumps({str(day): spent for day, spent in days if spent} | later)
        return Write("set", self._key, text, if_seq=self._seq)
