"""Reads a subject, a relation and an object from a plain English clause. When in doubt it finds none."""

import re
from typing import NamedTuple, Self

from agent_memory.cognition.extraction import relations
from agent_memory.cognition.extraction.names import FUNCTION_WORDS, is_name, is_place, leading_name
from agent_memory.cognition.extraction.noun_phrases import Attribute, Cast, object_in, thing_in
from agent_memory.cognition.extraction.places import PEOPLES
from agent_memory.cognition.extraction.relations import Relation

_BE = "(?:is|are|was|were|am)"
_PREPOSITION = "(?:in|at|on|of|for|by|to|with|from)"
_VERBS = "|".join(f"({pattern})" for pattern, _, _ in relations.BY_VERB)
_KNOWN_VERB = re.compile(rf" (?:(?:{_BE}|has|have|got)(?: been)? )?(?:{_VERBS}) ")
_ANY_VERB = re.compile(
    rf" (?:{_BE}(?: (?P<passive>[a-z]+ {_PREPOSITION}))?"
    rf"|(?P<active>[a-z]{{2,}}(?:s|ed)(?: {_PREPOSITION})?)) "
)
_BEING = re.compile(rf" (?<!where ){_BE} (?![a-z]+ed {_BE} )")
_DUE = re.compile(r"^(.+) is (?:due|scheduled|planned|set) (?:for |on )?(\d{4}-\S+)")
_KIND_OF = re.compile(r"(?:the|a) ([a-z]+) of ")
_DENIAL = re.compile(r" (?:(?:do|does|did) not|not|never|no longer|used to|stopped)(?= )")
_OPPOSITES = {"left": "works at", "quit": "works at", "divorced": "married to", "hates": "likes"}
_OPPOSITES |= dict.fromkeys(["hate", "dislike", "dislikes"], "likes")
_OPPOSITE = re.compile(rf" ({'|'.join(_OPPOSITES)})(?= )")
_ADDITION = re.compile(r" (?:also|too|as well|part-time|sometimes)\b")
_ASIDES = re.compile(
    r" (?:now|currently|still|really|just|recently|actually|absolutely|finally|ever|any ?more)\b"
)
_JOB = r"(?!custom|memb|invest|visit)[a-z ]{0,30}(?:[eo]r|ist|ant|ian|yst|nurse|intern|lead)"
# Other ways to say what the patterns above know.
_REWORDINGS = (
    (re.compile(r"^(.+?) and (.+?) are (married|engaged)$"), r"\1 is \3 to \2"),
    (re.compile(r"^(.+?) and (.+?) are (friend|colleague|sibling|neighbou?r|cousin)s$"), r"\1 is a \3 of \2"),
    (re.compile(rf" (?:is|am|works? as) an? ({_JOB}) (?:at|for) (.+)"), r" works at \2 as \1"),
)
_FORMER = ("former", "old", "ex", "first", "last", "previous", "late")
_TASTES = ("favorite", "favourite", "preferred")


class Triple(NamedTuple):
    subject: str
    relation: Relation
    object: str
    is_denied: bool = False
    kind: str = ""
    """What the clause calls the object, as in "the city of"."""
    rest: str = ""
    """What follows the object."""
    role: str = ""
    """What the clause calls the relation, as in "sister"."""

    @property
    def has_entity(self) -> bool:
        return not _is_literal(self.object)

    def among_many(self) -> Self:
        return self._replace(relation=self.relation._replace(arity="many"))


def triple_in(clause: str, cast: Cast) -> Triple | None:
    """`clause` has no contractions."""
    clause, additions = _ADDITION.subn("", _ASIDES.sub("", clause))
    clause, denials = _DENIAL.subn("", clause)
    for pattern, replacement in _REWORDINGS:
        clause = pattern.sub(replacement, clause, 1)
    if opposite := _OPPOSITE.search(clause):
        clause = f"{clause[: opposite.start()]} {_OPPOSITES[opposite[1]]}{clause[opposite.end() :]}"
    if denials + bool(opposite) > 1:  # "Does not hate" is not "likes".
        return None
    triple = (
        _with_known_verb(clause, cast, bool(denials))
        or _with_being(clause, cast)
        or _with_any_verb(clause, cast)
    )
    if triple is None or (opposite and opposite[1] in ("left", "quit") and is_place(triple.object)):
        return None
    return (triple.among_many() if additions else triple)._replace(is_denied=bool(denials or opposite))


def _with_known_verb(clause: str, cast: Cast, is_denied: bool) -> Triple | None:
    if not (verb := _KNOWN_VERB.search(clause)) or verb[0] == " from ":  # As in "a letter from Oslo".
        return None
    before, (first, _, others) = clause[: verb.start()], verb[0][1:].partition(" ")
    is_plural = _KNOWN_VERB.fullmatch(f" {first}s {others}") and first not in ("i", "wa", "ha")
    if is_plural and not (is_denied or before.lower() in ("i", "we")):  # As in "Sounds like a plan".
        return None
    _, relation, is_inverse = relations.BY_VERB[(verb.lastindex or 1) - 1]
    triple = _joined(before, relation, is_inverse, clause[verb.end() :], cast)
    if triple and "moved" in verb[0] and not is_place(triple.object):  # One also moves to Linux.
        return triple._replace(relation=relations.named("moved_to")[0]._replace(type="event"))
    return triple and (
        triple.among_many() if first in ("was", "were") and others[:-1].count("ing ") else triple
    )


def _with_being(clause: str, cast: Cast) -> Triple | None:
    """As in "Ann's manager is Bo", "Bo is the manager of Ann" and "The standup time is 9:30"."""
    if not (verb := _BEING.search(clause)):
        return None
    before, after, is_present = clause[: verb.start()], clause[verb.end() :], verb[0] in (" is ", " am ")
    if (attribute := cast.attribute(before)) and (triple := _with_attribute(attribute, *object_in(after))):
        return triple if is_present or triple.relation.arity == "fixed" else triple.among_many()
    holder = cast.speaker if before == "I" else before if is_name(before) else None
    if (attribute := cast.attribute(after)) and (triple := _with_attribute(attribute, holder, "")):
        return triple if is_present and not after.startswith(("a ", "an ")) else triple.among_many()
    thing, (value, rest) = thing_in(before), object_in(after)
    if (due := _DUE.match(clause)) and (task := thing or cast.someone(before)):
        return Triple(task, Relation("due", "due_of", arity="one", type="plan"), due[2])
    if is_present and thing and " " in thing and value and _is_value(value):
        return Triple(thing, Relation("is", "is", arity="one", type="context"), value, rest=rest)
    return None


def _with_any_verb(clause: str, cast: Cast) -> Triple | None:
    """A relation of the speaker's own words, if it leads to a name or to "the position of" something."""
    verb = _ANY_VERB.search(clause)
    phrase = verb and (verb["passive"] or verb["active"])
    if not (verb and phrase) or phrase.split()[0] in FUNCTION_WORDS:
        return None
    before, after = clause[: verb.start()], clause[verb.end() :]
    has_object = leading_name(after.removeprefix("the ")) or is_name(after) or _KIND_OF.match(after)
    # A change log's "Added focused CLI tests" has no subject.
    has_subject = verb["passive"] or (is_name(before) and not re.fullmatch(r"\w{3,}(?:ed|ing)", before))
    if not (has_subject and has_object):
        return None
    return _joined(before, _own_relation(phrase)._replace(type="context"), False, after, cast)


def _joined(before: str, relation: Relation, is_inverse: bool, after: str, cast: Cast) -> Triple | None:
    kind = _KIND_OF.match(after)
    object, rest = object_in(after[kind.end() :] if kind else after)
    subject, object_type = cast.someone(before), relation.ends.split()[not is_inverse]
    if not subject and not is_inverse and (attribute := cast.attribute(before)):
        arity = "many" if attribute.name.split()[-1] in relations.BY_ROLE else relation.arity
        own = _own_relation(f"{attribute.name} {relation.name}")
        subject, relation = (
            attribute.owner,
            own._replace(ends=f"other {object_type}", arity=arity, type=relation.type),
        )
    if not ((subject := subject or thing_in(before)) and object):
        return None
    if object_type in ("person", "organization", "location") and not is_name(object):  # "Works at night".
        return None
    subject, object = (object, subject) if is_inverse else (subject, object)
    return Triple(subject, relation, object, kind=kind[1] if kind else "", rest=rest)


def _with_attribute(attribute: Attribute, value: str | None, rest: str) -> Triple | None:
    owner, name = attribute
    if not (value and (_is_value(value) or name.startswith(_TASTES))):
        return None
    if (role := relations.BY_ROLE.get(name.lower().split()[-1])) and not name.startswith(_FORMER):
        relation, is_inverse = role
        # "My wife is Swedish", and "My manager is OOO".
        is_person = relation.ends.split()[not is_inverse] == "person"
        if _is_literal(value) or (is_person and (value.isupper() or value.lower() in PEOPLES)):
            return None
        subject, object = (value, owner) if is_inverse else (owner, value)
        triple = Triple(subject, relation, object, rest=rest, role="" if relation.arity == "one" else name)
        return (
            triple if name.split()[0] in (name, "new", "current") else triple.among_many()
        )  # "Project manager".
    relation = _own_relation(" ".join(word for word in name.split() if word not in ("new", "current")))
    if relation.name in ("birthday", "date_of_birth"):
        day = re.match(r"\d{4}-(\d\d-\d\d)", value)  # Its year may be that of the next one.
        return Triple(owner, relation._replace(arity="fixed", type="identity"), day[1]) if day else None
    relation = relation._replace(arity="one", type="preference" if name.startswith(_TASTES) else "identity")
    return Triple(owner, relation, value, rest=rest)


def _own_relation(phrase: str) -> Relation:
    return Relation(relations.slug(phrase), f"{relations.slug(phrase)}_of")


def _is_value(phrase: str) -> bool:
    """Rather than a description, such as "sick" or "3 months away"."""
    return is_name(phrase) or (_is_literal(phrase) and phrase.count(" ") <= 1)


def _is_literal(phrase: str) -> bool:
    """A number, a time or an address."""
    return (
        "@" in phrase or "://" in phrase or not (phrase[0].isalpha() or (" " in phrase and is_name(phrase)))
    )
