"""Has a model word a decision to act, or drop it. It is never shown one not to, so it can promote none."""

from dataclasses import replace

from pydantic import BaseModel

from agent_memory.cognition.heartbeat.signal import Decision
from agent_memory.compaction.statements import statements_of
from agent_memory.compaction.wording import specifics_of, terms_of
from agent_memory.documents.english import MONTHS, WEEKDAYS
from agent_memory.errors import ModelError
from agent_memory.log import warn
from agent_memory.models.chat import Model
from agent_memory.models.structured import Text, answer_of

_INSTRUCTIONS = """\
You speak up for an assistant that has noticed "signals" in its user's memory. Answer {"reasoning",
"is_worth_saying", "message"}. "is_worth_saying" is false if the user would rather not be interrupted for
this. "message" is two or three friendly sentences to the user, with no name, number or date that the data
lacks. If "autonomy" is "suggest", only offer help; if it is "act", say what you will do."""
_MAX_TOKENS = 400


class _Wording(BaseModel):
    reasoning: Text = ""
    is_worth_saying: bool
    message: Text = ""


def worded(model: Model, decision: Decision) -> Decision:
    """Reminders and critical deadlines go out as they are, so no model can delay, change or drop them."""
    if any(signal.tier == "immediate" for signal in decision.raised):
        return decision
    signals = [{"kind": signal.kind, "text": signal.text} for signal in decision.raised]
    data = {"autonomy": decision.autonomy, "signals": signals, "connections": decision.graph_context}
    known = terms_of(" ".join([decision.message, *decision.graph_context, *MONTHS, *WEEKDAYS]))

    def fault_in(answer: _Wording) -> str | None:
        named = {term for each in statements_of(answer.message) for term in specifics_of(each.text)}
        if answer.is_worth_saying and (not answer.message.strip() or named - known):
            return "its message is empty, or has a name or a number that the data lacks"
        return None

    try:
        answer = answer_of(model.chat, _INSTRUCTIONS, data, _Wording, _MAX_TOKENS, fault_in)
    except ModelError as error:
        warn(f"the heartbeat goes without a model's wording: {error}")
        return decision
    if answer.is_worth_saying:
        return replace(decision, message=answer.message.strip())
    explanation = f"the model found it not worth saying: {answer.reasoning:.300}".rstrip(": .")
    return replace(
        decision, should_act=False, reason="model_veto", explanation=explanation, raised=(), message=""
    )
