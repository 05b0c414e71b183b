import json
from datetime import UTC, datetime, timedelta

import pytest
from helpers import exists


def test_remember_and_facts(run, tmp_path):
    assert "Alice lives in Oslo.  (identity, k)" in run("remember --key k", "Alice lives in Oslo.")
    chat = json.dumps({"messages": [{"role": "user", "content": "Alice moved to Rome."}]})
    [key] = run("--json remember --messages", stdin=chat.encode("utf-16"))["keys"]
    assert [fact["sources"][0] for fact in run("--json facts")["facts"]] == [key]
    assert f"superseded: see {key}" in run("facts --history --source k") and "Rome" in run(
        "facts where is Alice"
    )

    (cargo := tmp_path / "Cargo.toml").write_text(
        '\ufeff[package]\r\nname = "walrus"\r\n[dependencies]\r\nserde = "1"'
    )
    assert "walrus depends on serde 1" in run("remember --file", cargo)
    assert "not valid JSON" in run("remember --format json {")
    assert run("--json remember --no-wait", "Bob likes tea.")["facts"] == []


@pytest.mark.parametrize(
    "line",
    [
        "remember ''",
        "remember --messages '[1'",
        "remember --messages 3",
        "remember --file none.md",
        "remember x --at soon",
    ],
)
def test_bad_input_to_remember_creates_no_store(run, location, line):
    run(line, code=2)
    assert not exists(location)


def test_the_graph(run):
    run("remember --session s", "Alice works at Acme.")
    run("put Acme.md", "Makes anvils. See [[Bob]].")
    key = run("--json relate Bob founded Acme")["key"]
    assert run("path Alice Bob").splitlines()[1].startswith("Acme -")
    assert [edge["relation"] for edge in run("--json path Alice Acme")["path"]] == ["works_at"]
    assert [each["name"] for each in run("--json neighbours Alice --hops 2")["neighbours"]] == ["Acme", "Bob"]
    assert "Alice  person" in run("entities --type person") and key in run("profile Bob")
    assert "Bob (no such note)" in run("links Acme.md") and "Alice works at Acme." in run(
        "episodes --session s"
    )
    for line in ("path Alice Zygmunt", "path Alice Bob --hops 1", "profile Zygmunt", "links none"):
        run(line, code=1)


def test_contradictions_and_ask(run):
    for city in ("Lyon", "Nice"):
        run(f"remember --key {city}", f"Bob was born in {city}.")
    [found] = run("--json contradictions --entity Bob")["contradictions"]
    answer = run("--json ask where was Bob born")
    assert answer["abstained"] and answer["evidence"]["contradictions"] == [found]
    assert "needs a chat model" in run("ask where was Bob born") and "Rank by" in run("ask Bob --evidence")
    run("resolve", found["id"], code=2)
    run("resolve contradiction/none keep", code=1)
    assert "(resolved, keep)" in run("resolve", found["id"], "keep")
    assert run("search Bob born in Nice").startswith("Lyon") and run("contradictions") == "None.\n"


def test_dreams_forgetting_and_rules(run):
    for when in ("every night", "every night at 02:00"):
        run("remember", f"The staging database is backed up {when} by the platform team.")
    assert "Skipped deduction: it needs a chat model." in run("dream")
    [insight] = run("--json insights")["insights"]
    run("insights --revert", insight["id"])
    assert run("insights") == "None.\n" and "reverted" in run("insights --history")
    run("dream --every 6")
    assert run("--json stats")["cognition"]["dream_every_hours"] == 6

    assert run("forget --dry-run") == run("forget") == "Nothing is due.\n"
    run("revive", insight["sources"][0])
    run("revive none", code=1)

    run("rule one --when query_contains=staging --then limit_top_k=1")
    assert len(run("--json search staging")["hits"]) == run("--json rules")["rules"][0]["fire_count"] == 1
    run("rule one --no-enable")
    assert "one (off)" in run("rules") and run("--json search staging")["rules"] == []
    run("rule one --remove")
    run("rule one --remove", code=1)
    run("rule two --when always=true --then exec=x", code=2)


def test_schedules_and_the_heartbeat(run, location):
    run("schedule Stretch. sometime", code=2)
    assert not exists(location)
    assert run("schedule Stretch. 2020-01-01T09:00 --key k") == "k fires next: 2020-01-01 09:00:00 UTC.\n"
    assert run("--json heartbeat --dry-run")["reason"] == "reminder" and "Stretch." in run("schedules")
    [firing] = run("--json heartbeat")["firings"]
    assert run("heartbeat").startswith("Wait")
    run("reschedule k --snooze 5")
    run("ack", firing["id"])
    run("ack", firing["id"], code=1)
    assert run("--json reschedule k --when cron:daily:09:00 --time-zone Asia/Tokyo")["next_at"].endswith(
        "T00:00:00+00:00"
    )
    run("reschedule k --cancel")
    assert run("--json schedules")["schedules"] == []

    run("put fence --meta type=plan --at", (datetime.now(UTC) - timedelta(hours=2)).isoformat(), "Paint it.")
    assert "Still to do: Paint it." in run("heartbeat --autonomy observe")
    run("done fence")
    run("done none", code=1)
    assert run("--json heartbeat")["reason"] == "no_signals"


def test_an_agent_keeps_what_is_private(run):
    run("--agent scout put hunch Late.")
    run("--agent scout --visibility global put finding May.")
    assert (run("--agent scout ls"), run("--agent scribe ls"), run("ls")) == (
        "finding\nhunch\n",
        "finding\n",
        "finding\n",
    )
    run("--visibility private put hunch Late.", code=2)
    assert "needs --agent" in run.stderr and run("--json maintain")["indexed"] == 2


def test_a_search_shows_what_a_merged_key_says_now(run):
    run("put language 'Alex prefers Go.' --at 2025-01-10")
    run("put language 'Alex prefers Rust.' --at 2026-03-01")
    run("compact --provider local")
    assert "Rust" in run("search Alex prefers Go")
