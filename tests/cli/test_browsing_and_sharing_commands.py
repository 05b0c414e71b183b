import json

import pytest
from helpers import exists


def keys_in(page):
    return [each["key"] for each in page["memories"]]


def test_the_catalog_is_listed_counted_shown_and_changed(run):
    run("remember --key home --at 2024-01-01", "I live in Paris.")
    run("remember --key moved --at 2025-01-01", "I live in Oslo.")
    run("put drink tea --meta type=preference --meta tags=hot")
    page = run("--json list --limit 2")
    rest = run("--json list --after", page["after"])
    assert (keys_in(page), keys_in(rest), rest["after"]) == (["drink", "moved"], ["home"], None)
    assert keys_in(run("--json list --type preference")) == ["drink"]
    assert run("--json count")["by_type"] == {"identity": 2, "preference": 1}
    shown = run("--json show moved --effect")
    assert shown["effect"]["supersedes"] == ["home"]
    assert run("--json facts --id", shown["facts"][0]["id"])["facts"][0]["text"] == "I live in Oslo."
    assert "I live in Oslo." in run("show moved")
    assert [edge["object"] for edge in run("--json edges Oslo")["edges"]] == ["User"]

    changed = run("--json change drink - --meta importance=0.9 --unset tags", stdin=b"coffee")
    assert [changed[name] for name in ("text", "type", "importance", "tags")] == [
        "coffee",
        "preference",
        0.9,
        [],
    ]
    run("change drink", code=2)
    run("change other x", code=1)
    assert run("--json search -", stdin=b"coffee\n")["hits"][0]["key"] == "drink"


def test_a_scan_can_be_piped_into_a_batch(run):
    run("put a/1", "one\u2028\x9b\n")
    run("put a/2 two")
    lines = run("scan a", "--json")
    assert "\x9b" not in lines
    run("put-many --namespace copy", stdin=lines.encode())
    assert run("get a/1 --namespace copy") == "one\u2028\x9b\n"
    assert run("ls --namespace copy --after a/1") == "a/2\n" and run("ls --limit 1") == "a/1\n"


@pytest.mark.parametrize(
    ("bad", "cause"), [(b"{", "line 2"), (b'{"key": "b"}', "item 1"), (b"\xff", "line 2")]
)
def test_one_bad_line_stops_the_whole_batch(run, location, bad, cause):
    run("put-many", stdin=b'{"key": "a", "text": "x"}\n' + bad, code=2)
    assert cause in run.stderr and not exists(location)


def test_events_are_polled_and_followed(run):
    run("put before x")
    cursor = run("events").strip()
    run("put k x")
    run("put secret x --agent scout")
    run("put k x --namespace other")
    run("delete before")
    page = run("--json events --cursor", cursor)
    assert [(e["type"], e["key"]) for e in page["events"]] == [
        ("memory.created", "k"),
        ("memory.deleted", "before"),
    ]
    assert run("--json events --cursor", page["cursor"])["events"] == []
    lines = run("events --follow --everywhere --oversee --limit 3 --cursor", cursor, "--json").splitlines()
    places = [(event["namespace"], event["key"]) for event in map(json.loads, lines)]
    assert places == [("", "k"), ("", "secret"), ("other", "k")]


def test_teams_and_overseeing(run):
    assert run("--json team Research --create --add scout --add scribe")["members"] == ["scout", "scribe"]
    run("--agent scout put k 'for the team'")
    run("--agent scout put k hunch --visibility private")
    assert run("get k --agent scribe") == "for the team"
    run("get k", code=1)
    assert run("audiences k --agent scout") == "private scout\n"
    assert run("get k --oversee --audience 'private scout'") == "hunch"
    assert sorted(each["text"] for each in run("--json list --oversee")["memories"]) == [
        "for the team",
        "hunch",
    ]
    run("get k --agent scribe --audience 'private scout'", code=2)
    run("get k --agent scribe --oversee", code=2)
    run("team Research --add spy --agent scribe", code=2)

    run("team Research --create", code=3)
    run("team Other --create --add newcomer --add scout", code=3)
    run("team Research --add newcomer --remove stranger", code=1)
    assert [team["members"] for team in run("--json teams")["teams"]] == [["scout", "scribe"]]
    run("team Research --remove scribe")
    run("get k --agent scribe", code=1)
    assert run("--json teams --of scribe") == {"teams": []}
    run("team Research --delete")
    run("team Research", code=1)


def test_a_firing_waits_until_it_is_acknowledged(run):
    run("put stretch --at 2025-01-01 --meta schedule=cron:daily:09:00", "Stretch.")
    [firing] = run("--json schedules --due")["firings"]
    run("ack", firing["id"])
    assert run("--json schedules --due") == {"firings": []}
