"""The relations that are built in. Any other name may be used too."""

import re
from typing import Literal, NamedTuple

from agent_memory.cognition.fact import FactType

Arity = Literal["one", "fixed", "many"]
"""A subject has one object at a time, one for ever, or any number. A second one updates, contradicts or adds."""


class Relation(NamedTuple):
    name: str
    inverse: str
    ends: str = "other other"
    """The types of its subject and its object."""
    arity: Arity = "many"
    verbs: str = ""
    """A pattern for what stands between the subject and the object, without "is"."""
    inverse_verbs: str = ""
    roles: str = ""
    """What the object is to the subject: "Ann's manager is Bo" means that Ann reports to Bo."""
    inverse_roles: str = ""
    type: FactType = "relationship"


_PEOPLE, _JOB, _PLACE = "person person", "person organization", "person location"
_MADE, _TASTE = "product person", "person concept"

BUILT_IN = (
    Relation("works_at", "employs", _JOB, "one", "works? (?:at|for)|(?:working|started(?: working)?) at|employed (?:at|by)", "employs?", "employer", "employee", "identity"),
    Relation("lives_in", "home_of", _PLACE, "one", "(?:lives?|living|resides?) in|(?:moved|relocated) to", "", "home", "resident", "identity"),
    Relation("born_in", "birthplace_of", _PLACE, "fixed", "born in", "", "birthplace", "", "identity"),
    Relation("died_in", "deathplace_of", _PLACE, "fixed", "died in", type="event"),
    Relation("comes_from", "origin_of", _PLACE, "many", "(?:comes? |originally )?from|grew up in", "", "hometown", "", "identity"),
    Relation("citizen_of", "has_citizen", _PLACE, inverse_roles="citizen", type="identity"),
    Relation("speaks", "spoken_by", _TASTE, "many", "speaks?|fluent in", type="identity"),
    Relation("studied_at", "taught_at_by", _JOB, "many", "(?:stud(?:y|ies|ied|ying)|educated) at|graduated from", type="identity"),
    Relation("allergic_to", "allergen_of", _TASTE, "many", "allergic to", type="identity"),
    Relation("married_to", "married_to", _PEOPLE, "one", "married(?: to)?", "", "spouse wife husband"),
    Relation("dating", "dating", _PEOPLE, "one", "dating|engaged to", "", "girlfriend boyfriend fiance fiancee"),
    Relation("child_of", "parent_of", _PEOPLE, roles="parent mother father mom mum dad", inverse_roles="child son daughter"),
    Relation("sibling_of", "sibling_of", _PEOPLE, roles="sibling sister brother"),
    Relation("related_to", "related_to", _PEOPLE, roles="cousin aunt uncle niece nephew grandmother grandfather grandma grandpa"),
    Relation("friend_of", "friend_of", _PEOPLE, "many", "friends with", "", "friend buddy"),
    Relation("neighbour_of", "neighbour_of", _PEOPLE, roles="neighbour neighbor roommate"),
    Relation("knows", "knows", _PEOPLE, "many", "knows?|met(?: with)?"),
    Relation("works_with", "works_with", _PEOPLE, "many", "(?:works?|working|collaborat(?:es?|ing)) with", "", "colleague coworker teammate"),
    Relation("reports_to", "manages", _PEOPLE, "one", "reports? to|managed by", "manages?", "manager boss supervisor"),
    Relation("taught_by", "teaches", _PEOPLE, "many", "taught by", "", "teacher tutor", "student"),
    Relation("mentored_by", "mentors", _PEOPLE, "many", "mentored by", "mentors?", "mentor", "mentee"),
    Relation("invited_by", "invited", _PEOPLE, "many", "invited by", "invited", type="event"),
    Relation("member_of", "has_member", _JOB, "many", "belongs? to|joined", inverse_roles="member"),
    Relation("customer_of", "has_customer", "other organization", inverse_roles="customer client", roles="supplier vendor"),
    Relation("led_by", "leads", "organization person", "one", "(?:led|headed|run) by", "leads?", "leader lead ceo chair chairperson"),
    Relation("founded_by", "founded", "organization person", "many", "(?:co-)?founded by", "(?:co-)?founded", "founder cofounder"),
    Relation("invested_in", "has_investor", "other organization", "many", "invest(?:s|ed)? in", inverse_roles="investor"),
    Relation("acquired", "acquired_by", "organization organization", "many", "acquired", "acquired by", type="event"),
    Relation("located_in", "location_of", "other location", "one", "(?:located|based|headquartered) (?:in|at)", type="identity"),
    Relation("part_of", "contains", "other other", "many", "part of", "contains?|includes?", type="context"),
    Relation("owns", "owned_by", "other product", "many", "owns?", "owned by", "", "owner"),
    Relation("uses", "used_by", "other product", "many", "uses?|using", "used by", type="preference"),
    Relation("depends_on", "dependency_of", "product product", "many", "depends? on|requires?|built on", "", "dependency", type="identity"),
    Relation("works_on", "worked_on_by", "person product", "many", "(?:works?|working) on", type="activity"),
    Relation("assigned_to", "responsible_for", "other person", "one", "assigned to", "responsible for|in charge of", "assignee", type="activity"),
    Relation("created_by", "created", _MADE, "many", "(?:created|made|built|developed|designed) by", "created|developed|designed", "creator developer"),
    Relation("written_by", "wrote", _MADE, "many", "(?:written|authored) by", "wrote", "author"),
    Relation("recommended_by", "recommended", _MADE, "many", "recommended by", "recommend(?:s|ed)?", type="context"),
    Relation("likes", "liked_by", _TASTE, "many", "likes?|loves?|enjoys?|fond of", inverse_roles="fan", type="preference"),
    Relation("prefers", "preferred_by", _TASTE, "many", "prefers?", type="preference"),
    Relation("interested_in", "interests", _TASTE, "many", "interested in|keen on", type="preference"),
    Relation("visited", "visited_by", _PLACE, "many", "visited|been to|(?:went|travell?ed|flew) to", type="event"),
    Relation("attended", "attended_by", "person event", "many", "attended", type="event"),
    Relation("associated_with", "associated_with", "other other", "many", "(?:associated|affiliated) with"),
    Relation("links_to", "linked_from", type="context"),
    Relation("mentioned_with", "mentioned_with", type="context"),
)  # fmt: skip

_BY_NAME = {relation.inverse: (relation, True) for relation in BUILT_IN}
_BY_NAME |= {relation.name: (relation, False) for relation in BUILT_IN}
BY_ROLE = {role: (relation, False) for relation in BUILT_IN for role in relation.roles.split()}
BY_ROLE |= {role: (relation, True) for relation in BUILT_IN for role in relation.inverse_roles.split()}
BY_VERB = [
    (pattern, relation, is_inverse)
    for passives_first in (True, False)  # Or "invited" would match the start of "invited by".
    for relation in BUILT_IN
    for is_inverse, pattern in ((False, relation.verbs), (True, relation.inverse_verbs))
    if pattern and (" by" in pattern) == passives_first
]


def slug(phrase: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", phrase.lower()))[:60]


def built_in(name: str) -> tuple[Relation, bool] | None:
    """By its name, its inverse's or a role's. Also says whether that has subject and object the other way."""
    return _BY_NAME.get(slug(name)) or BY_ROLE.get(slug(name))


def named(name: str, arity: Arity = "many") -> tuple[Relation, bool]:
    return built_in(name) or (Relation(slug(name), f"{slug(name)}_of", arity=arity), False)
