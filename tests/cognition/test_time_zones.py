"""It is 10:00 on Wednesday 4 March in UTC, and already Thursday on Kiritimati."""

import pytest
from helpers import config
from mind_support import keys

from agent_memory import InvalidInputError

EAST = "Pacific/Kiritimati"


@pytest.fixture
def eastern(open_memory, model):
    settings = config(durability="process")
    settings.heartbeat.time_zone = EAST
    return open_memory(settings, chat=model)


def test_yesterday_is_the_askers(memory, eastern):
    memory.put("tuesday", "Lunch was soup.", at="2026-03-03T02:00Z")
    memory.put("wednesday", "Lunch was pasta.", at="2026-03-04T08:00Z")
    query = "What was lunch yesterday?"
    assert keys(memory.search(query)) == ["tuesday", "wednesday"]
    assert (
        keys(memory.search(query, time_zone=EAST)) == keys(eastern.search(query)) == ["wednesday", "tuesday"]
    )


def test_a_date_finds_what_was_dated_without_a_zone_and_what_was_said_that_day_there(memory):
    memory.put("dated", "Lunch was soup.", at="2026-02-10T20:00")
    memory.put("said", "Lunch was soup.", at="2026-02-10T01:00+14:00")
    memory.put("other", "Lunch was soup.", at="2026-02-20")
    periods = {hit.key: hit.why["period"] for hit in memory.search("Lunch on 10 February", time_zone=EAST)}
    assert periods["dated"] == periods["said"] > periods["other"]


def test_tomorrow_is_the_speakers(memory):
    memory.remember("I must file the report by tomorrow.", time_zone=EAST)
    assert memory.facts.list()[0].deadline.isoformat() == "2026-03-06T09:59:59+00:00"


def test_the_model_is_told_the_askers_dates(eastern, model):
    eastern.put("lunch", "Lunch was soup.")
    eastern.ask("What was lunch?")
    [data] = model.data["ask"]
    assert (data["today"], data["memories"][0]["at"]) == ("Thursday 2026-03-05", "Thu 2026-03-05 00:00")


def test_an_unknown_zone_is_refused(memory):
    for call in (memory.remember, memory.search, memory.ask):
        with pytest.raises(InvalidInputError, match="'Mars' is no time zone"):
            call("Anything.", time_zone="Mars")
