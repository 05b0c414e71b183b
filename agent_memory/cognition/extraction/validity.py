"""What the dates in a statement say of it: when it is due, when it holds, or when it happened."""

import re
from typing import Any

from agent_memory.cognition.extraction import dates, tone
from agent_memory.cognition.extraction.findings import Origin
from agent_memory.cognition.extraction.phrases import Triple

_DATED_EVENT = re.compile(r"\b(?:moved|relocated|started|joined|married|left|quit)\b")
_RESCHEDULED = re.compile(
    r"(?<!I )(?<![Ww]e )\b(?:moved|pushed|postponed|rescheduled|delayed) (?:from|to|until)\b"
    r"(?! \w+ (?:in|on|last) )"
)


def looks_ahead(text: str) -> bool:
    return bool(_RESCHEDULED.search(text)) or not tone.LOOKS_BACK.search(text)


def timed(text: str, origin: Origin, is_plan: bool, triple: Triple | None) -> tuple[str, dict[str, Any]]:
    """The text with its relative dates spelled out, and those of a fact's times that it gives."""
    is_ahead = is_plan or looks_ahead(text)
    mentions = dates.mentioned_in(text, origin.at, is_ahead)
    is_lasting = triple is not None and triple.relation.type == "identity"
    times: dict[str, Any] = {}
    for position, mention in enumerate(mentions):
        is_range_end = position > 0 and mentions[position - 1].lead == "from"
        if _RESCHEDULED.search(text) and not is_lasting:
            times = {"deadline": mention.end} if mention.end > origin.at else {}
        elif mention.lead in ("until", "till", "through") or is_range_end:
            # "I did not know until May" ends nothing.
            is_a_start = " not " in text or mention.end < times.get("valid_from", mention.end)
            times = {} if is_a_start else times | {"valid_until": mention.end}
        elif mention.lead in ("since", "from", "starting"):
            times["valid_from"] = mention.start
        elif is_plan or (mention.start > origin.at and not is_lasting):
            times.setdefault("deadline", mention.end)
        elif mention.end < origin.at and (
            not triple or triple.relation.type == "event" or _DATED_EVENT.search(text)
        ):
            times["true_at"] = mention.end
    return dates.spelled_out(text, mentions), times
