"""A statement's type, importance and sentiment, from English cues. A model does better."""

import re

from agent_memory.cognition.extraction.names import FUNCTION_WORDS
from agent_memory.cognition.fact import FactType
from agent_memory.documents.english import word_set


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


PLAN = _cue(
    r"will|going to|plan(?:s|ning)? (?:to|on)|(?:needs?|ha(?:ve|s)|wants?|intends?|hopes?) to|must|to-?do"
    r"|deadline|(?<!was )(?<!were )due(?! to)|remind|appointment|scheduled|goal is"
)
_PAST_VERBS = (
    "was|were|had|did|went|saw|got|broke|ran|met|took|made|came|gave|found|told|said|left|sent|bought|spent|paid"
    "|lost|won|wrote|spoke|ate|drank|slept|flew|drove|fell|felt|began|built|heard|held|kept|sold|forgot|woke"
    r"|(?<!is )(?<!are )(?<!be )(?<!am )(?!need|speed|feed)\w{3,}ed"
)
LOOKS_BACK = _cue(f"{_PAST_VERBS}|last|ago|yesterday|since")
_OCCASION = re.compile(rf"(?:(?:I|we) (?:have |just )*)?(?:{_PAST_VERBS})(?! born| to )\b", re.IGNORECASE)
HEDGE = _cue(
    r"if|unless|maybe|perhaps|probably|might|would|could|wish|suppose|imagine|I (?:think|guess)|sa(?:id|ys)"
)
FAREWELL = _cue(r"bye|goodbye|good night|see you|talk (?:to you )?(?:soon|later)|that(?:'s| is) all|done for")
IGNORANCE = _cue(
    r"I(?: do(?:n.t| not) (?:know|have (?:any|that|enough) \w+)|(?: am|.m) not sure"
    r"| can(?:.t|not) (?:find|tell)"
    r"| could(?:n.t| not) find| have no (?:record|information))"
)
FIRST_PERSON = _cue("I|my|we|our")

_TYPES: dict[FactType, re.Pattern[str]] = {
    "ephemeral": _cue(
        r"right now|at the moment|I feel|feeling|(?:am|is) (?:so |very |a bit )?"
        r"(?:tired|hungry|sleepy|bored|busy|sick|stressed|anxious|frustrated|upset|sad|happy|excited)"
    ),
    "preference": _cue(
        r"prefers?|favou?rite|(?:I|we)(?: \w+){0,2} (?:like|love|enjoy|hate|dislike)"
        r"(?! (?:it|that|how|you))|likes|loves|hates|always|never"
    ),
    "identity": _cue(
        r"name is|call me|I am an?|(?<!it )(?<!that )(?<!this )(?<!there )is an?|works? as"
        r"|years old|birthday|allerg\w+|vegan|vegetarian|diagnosed"
    ),
    "activity": _cue(r"(?:am|are|is|been) (?:\w+ly )?\w{3,}ing|every (?:day|week|morning|evening|month)"),
    "event": _cue(
        r"(?:I|we)(?: have)?(?: just| \w+ly)? (?:\w{3,}ed|went|got|met|had"
        r"|bought|made|took|saw|won|ran|found|began|lost)"
    ),
}
_IMPORTANCE: dict[FactType, float] = {"identity": 0.8, "preference": 0.7, "relationship": 0.7, "plan": 0.7}
_IMPORTANCE |= {"event": 0.5, "activity": 0.5, "context": 0.4, "ephemeral": 0.2}
_URGENT = _cue(r"important|urgent|critical|crucial|allerg\w+|remember that|do not forget|asap")
_GLAD = word_set(
    "love loves loved enjoy enjoys enjoyed happy glad great excited thrilled proud grateful wonderful amazing"
    " awesome delighted relieved pleased fantastic won succeeded like likes"
)
_SAD = word_set(
    "hate hates hated dislike dislikes sad angry upset frustrated annoyed worried anxious stressed awful"
    " terrible horrible disappointed tired exhausted lonely scared failed broken sick miserable overwhelmed"
)
_SMALL_TALK = FUNCTION_WORDS | word_set(
    "am thank morning afternoon evening night bye goodbye see soon later welcome cheers cool nice fine"
    " awesome amazing perfect right got sounds lol haha hmm sorry worries problem agree agreed exactly"
    " totally really lot help makes sense understood noted talk take care glad hear going yep nope alright"
    " day meet way appreciate works looks time long"
)


def type_of(text: str) -> FactType | None:
    return next((kind for kind, cue in _TYPES.items() if cue.search(text)), None)


def tells_of_an_occasion(text: str) -> bool:
    """Rather than of what holds for a while."""
    return bool(_OCCASION.match(text) or _TYPES["ephemeral"].search(text))


def importance_of(text: str, kind: FactType) -> float:
    return max(_IMPORTANCE[kind], 0.9 * bool(_URGENT.search(text)))


def sentiment_of(text: str) -> float:
    total, sign = 0, 1
    for word in re.findall(r"[a-z]+|[,;]", text.lower()):
        total += sign * ((word in _GLAD) - (word in _SAD))
        sign = -1 if word in ("not", "never", "no") else 1 if word in (",", ";", "but", "and") else sign
    return round(total / (abs(total) + 1), 2)


def is_small_talk(text: str) -> bool:
    """Also with one name, as in "Thanks, Ann!"."""
    others = [word for word in re.findall(r"\w+", text) if word.lower() not in _SMALL_TALK]
    is_address = len(others) == 1 and re.search(rf"(?:,|\b(?i:hi|hey|hello|thanks|bye)) {others[0]}\b", text)
    return not others or bool(is_address and others[0].istitle())
