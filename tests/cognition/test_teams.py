import threading

import pytest
from helpers import files_holding
from mind_support import DAY, keys, steps, texts, told

from agent_memory import Audience, ConflictError, InvalidInputError, check_store, repair_store

GLOBAL = Audience("global")


@pytest.fixture
def team(memory):
    team = memory.teams.create("Research")
    for agent in ("scout", "scribe"):
        memory.teams.add(team.id, agent)
    return team


@pytest.fixture
def scout(memory, team):
    return memory.namespace("ann", agent="scout")


@pytest.fixture
def scribe(memory, team):
    return memory.namespace("ann", agent="scribe")


@pytest.fixture
def loner(memory):
    return memory.namespace("ann", agent="loner")


def test_teams_and_members_are_kept(open_memory, memory, team):
    teams = open_memory().teams
    assert [(each.id, each.name, each.default_visibility) for each in teams.list()] == [
        (team.id, "Research", "team")
    ]
    assert [member.agent for member in teams.members(team.id)] == ["scout", "scribe"]
    assert (teams.of("scout").id, teams.of("loner"), teams.get("nothing")) == (team.id, None, None)
    assert teams.add(team.id, "scout") == teams.members(team.id)[0]
    with pytest.raises(ConflictError, match="must leave that first"):
        teams.add(teams.create("Sales").id, "scout")
    with pytest.raises(InvalidInputError, match="no team 'nothing'"):
        teams.add("nothing", "loner")
    assert (teams.remove(team.id, "scout"), teams.remove(team.id, "scout")) == (True, False)
    assert (teams.delete(team.id), teams.delete(team.id), teams.of("scribe")) == (True, False, None)


def test_teams_are_in_no_namespace(memory, team):
    memory.erase_all()
    assert (memory.namespaces(), list(memory.keys()), memory.teams.of("scout").id) == ([], [], team.id)


def test_no_member_outlives_a_team_that_is_deleted_as_it_joins(memory, team):
    def join(agent):
        with pytest.raises(InvalidInputError):
            for number in range(100_000):
                memory.teams.add(team.id, f"{agent}{number}")

    threads = [threading.Thread(target=join, args=[name]) for name in "ab"]
    for thread in threads:
        thread.start()
    memory.teams.delete(team.id)
    for thread in threads:
        thread.join()
    assert memory.teams.members(team.id) == []


def test_members_write_for_their_team_and_others_for_themselves(memory, team, scout, loner):
    quiet = memory.teams.create("Legal", default_visibility="private")
    memory.teams.add(quiet.id, "counsel")
    views = scout, loner, memory.namespace("ann", agent="counsel"), memory.namespace("ann")
    assert [view.audience(view.remember("A note.")[0]) for view in views] == [
        Audience("team", team=team.id),
        Audience("private", "loner"),
        Audience("private", "counsel"),
        GLOBAL,
    ]


def test_a_write_never_widens_a_key_unasked(scout, scribe, loner):
    scout.put("diary", "One.", visibility="private")
    scout.append("diary", "Two.")
    scout.put_many({"diary": "Three."})
    assert (scout.get("diary"), scribe.get("diary")) == ("Three.", None)

    scout.put("motto", "Be kind.", visibility="global")
    for write in (loner.put, loner.append, lambda key, text: loner.remember(text, key=key)):
        with pytest.raises(InvalidInputError, match="'motto' is global"):
            write("motto", "My secret.")
    with pytest.raises(InvalidInputError, match="several audiences"):
        scout.put_many({"diary": "Four.", "new": "Five."})
    assert (scribe.get("motto"), scout.get("diary"), scout.get("new")) == ("Be kind.", "Three.", None)


def test_a_schedules_new_text_is_not_published_unasked(memory, scout, scribe, loner):
    memory.namespace("ann").schedules.create("Standup", "0 9 * * *", key="all")
    scribe.schedules.create("Retro", "0 9 * * *", key="ours")
    for view, key in ((loner, "all"), (scout, "all"), (scout.namespace("ann", visibility="private"), "ours")):
        with pytest.raises(InvalidInputError, match="use a view with visibility"):
            view.schedules.update(key, text="My secret.")
    assert {each.text for each in scribe.schedules.list()} == {"Standup", "Retro"}
    assert loner.schedules.update("all", text="Standup", when="0 8 * * *").when == "0 8 * * *"
    assert loner.namespace("ann", visibility="global").schedules.update("all", text="Sync").text == "Sync"


def test_a_private_relation_or_rule_stays_private_when_it_is_stated_again(scout, scribe):
    for view, word in ((scout.namespace("ann", visibility="private"), "tea"), (scout, "debt")):
        key = view.graph.relate("Maya", "owes", "Omar")
        view.rules.add("terse", {"query_contains": [word]}, {"limit_top_k": 1})
    assert (scribe.get(key), scribe.rules.list()) == (None, [])
    assert [rule.when for rule in scout.rules.list()] == [{"query_contains": ["debt"]}]


def test_a_private_view_stays_private_in_another_namespace(scout, scribe):
    scout.namespace("ann", visibility="private").namespace("bob").put("one", "Mine.")
    scout.within(Audience("private", "scout")).namespace("bob").put("two", "Mine.")
    scout.namespace("ann", visibility="global").namespace("bob").put("three", "Ours.")
    assert list(scribe.namespace("bob").keys()) == ["three"]
    assert scribe.namespace("bob").audience("three").visibility == "team"


def test_a_key_hides_its_wider_namesake_from_get_but_not_from_search(team, scout, scribe):
    scribe.put("plan", "Launch on Friday.")
    scout.put("plan", "Argue for launching on Monday.", visibility="private")
    scout.facts.catch_up()
    assert list(scout.scan()) == [("plan", "Argue for launching on Monday.")]
    assert scout.within(Audience("team", team=team.id)).get("plan") == "Launch on Friday."
    assert {(hit.audience.visibility, hit.text) for hit in scout.search("launch")} == {
        ("private", "Argue for launching on Monday."),
        ("team", "Launch on Friday."),
    }
    scout.delete("plan")
    assert scout.get("plan") == "Launch on Friday."


def test_leaving_a_team_takes_effect_at_once(open_memory, memory, team, scout):
    [key] = scout.remember("The vault code is 4711.")
    shared = scout.within(scout.audience(key))
    open_memory().teams.remove(team.id, "scout")
    assert (scout.get(key), scout.search("vault code"), scout.facts.list()) == (None, [], [])
    with pytest.raises(InvalidInputError, match="cannot read"):
        shared.get(key)

    memory.teams.delete(team.id)
    memory.teams.add(memory.teams.create("Research").id, "scout")
    assert scout.get(key) is None
    assert keys(memory.namespace("ann").teams.oversee().search("vault code")) == [key]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda memory, loner: memory.namespace("ann", visibility="private"), "needs an agent"),
        (lambda memory, loner: memory.put("a", "b", visibility="team"), "needs an agent"),
        (lambda memory, loner: loner.put("a", "b", visibility="team"), "'loner' is in none"),
        (lambda memory, loner: loner.put("a", "b", visibility="public"), "visibility must be"),
        (lambda memory, loner: memory.namespace("ann", agent=""), "agent must not be empty"),
        (lambda memory, loner: memory.namespace("ann:\tprivate loner"), "control character"),
        (lambda memory, loner: loner.within(Audience("private", "scout")), "cannot read"),
        (lambda memory, loner: loner.within(Audience("global", "loner")), "is no audience"),
        (lambda memory, loner: loner.teams.oversee(), "an agent cannot"),
        (lambda memory, loner: loner.namespace("bob").teams.create("Mine"), "an agent cannot"),
    ],
)
def test_what_makes_no_sense_is_refused(memory, loner, attempt, message):
    with pytest.raises(InvalidInputError, match=message):
        attempt(memory, loner)


def test_the_graph_spans_what_an_agent_reads(memory, scout, scribe):
    scout.remember("Maya works at Acme.", visibility="private")
    scribe.remember("Omar works at Acme.")
    memory.namespace("ann").remember("Omar lives in Lisbon.")
    assert steps(scout.graph.path("Maya", "Lisbon")) == [
        ("Maya", "works_at", "Acme"),
        ("Acme", "employs", "Omar"),
        ("Omar", "lives_in", "Lisbon"),
    ]
    assert (scribe.graph.path("Maya", "Lisbon"), scribe.graph.entity("Acme").mentions) == (None, 1)


def test_a_private_update_supersedes_a_shared_fact_for_its_owner_only(scout, scribe, clock):
    [old] = scribe.remember("I live in Paris.")
    clock.seconds += DAY
    [new] = scout.remember("I moved to Rome.", visibility="private")
    assert (texts(scout.facts.list()), texts(scribe.facts.list())) == (
        ["I moved to Rome."],
        ["I live in Paris."],
    )
    assert [(hit.key, hit.outdated_by) for hit in scout.search("Where do I live?")] == [
        (new, None),
        (old, new),
    ]
    assert [(hit.key, hit.outdated_by) for hit in scribe.search("Where do I live?")] == [(old, None)]


def test_a_private_duplicate_takes_nothing_from_the_team(scout, scribe, clock):
    [shared] = told(scribe, "I prefer green tea.")
    clock.seconds += 60
    [own] = told(scout, "I prefer green tea.", visibility="private")
    assert [(hit.key, hit.duplicates) for hit in scout.search("tea")] == [(own, (shared,))]
    assert [(hit.key, hit.duplicates) for hit in scribe.search("tea")] == [(shared, ())]


def test_one_member_gets_a_teams_reminder_and_any_may_acknowledge_it(scout, scribe, loner, clock):
    scout.schedules.create("Send the digest.", "cron:hourly")
    clock.seconds += 3601
    assert loner.heartbeat.beat().firings == []
    [firing] = scribe.heartbeat.beat().firings
    assert scout.heartbeat.beat().firings == []
    assert scout.schedules.acknowledge(firing.id) and scribe.schedules.due() == []


def test_each_agent_has_its_own_cooldowns_and_all_stop_once_a_plan_is_done(scout, scribe, clock):
    scout.put("tax", "File the tax return.", metadata={"type": "plan", "due": "2026-03-04T15:00:00Z"})
    assert [view.heartbeat.beat().should_act for view in (scout, scout, scribe)] == [True, False, True]
    assert scribe.heartbeat.resolve("tax") and scout.heartbeat.check().signals == ()


def test_a_teams_rule_binds_its_members_and_not_the_overseer(memory, scout, scribe, loner):
    memory.namespace("ann").put_many({"a": "Tea.", "b": "More tea."})
    scout.rules.add("terse", {"query_contains": ["tea"]}, {"limit_top_k": 1})
    views = scribe, loner, memory.namespace("ann").teams.oversee()
    assert [len(view.search("tea")) for view in views] == [1, 2, 2]
    assert scribe.rules.list()[0].fire_count == 1 and scribe.rules.remove("terse")


def test_erasing_reaches_what_the_caller_reads(location, memory, scout, scribe):
    scout.put("note", "Zanzibar", visibility="private")
    scout.delete("note")
    scout.remember("Maya lives in Timbuktu.", key="note")
    scribe.remember("Omar lives in Samarkand.", key="note", visibility="private")
    for view in (scout, scribe):
        view.search("Where?")
    scout.erase("note")
    assert files_holding(location, "Zanzibar") == files_holding(location, "Timbuktu") == []

    scribe.put("shared", "Kept.")
    assert "Samarkand" in scribe.get("note")
    scribe.erase_all()
    assert (files_holding(location, "Samarkand"), list(scout.keys())) == ([], ["shared"])


def test_erasing_a_namespace_takes_all_of_its_audiences(location, memory, team):
    for name in ("Zanzibar", "Zanzibar2"):
        for agent in ("scout", "loner"):
            view = memory.namespace(name, agent=agent)
            view.delete(view.remember("Maya lives in Timbuktu.")[0])
            view.rules.add("terse", {"query_contains": ["tea"]}, {"limit_top_k": 1})
    memory.namespace("Zanzibar2", agent="loner").put("kept", "Yes.")
    memory.namespace("Zanzibar").erase_all()
    assert memory.namespace("Zanzibar2", agent="loner").get("kept") == "Yes."
    memory.namespace("Zanzibar2").erase_all()
    assert files_holding(location, "Zanzibar") == files_holding(location, "Timbuktu") == []


def test_no_name_reaches_into_another_space_also_in_rebuilt_tables(folder, open_memory, memory):
    names = ["a", "a]", "a:", "[a", "private a"]
    callers = [(namespace, agent) for namespace in [*names, ""] for agent in names]
    for namespace, agent in callers:
        memory.namespace(namespace, agent=agent).put("k]", f"{namespace} {agent}")
    memory.close()
    for sidecar in folder.glob("tables/*.idx"):
        sidecar.unlink()
    repair_store(folder)
    memory = open_memory()
    for namespace, agent in callers:
        assert list(memory.namespace(namespace, agent=agent).scan()) == [("k]", f"{namespace} {agent}")]
    assert (memory.namespaces(), list(memory.keys())) == (sorted(names), [])
    assert all(list(memory.namespace(name).keys()) == [] for name in names)
    assert len(memory.teams.oversee().audiences()) == 1 + len(names) and check_store(folder).problems == []


def test_an_agents_view_of_the_default_namespace_does_not_close_the_store(memory):
    with memory.namespace("", agent="scout") as scout:
        scout.put("a", "Mine.")
    assert (memory.get("a"), memory.teams.oversee().get("a")) == (None, "Mine.")
