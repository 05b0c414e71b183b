"""Reads a subject, a relation and an object from a plain English clause. When in doubt it finds none."""

import re
from typing import NamedTuple

from agent_memory.cognition.extraction import relations
from agent_memory.cognition.extraction.names import FUNCTION_WORDS, is_name, leading_name
from agent_memory.cognition.extraction.relations import Relation
from agent_memory.cognition.fact import FactType

_BE = "(?:is|are|was|were|am)"
_PREPOSITION = "(?:in|at|on|of|for|by|to|with|from)"
_VERBS = "|".join(f"({pattern})" for pattern, _, _ in relations.BY_VERB)
_KNOWN_VERB = re.compile(rf" (?:(?:{_BE}|has|have|got)(?: been)? )?(?:{_VERBS}) ")
_ANY_VERB = re.compile(
    rf" (?:{_BE}(?: (?P<passive>[a-z]+ {_PREPOSITION}))?"
    rf"|(?P<active>[a-z]{{2,}}(?:s|ed)(?: {_PREPOSITION})?)) "
)
_BEING = re.compile(rf" (?<!where ){_BE} (?![a-z]+ed {_BE} )")
_DENIAL = re.compile(r" (?:(?:do|does|did) not|not|never|no longer|used to|stopped)(?= )")
_OPPOSITES = {"left": "works at", "quit": "works at", "divorced": "married to", "hates": "likes"}
_OPPOSITES |= dict.fromkeys(["hate", "dislike", "dislikes"], "likes")
_OPPOSITE = re.compile(rf" ({'|'.join(_OPPOSITES)})(?= )")
_ASIDES = re.compile(
    r" (?:now|currently|still|really|just|recently|also|actually|absolutely|finally|ever"
    r"|any ?more|any longer)\b"
)
# Other ways to say what the patterns below know.
_REWORDINGS = (
    (re.compile(r"^(.+?) and (.+?) are (married|engaged)$"), r"\1 is \3 to \2"),
    (
        re.compile(r"^(.+?) and (.+?) are (friend|colleague|coworker|sibling|neighbou?r|cousin)s$"),
        r"\1 is a \3 of \2",
    ),
    (
        re.compile(
            r" (?:is|am|works? as) an? (?!custom|memb|invest|visit)"
            r"([a-z ]{0,30}(?:[eo]r|ist|ant|ian|yst|nurse|intern)) (?:at|for) (.+)"
        ),
        r" works at \2 as \1",
    ),
)
_DUE = re.compile(r"^(.+) is (?:due|scheduled|planned|set) (?:for |on )?(\d{4}-\S+)")
_KIND_OF = re.compile(r"(?:the|a) ([a-z]+) of ")
_OWNED = re.compile(r"(?:(?i:my|our)|(?P<owner>.+?)['\u2019]s) (?P<attribute>[a-z][a-z -]*|[A-Z]{3})")
_DESCRIBED = re.compile(r"[Tt]he (?P<before>(?:[a-z-]+ |CEO )+)(?P<owner>[^a-z ].*?)(?P<after>(?: [a-z]+)*)")
_OF = re.compile(r"(?:[Tt]he|an?) (?P<attribute>[a-zCEO -]+?) (?:of|at) (?P<owner>.+)")
_PLAIN_WORD = re.compile(r"[^\W_][\w.+#/-]*")
_MAX_PLAIN_WORDS = 4


class Triple(NamedTuple):
    subject: str
    relation: Relation
    object: str
    is_denied: bool = False
    kind: str = ""
    """What the clause calls the object, as in "the city of"."""
    rest: str = ""
    """What it says beyond the relation."""

    @property
    def has_entity(self) -> bool:
        """Rather than a number, a time or a code."""
        return self.object[0].isalpha() or (" " in self.object and is_name(self.object))


def triple_in(clause: str, speaker: str, last_person: str | None) -> Triple | None:
    """`clause` has no contractions. `last_person` is whom "he" or "she" would mean."""
    clause, denials = _DENIAL.subn("", _ASIDES.sub("", clause))
    for pattern, replacement in _REWORDINGS:
        clause = pattern.sub(replacement, clause, 1)
    if opposite := _OPPOSITE.search(clause):
        clause = f"{clause[: opposite.start()]} {_OPPOSITES[opposite[1]]}{clause[opposite.end() :]}"
    if denials + bool(opposite) > 1:  # "Does not hate" is not "likes".
        return None
    reader = _Reader(speaker, last_person)
    triple = reader.with_known_verb(clause) or reader.with_being(clause) or reader.with_any_verb(clause)
    if triple is None or (opposite and opposite[1] in ("left", "quit") and not is_name(triple.object)):
        return None
    return triple._replace(is_denied=bool(denials or opposite))


class _Reader(NamedTuple):
    speaker: str
    last_person: str | None

    def with_known_verb(self, clause: str) -> Triple | None:
        if not (verb := _KNOWN_VERB.search(clause)):
            return None
        _, relation, is_inverse = relations.BY_VERB[(verb.lastindex or 1) - 1]
        if verb[0] == " from ":  # As in "a letter from Oslo".
            return None
        if verb[0].startswith((" was living", " was working", " were ")):
            relation = relation._replace(arity="many")
        return self._joined(clause[: verb.start()], relation, is_inverse, clause[verb.end() :])

    def with_being(self, clause: str) -> Triple | None:
        """As in "Ann's manager is Bo", "Bo is the manager of Ann" and "The standup time is 9:30"."""
        if not (verb := _BEING.search(clause)):
            return None
        before, after = clause[: verb.start()], clause[verb.end() :]
        for described, value in ((before, after), (after, before)):
            if (found := self._attribute(described)) and (triple := self._with_attribute(*found, value)):
                is_plain = described is before or is_name(before) or before == "I"
                if is_plain and (
                    described is before or found[1].split()[-1] in relations.BY_ROLE or is_name(found[0])
                ):
                    is_single = verb[0] == " is " and not described.startswith(("a ", "an "))
                    is_known = relations.built_in(triple.relation.name)
                    return triple if is_single or is_known else _with_arity(triple, "many")
        thing, (amount, rest) = _thing(before), _object(after)
        if (due := _DUE.match(clause)) and (task := thing or self._someone(before)):
            return Triple(task, Relation("due", "due_of", arity="one", type="plan"), due[2])
        if (
            thing
            and " " in thing
            and amount
            and (is_name(amount) or amount[0].isdigit())
            and verb[0] == " is "
        ):
            return Triple(thing, Relation("is", "is", arity="one", type="context"), amount, rest=rest)
        return None

    def with_any_verb(self, clause: str) -> Triple | None:
        """A relation of the speaker's own words, if it leads to a name or to "the position of" something."""
        verb = _ANY_VERB.search(clause)
        if (
            not (verb and (phrase := verb["passive"] or verb["active"]))
            or phrase.split()[0] in FUNCTION_WORDS
        ):
            return None
        before, after = clause[: verb.start()], clause[verb.end() :]
        if not (leading_name(after.removeprefix("the ")) or is_name(after) or _KIND_OF.match(after)):
            return None
        if verb["active"] and not is_name(before):
            return None
        relation = Relation(relations.slug(phrase), f"{relations.slug(phrase)}_of", type="context")
        return self._joined(before, relation, False, after)

    def _joined(self, before: str, relation: Relation, is_inverse: bool, after: str) -> Triple | None:
        kind = _KIND_OF.match(after)
        object, rest = _object(after[kind.end() :] if kind else after)
        subject = self._someone(before)
        if not subject and not is_inverse and (found := self._attribute(before)):
            subject, attribute = found
            arity = "many" if attribute.split()[-1] in relations.BY_ROLE else relation.arity
            name = relations.slug(f"{attribute} {relation.name}")
            relation = Relation(
                name, f"{name}_of", f"other {relation.ends.split()[1]}", arity, type=relation.type
            )
        subject = subject or _thing(before)
        if not (subject and object):
            return None
        is_proper = relation.ends.split()[not is_inverse] in ("person", "organization", "location")
        if is_proper and not is_name(object):  # As in "works at night", or "moved to tears".
            return None
        subject, object = (object, subject) if is_inverse else (subject, object)
        return Triple(subject, relation, object, kind=kind[1] if kind else "", rest=rest)

    def _with_attribute(self, owner: str, attribute: str, phrase: str) -> Triple | None:
        value, rest = (self.speaker, "") if phrase == "I" else _object(phrase)
        role = relations.BY_ROLE.get(attribute.lower().split()[-1])
        is_value = value and (is_name(value) or phrase == "I" or (value[0].isdigit() and not role))
        if not (value and (is_value or attribute.startswith(("favorite", "favourite", "preferred")))):
            return None
        if role and not attribute.startswith(("former", "old", "ex", "first", "last", "previous", "late")):
            subject, object = (value, owner) if role[1] else (owner, value)
            return Triple(
                subject,
                role[0],
                object,
                rest=f"{attribute} {rest}".replace(role[0].roles.partition(" ")[0], "").strip(),
            )
        name = relations.slug(" ".join(word for word in attribute.split() if word not in ("new", "current")))
        is_fixed = name in ("birthday", "date_of_birth", "blood_type")
        kind: FactType = "preference" if name.startswith(("favo", "preferred")) else "identity"
        return Triple(
            owner,
            Relation(name, f"{name}_of", arity="fixed" if is_fixed else "one", type=kind),
            value,
            rest=rest,
        )

    def _attribute(self, phrase: str) -> tuple[str, str] | None:
        """Whose it is and what it is, in "my manager", "Ann's manager" or "the city where Ann works"."""
        if found := _OWNED.fullmatch(phrase):
            owner, attribute = found["owner"] or self.speaker, found["attribute"]
            if FUNCTION_WORDS.intersection(attribute.split()) - {"of"} or (
                found["owner"] and not is_name(owner)
            ):
                return None
        elif (found := _DESCRIBED.fullmatch(phrase)) and is_name(found["owner"]):
            described = f"{found['before']} {found['after']}".split()
            owner, attribute = (
                found["owner"],
                " ".join(word for word in described if word not in FUNCTION_WORDS),
            )
        elif (found := _OF.fullmatch(phrase)) and (
            thing := self._someone(found["owner"]) or _thing(found["owner"])
        ):
            owner, attribute = thing, found["attribute"]
        else:
            return None
        return (owner, attribute) if 0 < len(attribute.split()) <= _MAX_PLAIN_WORDS + 1 else None

    def _someone(self, phrase: str) -> str | None:
        if phrase.lower() in ("i", "we", "user", "the user"):
            return self.speaker
        if phrase.lower() in ("he", "she"):
            return self.last_person
        if is_name(phrase):
            return phrase
        name, rest = leading_name(phrase), phrase.removeprefix(leading_name(phrase) or "")
        return phrase if name and rest.startswith(" ") and _thing(rest.strip()) else None


def _with_arity(triple: Triple, arity: relations.Arity) -> Triple:
    return triple._replace(relation=triple.relation._replace(arity=arity))


def _thing(phrase: str) -> str | None:
    """A short noun phrase, such as "the billing service"."""
    thing, rest = _object(phrase[:1].lower() + phrase[1:] if phrase.startswith("The ") else phrase)
    return None if rest or phrase.startswith(("a ", "an ", "A ", "An ")) else thing


def _object(phrase: str) -> tuple[str | None, str]:
    """The name or short noun phrase that it starts with, and the rest."""
    phrase = re.sub(r"^(?:the|an?) ", "", phrase)
    if is_name(phrase) and not re.search(" (?:in|for|on|to|and) ", phrase):
        return phrase, ""
    if name := leading_name(phrase):
        rest = phrase.removeprefix(name)
        if rest.startswith(("'", "\u2019")):
            return None, ""
        if not rest.startswith(" ") or rest.split()[0] in FUNCTION_WORDS:
            return (phrase, "") if is_name(phrase) and " the " in rest else (name, rest.strip())
    plain: list[str] = []
    for word in phrase.split():
        if word.lower() in FUNCTION_WORDS or not (found := _PLAIN_WORD.match(word)):
            break
        plain.append(word if word[0].isdigit() else found[0])
        if found[0] != word:
            break
    thing = " ".join(plain).rstrip(",")
    return (thing, phrase[len(thing) :].strip()) if 0 < len(plain) <= _MAX_PLAIN_WORDS else (None, "")
