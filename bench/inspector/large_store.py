"""A store with hubs, a long tail of names, contradictions and one long history."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from zlib import crc32

import numpy as np

from agent_memory import AgentMemory, Config, SemanticCompactor
from bench.surfaces import text_of

_SYLLABLES = ("ka", "lo", "mi", "ra", "ten", "vo", "sha", "dul", "ni", "bar", "es", "gu")
_CITIES = ("Oslo", "Rome", "Lima", "Paris", "Kyoto", "Cairo", "Berlin", "Madrid")
LONG_KEY, HUB = "project/status", "Acme"


class HashedWords:
    """Far cheaper than a model, with vectors of the default model's size."""

    name = "hashed-words"

    def embed(self, texts: Sequence[str]) -> list[np.ndarray]:
        slots = ([0, *(crc32(word.encode()) % 384 for word in text.lower().split())] for text in texts)
        return [np.bincount(each, minlength=384).astype(np.float32) for each in slots]


def opened(folder: Path) -> AgentMemory:
    config = Config()
    config.lsm.durability = "process"
    compactor = SemanticCompactor(provider="local")
    return AgentMemory(folder, config=config, embedder=HashedWords(), compactor=compactor)


def fill(memory: AgentMemory, count: int) -> None:
    memory.put_many((f"note/{number}", text) for number, text in enumerate(_texts(count)))
    memory.put_many((LONG_KEY, f"The build number is {number}.") for number in range(count // 50))
    memory.index()
    memory.heartbeat.beat()
    memory.compact()
    memory.wait()


def _texts(count: int) -> Iterator[str]:
    chance = random.Random(0)

    def name(number: int) -> str:
        return "".join(_SYLLABLES[number // 12**place % 12] for place in range(3)).title()

    for number in range(count):
        who = chance.randrange(count // 5)
        person = f"{name(who)} {name(who // 1728 + who * 7)}"
        yield chance.choice(
            [
                *[text_of(number)] * 6,
                f"{person} works at {HUB}.",
                f"{person} works at {name(chance.randrange(200))} Labs.",
                f"{person} lives in {chance.choice(_CITIES)}.",
                f"{person} was born in {chance.choice(_CITIES)}.",
            ]
        )
