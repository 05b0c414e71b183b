"""Notices when memories under different keys state one fact with different values. The rules are English.

"Alex lives in Oslo" outdates "Alex lives in Rome". "Alex likes tea" does not outdate "Alex likes jazz".
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, dropwhile, takewhile
from typing import NamedTuple

from agent_memory.documents.english import word_set
from agent_memory.search.hits import Hit

_MAX_PASSAGE_CHARS = 300
_MAX_VALUE_WORDS = 12
_WORD = re.compile(r"\w+(?:[-'\u2019.:/]\w+)*|[:=]")


_BEING = word_set("is are was were am : = equals")
_ONE_AT_A_TIME = word_set(
    "lives live resides reside works work worked died costs cost prefers prefer weighs earns drives reports"
    " belongs expires starts ends opens closes runs listens defaults moved"
)
_MANY_AT_A_TIME = word_set(
    "allergic interested fond afraid scared good bad fluent skilled friends friend familiar member fan"
    " keen curious proud excited worried grateful thankful happy able used invited going been also another"
    " not never"
)
_POSSESSIVE = word_set("my our his her their its the")
_SAYS_NOTHING = word_set("a an the it this that there he she they his her their its you your")
_OF_THE_MOMENT = word_set("now currently still actually")
_PREPOSITIONS = word_set("in at on of for by to with from as")
_SCOPING = word_set("in on at for during")


class _Statement(NamedTuple):
    position: int
    words: list[str]


def outdated(hits: Sequence[Hit]) -> dict[int, int]:
    """By position: each hit that a newer one outdates, and the newest of those."""
    by_opening = defaultdict(list)
    for position, hit in enumerate(hits):
        if (
            len(hit.passage) <= _MAX_PASSAGE_CHARS
            and hit.passage in hit.text
            and (opening := _WORD.search(hit.passage))
        ):
            by_opening[
                opening[0].lower(), str(hit.metadata.get("speaker")), str(hit.metadata.get("title"))
            ].append(position)
    newer: dict[int, int] = {}
    for positions in by_opening.values():
        if len(positions) > 1:
            positions.sort(key=lambda position: (hits[position].at, hits[position].seq))
            statements = [_Statement(position, _words_of(hits[position].passage)) for position in positions]
            newer |= {old.position: new.position for old, new in _conflicts(statements)}
    return newer


def _words_of(passage: str) -> list[str]:
    return [word for word in _WORD.findall(passage.lower()) if word not in _OF_THE_MOMENT]


def _conflicts(oldest_first: list[_Statement]) -> Iterator[tuple[_Statement, _Statement]]:
    last_said = {tuple(statement.words): turn for turn, statement in enumerate(oldest_first)}
    for old, new in combinations(oldest_first, 2):
        # What was said again later is not outdated, whatever came between.
        if (
            _differ_in_value(old.words, new.words)
            and last_said[tuple(old.words)] < last_said[tuple(new.words)]
        ):
            yield old, new


def _differ_in_value(first: list[str], second: list[str]) -> bool:
    frame = [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))]
    values = first[len(frame) :], second[len(frame) :]
    if not all(0 < len(value) <= _MAX_VALUE_WORDS for value in values):
        return False
    if not _MANY_AT_A_TIME.isdisjoint([*frame, values[0][0], values[1][0]]):
        return False
    scopes = {tuple(dropwhile(lambda word: word not in _SCOPING, value[1:])) for value in values}
    # "5432 in production" and "5433 in staging" are both true.
    return not (len(scopes) > 1 and all(scopes)) and _takes_one_value(frame, values)


def _takes_one_value(frame: list[str], values: tuple[list[str], list[str]]) -> bool:
    verb = next((index for index, word in enumerate(frame) if word in _BEING or word in _ONE_AT_A_TIME), None)
    if verb is None:  # As in "plays the position of": "the" says that there is one.
        return len(frame) >= 5 and frame[-1] == "of" and frame[-3] == "the" and frame[-4].endswith("s")
    subject, rest = [word for word in frame[:verb] if word not in _SAYS_NOTHING], frame[verb + 1 :]
    if not subject:
        return False
    if frame[verb] in _ONE_AT_A_TIME:
        return bool(rest) or _PREPOSITIONS.isdisjoint([values[0][0], values[1][0]])
    if rest:  # "Is married to", but not "is reading" or "is a".
        return not rest[0].endswith("ing") and any(word in _PREPOSITIONS for word in rest)
    # "Alex's manager is", but not "Alex is" or "Status:". Then the values must be of a kind.
    if any(value[0] in _PREPOSITIONS or value[0].endswith(("ing", "ed")) for value in values) and frame[
        verb
    ] in ("was", "were"):
        return False
    is_attribute = (
        frame[0] in _POSSESSIVE
        or "of" in subject
        or any(word.endswith(("'s", "\u2019s")) for word in subject)
    )
    return len(subject) >= 2 and (
        is_attribute or frame[verb] in (":", "=") or all(v[0][0].isdigit() for v in values)
    )
