"""Reads the two ends of a relation: names, "I", things, and what someone has, as in "Ann's manager"."""

import re
from typing import NamedTuple

from agent_memory.cognition.extraction.names import FUNCTION_WORDS, is_name, is_place, leading_name

_OWNED = re.compile(r"(?:(?i:my|our)|(?P<owner>.+?)'s) (?P<attribute>[a-z][a-z -]*|[A-Z]{3})")
_DESCRIBED = re.compile(r"[Tt]he (?P<before>(?:[a-z-]+ |CEO )+)(?P<owner>[^a-z ].*?)(?P<after>(?: [a-z]+)*)")
_OF = re.compile(r"(?:[Tt]he|an?) (?P<attribute>[a-zCEO -]+?) (?:of|at) (?P<owner>.+)")
_PLAIN_WORD = re.compile(r"[^\W_][\w.+#/@:-]*")
_MAX_PLAIN_WORDS, _MAX_ATTRIBUTE_WORDS = 4, 5


class Attribute(NamedTuple):
    owner: str
    name: str


class Cast(NamedTuple):
    """Whom the pronouns mean."""

    speaker: str
    last_person: str | None

    def someone(self, phrase: str) -> str | None:
        if phrase.lower() in ("i", "we", "user", "the user"):
            return self.speaker
        if phrase.lower() in ("he", "she"):
            return self.last_person
        name = leading_name(phrase)  # As in "Slovakia national team".
        is_named = name and phrase.startswith(f"{name} ") and thing_in(phrase[len(name) + 1 :])
        return phrase if is_name(phrase) or is_named else None

    def attribute(self, phrase: str) -> Attribute | None:
        """Of "my manager", "Ann's manager", "the capital of Peru" or "the city where Ann works"."""
        owner: str | None = None
        if found := _OWNED.fullmatch(phrase):
            name = found["attribute"]
            if FUNCTION_WORDS.isdisjoint(set(name.split()) - {"of"}):
                owner = self.speaker if not found["owner"] else found["owner"] * is_name(found["owner"])
        elif (found := _DESCRIBED.fullmatch(phrase)) and is_name(found["owner"]):
            words = f"{found['before']} {found['after']}".split()
            owner, name = found["owner"], " ".join(word for word in words if word not in FUNCTION_WORDS)
        elif found := _OF.fullmatch(phrase):
            owner, name = self.someone(found["owner"]) or thing_in(found["owner"]), found["attribute"]
        return Attribute(owner, name) if owner and 0 < len(name.split()) <= _MAX_ATTRIBUTE_WORDS else None


def thing_in(phrase: str) -> str | None:
    """If all of it is a short noun phrase, such as "the billing service"."""
    thing, rest = object_in("t" + phrase[1:] if phrase.startswith("The ") else phrase)
    return None if rest or phrase.lower().startswith(("a ", "an ")) else thing


def object_in(phrase: str) -> tuple[str | None, str]:
    """The name or short noun phrase that it starts with, and the rest."""
    phrase = re.sub(r"^(?:the|an?) ", "", phrase)
    if is_name(phrase) and not re.search(" (?:in|for|on|to|and) ", phrase):
        return phrase, ""
    if name := leading_name(phrase):
        rest = phrase.removeprefix(name)
        if rest.startswith("'"):
            return None, ""
        if not rest.startswith((" ", "@")) or rest.split()[0] in FUNCTION_WORDS:
            return (phrase, "") if is_name(phrase) and " the " in rest else (name, rest.strip())
    plain: list[str] = []
    for word in phrase.split():
        if word.lower() in FUNCTION_WORDS or not (found := _PLAIN_WORD.match(word)):
            break
        plain.append(word if word[0].isdigit() else found[0])
        if found[0] != word:
            break
    if not 0 < len(plain) <= _MAX_PLAIN_WORDS:
        return None, ""
    thing = " ".join(plain).rstrip(",")
    return thing.title() if thing.islower() and is_place(thing) else thing, phrase[len(thing) :].strip()
