"""What all processes on one store may spend on models: tokens in a day, and calls at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import xxhash

from agent_memory.clock import Clock, now
from agent_memory.errors import BudgetError, ConflictError, ModelError, StoreError
from agent_memory.models.chat import Chat, Message, NotChargedError, Reply, estimate_tokens
from agent_memory.store import keys
from agent_memory.store.audiences import namespace_of
from agent_memory.store.protocol import Store
from agent_memory.store.records import Write

_TOTAL_KEY = keys.INTERNAL + "budget/total"
_SLOT_SECONDS = 900.0
_POLL_SECONDS = 0.02


@dataclass(slots=True)
class BudgetConfig:
    daily_tokens: int = 1_000_000
    """Prompts and answers together, in a UTC day."""
    concurrent_calls: int = 4


class UnaffordableError(ModelError):
    """One call needs more than a whole day allows, so waiting is pointless."""


class Budget:
    """Of several namespaces, each may spend half of what the others leave, so none is shut out."""

    def __init__(self, store: Store, config: BudgetConfig, clock: Clock, stopped: threading.Event) -> None:
        self.config = config
        self._store, self._clock, self._stopped = store, clock, stopped
        self._is_shared = False

    def spent_today(self) -> int:
        return self._spent(_TOTAL_KEY, self._today())[0]

    def metered(self, chat: Chat, namespace: str) -> Chat:
        return _Metered(self, chat, namespace_of(namespace))  # Its audiences have one share between them.

    def call(self, chat: Chat, namespace: str, messages: Sequence[Message], max_tokens: int) -> Reply:
        """The most that it can cost is charged first, so that neither a race nor a crash overspends."""
        if self._store.read_only:
            raise ModelError("a read-only store cannot record what a model call spends")
        prompt_tokens = estimate_tokens(*(message.text for message in messages))
        with self._slot():
            day, reserved = self._today(), prompt_tokens + max_tokens
            self._charge(namespace, day, reserved, is_optional=True)
            cost = reserved
            try:
                reply = chat.complete(messages, max_tokens)
                cost = reply.tokens or prompt_tokens + estimate_tokens(reply.text)
                return reply
            except NotChargedError:
                cost = 0
                raise
            finally:
                with suppress(StoreError):
                    if day == self._today() and not self._stopped.is_set():
                        self._charge(namespace, day, cost - reserved, is_optional=False)

    @contextmanager
    def _slot(self) -> Iterator[None]:
        while not self._stopped.is_set():
            for number in range(self.config.concurrent_calls):
                with self._store.lease(f"model-call-{number}", _SLOT_SECONDS) as is_ours:
                    if is_ours:
                        yield
                        return
            self._stopped.wait(_POLL_SECONDS)
        raise ModelError("the store was closed")

    def _charge(self, namespace: str, day: str, tokens: int, is_optional: bool) -> None:
        # A short digest, so that erasing a namespace leaves its name nowhere.
        own_key = f"{keys.INTERNAL}budget/{xxhash.xxh32_hexdigest(namespace.encode())}"
        while True:
            (total, seq), (own, _) = self._spent(_TOTAL_KEY, day), self._spent(own_key, day)
            if is_optional:
                self._check(tokens, total, own)
            writes = [
                Write("set", _TOTAL_KEY, f"{day} {max(total + tokens, 0)}", if_seq=seq),
                Write("set", own_key, f"{day} {max(own + tokens, 0)}"),
            ]
            with suppress(ConflictError):
                self._store.write(keys.DEFAULT_NAMESPACE, writes)
                return

    def _check(self, tokens: int, total: int, own: int) -> None:
        if not self._is_shared:
            default = [keys.DEFAULT_NAMESPACE] if any(self._store.keys(keys.DEFAULT_NAMESPACE)) else []
            self._is_shared = len({*map(namespace_of, self._store.namespaces()), *default}) > 1
        daily, shares = self.config.daily_tokens, 2 if self._is_shared else 1
        if shares * tokens > daily:
            raise UnaffordableError(
                f"one call may need {tokens:,} tokens, which the daily budget never allows"
            )
        if shares * (own + tokens) > daily - (total - own):
            spender = (
                "the store has spent its"
                if total + tokens > daily
                else "a namespace has spent its share of the"
            )
            raise BudgetError(f"{spender} budget of {daily:,} tokens for today (config.budget.daily_tokens)")

    def _spent(self, key: str, day: str) -> tuple[int, int]:
        """The tokens, and the record's sequence number."""
        for record in self._store.current(keys.DEFAULT_NAMESPACE, key):
            recorded_day, tokens = record.text.split()
            return int(tokens) if recorded_day == day else 0, record.seq
        return 0, 0

    def _today(self) -> str:
        return now(self._clock).date().isoformat()


@dataclass(slots=True)
class _Metered:
    budget: Budget
    chat: Chat
    namespace: str

    def complete(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        return self.budget.call(self.chat, self.namespace, messages, max_tokens)
