"""Lists namespaces by stepping from one to the next, so that their sizes do not matter."""

from collections.abc import Iterator
from itertools import islice

from langgraph.store.base import ListNamespacesOp, MatchCondition

from agent_memory.checks import check_choice, check_count
from agent_memory.facade.records import Cursor
from agent_memory.integrations.langgraph import paths
from agent_memory.integrations.langgraph.items import Items
from agent_memory.integrations.langgraph.paths import Namespace

_ANY = "*"


def matching(items: Items, root: str, op: ListNamespacesOp) -> Iterator[Namespace]:
    """In order, each cut to `max_depth`."""
    conditions = op.match_conditions or ()
    for condition in conditions:
        check_choice(condition.match_type, ("prefix", "suffix"), "match_type")
    if op.max_depth is not None:
        check_count(op.max_depth, "max_depth")
    prefix = next((each.path for each in conditions if each.match_type == "prefix"), ())
    cursor = Cursor(items.records, root)

    def walk(namespace: Namespace) -> Iterator[Namespace]:
        folder, depth = paths.folder_of(root, namespace), len(namespace)
        if all(_meets(namespace, each) for each in conditions) and items.has_own(cursor, folder):
            yield namespace[: op.max_depth]
        is_given = depth < len(prefix) and prefix[depth] != _ANY
        for label in [prefix[depth]] if is_given else paths.labels_under(items.records, cursor, folder):
            yield from distinct((*namespace, label))

    def distinct(namespace: Namespace) -> Iterator[Namespace]:
        """At the greatest depth, all that lies below is cut to the same."""
        return islice(walk(namespace), 1) if len(namespace) == op.max_depth else walk(namespace)

    return distinct(())


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    if (spare := len(namespace) - len(condition.path)) < 0:
        return False
    labels = namespace[spare:] if condition.match_type == "suffix" else namespace
    return all(wanted in (_ANY, label) for wanted, label in zip(condition.path, labels, strict=False))
