"""Counts recalls and fired rules in memory, so that a search writes nothing."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from agent_memory.cognition import fading
from agent_memory.cognition.rule import Rule
from agent_memory.cognition.shelf import Edit
from agent_memory.cognition.vitals import Vitals, vitals_id, vitals_id_of_memory


class Tally:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = defaultdict[str, Counter[tuple[str, str]]](Counter)
        self.has_revival = False
        """Whether something that had faded was recalled, which should show soon."""

    def add(self, namespace: str, kind: str, names: Iterable[str]) -> None:
        """`kind` is "memory", with keys, or "insight" or "rule", with ids."""
        if counted := [(kind, name) for name in names]:
            with self._lock:
                self._counts[namespace].update(counted)

    def namespaces(self) -> list[str]:
        with self._lock:
            return list(self._counts)

    def write(self, edit: Edit) -> None:
        with self._lock:
            counts = self._counts.pop(edit.namespace, Counter())
        for (kind, name), times in counts.items():
            if kind == "memory":
                use_memory(edit, name, times)
            elif kind == "insight":
                use(edit, vitals_id(name), times)
            elif rule := edit.load(Rule, name):
                edit.save(replace(rule, fire_count=rule.fire_count + times))


def use_memory(edit: Edit, key: str, times: int) -> bool:
    """Recalling a memory recalls its facts."""
    reading = edit.reading(key)
    ids = [vitals_id_of_memory(key), *map(vitals_id, reading.facts)] if reading else []
    return bool([id for id in ids if use(edit, id, times)])


def use(edit: Edit, id: str, times: int) -> bool:
    if vitals := edit.load(Vitals, id):
        fading.save(edit, vitals.used(times, edit.now))
    return vitals is not None
