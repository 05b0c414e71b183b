"""What may be spent on models: a whole store's tokens in a day, and one node's calls at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date

from agent_memory.clock import Clock, now
from agent_memory.errors import BudgetError, ConflictError, ModelError, StoreError
from agent_memory.models.chat import Chat, Message, NotChargedError, Reply, estimate_tokens
from agent_memory.models.spending import Ledger, Spending
from agent_memory.store import keys
from agent_memory.store.audiences import namespace_of
from agent_memory.store.protocol import Store

_SLOT_SECONDS = 900.0
_POLL_SECONDS = 0.02


@dataclass(slots=True)
class BudgetConfig:
    daily_tokens: int = 1_000_000
    """Prompts and answers together, in a UTC day."""
    concurrent_calls: int = 4
    """For all processes on a folder together. On PostgreSQL it is for each, so that a node adds capacity."""


class UnaffordableError(ModelError):
    """One call needs more than a whole day allows, so waiting is pointless."""


class Budget:
    """Of several namespaces, each may spend half of what the others leave, so none is shut out."""

    def __init__(self, store: Store, config: BudgetConfig, clock: Clock, stopped: threading.Event) -> None:
        self.config = config
        self._store, self._clock, self._stopped = store, clock, stopped
        self._is_shared = False
        self._own_slots = threading.Semaphore(config.concurrent_calls)
        self._charge_lock = threading.Lock()  # Threads would only make each other's writes conflict.

    def spent_today(self) -> int:
        return Ledger(self._store, None, self._today()).spent_today

    def spending(self, namespace: str | None) -> Spending:
        """None is the whole store."""
        return Spending(self.config.daily_tokens, Ledger(self._store, namespace, self._today()).days())

    def metered(self, chat: Chat, namespace: str, purpose: str) -> Chat:
        return _Metered(self, chat, namespace_of(namespace), purpose)  # Its audiences have one share.

    def call(
        self, chat: Chat, namespace: str, purpose: str, messages: Sequence[Message], max_tokens: int
    ) -> Reply:
        """The most that it can cost is charged first, so that neither a race nor a crash overspends."""
        if self._store.read_only:
            raise ModelError("a read-only store cannot record what a model call spends")
        prompt_tokens = estimate_tokens(*(message.text for message in messages))
        with self._slot():
            day, reserved = self._today(), prompt_tokens + max_tokens
            self._charge(namespace, purpose, day, reserved, is_optional=True)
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
                        self._charge(namespace, purpose, day, cost - reserved, is_optional=False)

    @contextmanager
    def _slot(self) -> Iterator[None]:
        with self._own_slots:
            while not self._stopped.is_set():
                if self._store.is_remote:
                    yield
                    return
                for number in range(self.config.concurrent_calls):
                    with self._store.lease(f"model-call-{number}", _SLOT_SECONDS) as is_ours:
                        if is_ours:
                            yield
                            return
                self._stopped.wait(_POLL_SECONDS)
        raise ModelError("the store was closed")

    def _charge(self, namespace: str, purpose: str, day: date, tokens: int, is_optional: bool) -> None:
        while True:
            with self._charge_lock, suppress(ConflictError):
                total, own = Ledger(self._store, None, day), Ledger(self._store, namespace, day)
                if is_optional:
                    self._check(tokens, total.spent_today, own.spent_today)
                self._store.write(
                    keys.DEFAULT_NAMESPACE, [each.plus(purpose, tokens) for each in (total, own)]
                )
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

    def _today(self) -> date:
        return now(self._clock).date()


@dataclass(slots=True)
class _Metered:
    budget: Budget
    chat: Chat
    namespace: str
    purpose: str

    def complete(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        return self.budget.call(self.chat, self.namespace, self.purpose, messages, max_tokens)
