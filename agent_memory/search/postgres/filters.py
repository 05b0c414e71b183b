"""What a search may match, as SQL. Users' text is only ever a parameter."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from agent_memory.search.candidates import PERIOD_SLACK
from agent_memory.search.entries import FOREVER
from agent_memory.search.intent import Intent
from agent_memory.search.postgres import matching, rows
from agent_memory.search.postgres.graph import MIN_PASSAGES
from agent_memory.search.where import Condition
from agent_memory.store.keys import prefix_ranges
from agent_memory.store.postgres.database import Database
from agent_memory.store.postgres.place import HERE, Place, bound

_IN_A_RANGE = """EXISTS (
    SELECT FROM unnest(labels) AS label,
        unnest(%({0}_low)b::bytea[], %({0}_high)b::bytea[]) AS range (low, high)
    WHERE label >= low AND label < high
)"""


class Filter(NamedTuple):
    sql: str
    """A condition on `passages`."""
    given: dict[str, Any]
    is_narrow: bool = False
    """Whether it is known to leave so few passages that all of them can be scored."""

    def also(self, sql: str, given: dict[str, Any], is_narrow: bool) -> "Filter":
        return Filter(f"{self.sql} AND {sql}", self.given | given, self.is_narrow or is_narrow)

    def without(self, keys: Sequence[str]) -> "Filter":
        return self.also("key NOT IN (SELECT unnest(%(without)b::text[]))", {"without": [*keys]}, False)


def filter_of(
    database: Database, place: Place, prefix: str | None, where: Sequence[Condition], as_of: int | None
) -> Filter:
    counts = "current" if as_of is None else "since <= %(as_of)s::bigint AND %(as_of)s::bigint < until"
    everything = Filter(counts, place.with_(as_of=as_of))
    if not (prefix or where):
        return everything
    ranges = [(bound(low), bound(high)) for low, high in prefix_ranges(prefix or "")]
    given = {"first": ranges[0][0], "gap": ranges[0][1], "rest": ranges[-1][0], "last": ranges[-1][1]}
    under = "key >= %(first)s AND key < %(last)s AND (key < %(gap)s OR key >= %(rest)s)"
    tests = [_test_of(place, f"where{number}", condition, given) for number, condition in enumerate(where)]

    # The labels' index serves a test of equality. It knows the space, as their digests are salted.
    own = (
        f"({HERE} AND {under}) IS TRUE"
        if any(test.startswith("label_") for test in tests)
        else f"{HERE} AND {under}"
    )
    query = f"SELECT key FROM states WHERE {' AND '.join([own, counts, *tests])} LIMIT {MIN_PASSAGES}"
    if len(found := database.rows(query, everything.given | given)) < MIN_PASSAGES:
        return everything.also("key = ANY (%(keys)b::text[])", {"keys": [key for (key,) in found]}, True)
    holds = f"""(SELECT true FROM states WHERE {HERE} AND key = passages.key
        AND ({" AND ".join([counts, *tests])}) IS TRUE LIMIT 1)"""
    return everything.also(f"{under} AND {holds}" if where else under, given, False)


def asked_for(place: Place, intent: Intent) -> Filter | None:
    """The speakers and the periods that the query names."""
    tests, spans, given = [], [], dict[str, Any]()
    if len(intent.speakers):
        given["speakers"] = matching.any_of(rows.lexemes_of(place, intent.speakers.astype(np.uint64)).split())
        tests.append("lexemes @@ %(speakers)s::tsquery")
    for number, (start, end) in enumerate(intent.periods):
        given |= {f"start{number}": start, f"end{number}": end + PERIOD_SLACK}
        spans.append(f"since >= %(start{number})s::bigint AND since < %(end{number})s::bigint")
    tests += [f"since < {FOREVER} AND ({' OR '.join(spans)})"] if spans else []
    return Filter(" AND ".join(tests), given) if tests else None


def _test_of(place: Place, name: str, condition: Condition, given: dict[str, Any]) -> str:
    """Adds its parameters to `given`."""
    if all(high == low + "\0" for low, high in condition.ranges):
        given[name] = [rows.label_digest(place, low) for low, _ in condition.ranges]
        test = f"label_digests && %({name})b::bigint[]"
    else:
        lows, highs = zip(*condition.ranges, strict=True)
        given |= {f"{name}_low": [*map(rows.encoded, lows)], f"{name}_high": [*map(rows.encoded, highs)]}
        test = _IN_A_RANGE.format(name)
    return f"NOT ({test})" if condition.negated else test
