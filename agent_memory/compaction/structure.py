"""Items take their meaning from the heading or lead-in above them, as under "Forbidden" or "Allergic to:"."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from agent_memory.compaction.claims import LIKELY, Claim, Proof, lost, premise_for
from agent_memory.compaction.evolution import Evolution
from agent_memory.compaction.faults import Fault
from agent_memory.compaction.statements import Statement, statements_of
from agent_memory.compaction.wording import terms_of

_BARE_ITEM_WORDS = 3


def moves(stage: Evolution, proposal: str) -> Iterator[Fault]:
    before, after = _titles(stage.current), _titles(statements_of(proposal))
    own_titles = {title for titles in before.values() for title in titles}
    for statement in _as_put(stage):
        titles, moved_to = before[statement.text], after[statement.text]
        if titles and moved_to and moved_to <= own_titles and moved_to != titles:
            yield Fault("lost", f"it moves {statement.text!r:.80} from under {min(titles)!r:.60}")


def titles_kept(stage: Evolution, said: Sequence[str]) -> Iterator[Claim]:
    """A title over bare items may go only if the summary says the same in other words."""
    titles, said_terms = _titles(stage.current), terms_of("\n".join(said))
    for statement in _as_put(stage):
        is_bare = statement.kind == "code" or (
            len(statement.text.split()) <= _BARE_ITEM_WORDS and ":" not in statement.text
        )
        for title in sorted(titles[statement.text]) if is_bare else ():
            if terms_of(title) and not terms_of(title) & said_terms:
                text = f"{title}: {statement.text}"
                yield Claim(lost(title), [Proof(premise_for(text, said), text, LIKELY)])


def _as_put(stage: Evolution) -> list[Statement]:
    """An append merely follows the last title."""
    return [statement for statement in stage.current if statement.text not in stage.appended]


def _titles(statements: Iterable[Statement]) -> defaultdict[str, set[str]]:
    """By statement, those that it stands right under."""
    titles, title = defaultdict[str, set[str]](set), ""
    for statement in statements:
        if statement.kind == "heading" or (
            statement.kind == "prose" and statement.text.rstrip("*_").endswith(":")
        ):
            title = statement.text.strip("*_: ")
        elif title:
            titles[statement.text].add(title)
    return titles
