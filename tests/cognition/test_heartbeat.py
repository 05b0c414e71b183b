import asyncio
import time
from collections import Counter

import pytest
from helpers import config, files_holding
from mind_support import DAY, WEDNESDAY, told

from agent_memory import InvalidInputError, ModelError

HOUR = 3600


def signals(memory, kind):
    return [signal for signal in memory.heartbeat.check().signals if signal.kind == kind]


def plan(memory, text, **fields):
    memory.put(text, text, metadata={"type": "plan", **fields})


def test_a_deadline_grows_more_urgent_and_only_a_critical_one_breaks_quiet_hours(memory, clock):
    memory.remember("The tender is due tomorrow at 2:30am.")
    seen = []
    for _ in range(24 * 2):
        clock.seconds += HOUR / 2
        if (decision := memory.heartbeat.beat()).should_act:
            [signal] = decision.raised
            seen.append((f"{decision.at:%H:%M}", signal.stage, signal.tier, signal.urgency))
    assert [each[:3] for each in seen] == [
        ("10:30", "ahead", "elevated"),
        ("22:30", "soon", "elevated"),
        ("01:30", "critical", "immediate"),
        ("07:00", "overdue", "elevated"),
    ]
    assert [each[3] for each in seen] == sorted(each[3] for each in seen)


def test_a_deadline_without_a_time_wakes_nobody_and_quiet_hours_are_the_users(memory, clock):
    plan(memory, "File the return.", due="2026-03-04")
    clock.seconds += 13.5 * HOUR
    assert memory.heartbeat.check().reason == "quiet_hours"
    assert memory.heartbeat.check(time_zone="America/Los_Angeles").should_act


def test_old_deadlines_and_plans_never_hide_a_new_one(memory):
    memory.put_many(
        (f"old/{n}", f"Chore {n}.", {"metadata": {"due": "2026-03-03T09:00"}}) for n in range(300)
    )
    plan(memory, "Board the ferry.", due="2026-03-04T10:30")
    assert memory.heartbeat.check().message.endswith("Board the ferry.")


@pytest.mark.parametrize("how", ["say", "resolve", "status", "delete"])
def test_what_is_done_is_no_signal(memory, clock, how):
    text = "I need to submit the tax return by Thursday."
    memory.remember(text, key="k")
    clock.seconds += 20 * HOUR
    memory.remember("I have not submitted the tax return.")
    assert signals(memory, "deadline")
    if how == "say":
        memory.remember("I submitted the tax return.", key="done")
    elif how == "status":
        memory.remember(text, key="k", metadata={"status": "done"})
    else:
        memory.heartbeat.resolve("k") if how == "resolve" else memory.delete("k")
    assert signals(memory, "deadline") == signals(memory, "pending_work") == []
    if how == "say":
        memory.delete("done")
        assert signals(memory, "deadline")


def test_a_topic_is_not_raised_again_because_its_key_is_new(memory, clock):
    memory.put("a", "Repaint the garden fence.", metadata={"type": "task"})
    clock.seconds += 2 * HOUR
    assert (
        memory.heartbeat.check().should_act and memory.heartbeat.beat().should_act
    )  # A check records nothing.
    memory.delete("a")
    memory.put("b", "Repaint the garden fence!", metadata={"type": "task"})
    clock.seconds += DAY
    assert memory.heartbeat.beat().reason == "topic_repeat"
    clock.seconds += 3 * DAY
    assert memory.heartbeat.beat().should_act


def test_cooldowns_and_confluence_depend_on_autonomy(memory, clock):
    plan(memory, "Repaint the fence.")
    clock.seconds += 1.5 * HOUR
    memory.heartbeat.beat()
    memory.put("k", "Oil the gate.", metadata={"type": "plan"}, at="2026-03-04T08:00")
    clock.seconds += HOUR
    reasons = {level: memory.heartbeat.check(autonomy=level) for level in ("observe", "suggest", "act")}
    assert [decision.reason for decision in reasons.values()] == ["observing", "cooldown", "signal"]
    assert reasons["observe"].signals and reasons["act"].may_take_action

    clock.seconds -= HOUR - 60
    plan(memory, "Pay the rent.", due="2026-03-04T20:00")
    assert memory.heartbeat.check().reason == "cooldown"
    told(memory, "Bob was born in Lyon.", "Bob was born in Nice.", at="2026-03-01")
    decision = memory.heartbeat.check()
    assert (decision.reason, decision.score, decision.may_take_action) == ("confluence", 13, False)
    assert "Bob born_in Nice" in decision.graph_context


def test_weak_signals_count_only_together(memory, clock):
    told(memory, "My sister is Anna.", "Important: the safe is behind the clock.")
    memory.wait()
    clock.seconds += 30 * DAY
    memory.wait()
    assert (memory.heartbeat.check().reason, memory.heartbeat.check(autonomy="act").reason) == (
        "too_weak",
        "confluence",
    )
    told(memory, *(f"I {mood} day {n}." for n, mood in enumerate(["love"] * 3 + ["hate"] * 3)))
    decision = memory.heartbeat.check(in_conversation=False)
    assert (decision.reason, {each.kind for each in decision.raised}) == (
        "confluence",
        {"decaying", "relationship", "sentiment"},
    )


@pytest.mark.parametrize("answers", [True, False])
def test_ignored_nudges_back_off_but_never_into_silence(memory, clock, answers):
    chores, acts = (f"Sort {a}{b}x {b}{a}y." for a in "bcdfghjklmnpqrst" for b in "aeiou"), Counter()
    for hour in range(24 * 12):
        clock.seconds += HOUR
        if hour % 4 == 0:
            plan(memory, next(chores))
        if memory.heartbeat.beat().should_act:
            acts[hour // 24] += 1
            clock.seconds += 60
            if answers:
                memory.remember("Thanks!")
    later = [acts[day] for day in range(2, 12)]
    assert (min(later) >= 3) if answers else (max(later) <= 2 and sum(later) >= 8)


def test_progress_a_contact_and_a_mood_that_recover_are_good_news(memory, clock):
    plan(memory, "Finish the API migration.", progress=20)
    told(memory, "My friend is Carol.")
    clock.seconds += 20 * DAY
    told(memory, *(f"I {mood} day {n}." for n, mood in enumerate(["love"] * 3 + ["hate"] * 3)))
    assert signals(memory, "goal_progress")[0].stage == "stalled"
    memory.heartbeat.beat()
    clock.seconds += 15 * HOUR
    told(
        memory,
        "I am testing the API migration, now at 60%.",
        "Carol likes jazz.",
        *(f"I love week {n}." for n in range(6)),
    )
    assert memory.heartbeat.beat().reason == "quiet_hours"
    clock.seconds += 8 * HOUR
    good = [signal.text for signal in memory.heartbeat.beat().raised if signal.kind == "positive_change"]
    assert len(good) == 3 and "on track, at 60%" in good[0] and signals(memory, "positive_change") == []


def test_a_pattern_is_a_weekdays_own_and_brings_up_the_plan_that_suits_it(memory, clock):
    for day in range(21):
        told(memory, "I am drinking coffee.", *["I am reviewing pull requests."] * (day % 7 == 0))
        clock.seconds += DAY
    [signal] = signals(memory, "pattern")
    assert (signal.tier, "Wednesdays" in signal.text, "coffee" in signal.text) == ("low", True, False)
    plan(memory, "Review the parser's pull requests.")
    [signal] = signals(memory, "pattern")
    assert (signal.tier, signal.text.endswith("Review the parser's pull requests.")) == ("normal", True)
    clock.seconds += DAY
    assert signals(memory, "pattern") == []


def test_a_conversation_that_was_closed_is_not_resumed(memory, clock):
    memory.remember("I am debugging the deploy.", session="s")
    clock.seconds += 2 * HOUR
    assert signals(memory, "continuity")
    memory.remember("That is all, bye.", session="s")
    clock.seconds += HOUR
    assert signals(memory, "continuity") == []


def worth(message, is_worth_saying=True):
    return {"reasoning": "Trivial.", "is_worth_saying": is_worth_saying, "message": message}


@pytest.mark.parametrize(
    ("answers", "reason", "message"),
    [
        ([worth("Shall we see to the fence?")], "signal", "Shall we see to the fence?"),
        ([worth("", False)], "model_veto", ""),
        ([worth("Ask Oliver about it.")] * 2, "signal", "Still to do: Repaint the fence."),
        ([ModelError("outage")], "signal", "Still to do: Repaint the fence."),
    ],
)
def test_a_model_may_word_or_drop_a_nudge_and_is_asked_once(thinker, model, clock, answers, reason, message):
    plan(thinker, "Repaint the fence.")
    model.will("heartbeat", *answers)
    clock.seconds += 2 * HOUR
    assert thinker.heartbeat.check().should_act and not model.data
    decision = thinker.heartbeat.beat()
    assert (decision.reason, decision.message, decision.should_act) == (reason, message, bool(message))
    for _ in range(48):
        clock.seconds += HOUR
        assert not thinker.heartbeat.beat().should_act
    assert len(model.data["heartbeat"]) == len(answers)


def test_an_idle_store_spends_and_writes_nothing(open_memory, model, clock):
    class NoEmbedder:
        name = "none"

        def embed(self, texts):
            raise AssertionError

    memory = open_memory(chat=model, embedder=NoEmbedder())
    memory.put("k", "Alice works at Acme.")
    memory.heartbeat.beat()
    before = memory.stats()["store"]["last_seq"]
    for _ in range(100):
        clock.seconds += 7 * HOUR
        assert memory.heartbeat.beat().reason == "no_signals"
    assert memory.stats()["store"]["last_seq"] == before and not model.data


def test_erasing_a_plan_leaves_nothing_of_it_in_what_the_heartbeat_recorded(memory, clock, location):
    memory.remember("I must tune the xylophone by Thursday.", key="k")
    clock.seconds += DAY
    assert memory.heartbeat.beat().should_act
    memory.erase("k")
    assert files_holding(location, "xylo") == [] and memory.heartbeat.check().signals == ()


def test_bad_settings_are_named(open_memory, memory):
    with pytest.raises(InvalidInputError, match="no time zone"):
        memory.heartbeat.watch(print, time_zone="Mars")
    with pytest.raises(InvalidInputError, match="autonomy must be one of"):
        memory.heartbeat.beat(autonomy="all")
    with pytest.raises(InvalidInputError, match="not async"):
        memory.heartbeat.watch(asyncio.sleep)
    settings = config()
    settings.heartbeat.quiet_from = 25
    with pytest.raises(InvalidInputError, match="quiet_from"):
        open_memory(settings)
    memory.put("k", "A task.", metadata={"due": "soon"})
    assert "due must be an ISO 8601 time" in memory.facts.faults()["k"]


def test_a_month_shows_every_signal_and_breaks_no_suppression(memory, clock):
    def say(*turns):
        return lambda: memory.remember([{"role": role, "content": text} for role, text in turns])

    def user(*texts):
        return say(*(("user", text) for text in texts))

    events = {
        (0, 10): user(
            "My friend is Carol.",
            "I plan to rebuild the billing service.",
        ),
        (0, 11): lambda: memory.put(
            "safe", "The safe is behind the clock.", metadata={"type": "context", "importance": 0.9}
        ),
        (0, 12): lambda: memory.schedules.create("Take the pills.", "0 3 * * mon"),
        (1, 9): user("I am profiling the billing service rebuild."),
        (2, 10): say(("user", "What is the warranty on the boiler?"), ("assistant", "I don't know.")),
        (3, 20): lambda: plan(memory, "Watch the error rate.", tags=["monitor"]),
        (5, 21): lambda: plan(memory, "Repaint the fence."),
        (6, 11): user("Bob was born in Lyon.", "Bob was born in Nice."),
        (8, 15): user("The tender is due on Saturday at 2am."),
        (10, 9): lambda: [
            memory.heartbeat.resolve("Watch the error rate."),
            memory.contradictions.ignore(memory.contradictions.list()[0].id),
        ],
        (12, 9): user(*(f"I {mood} job {n}." for n, mood in enumerate(["love"] * 3 + ["hate"] * 3))),
        (16, 9): user("I am testing the billing service rebuild, at 70%."),
        (27, 20): user("I plan to clear the old pull requests."),
        **{(day, 14): user("I am reviewing pull requests.") for day in (0, 7, 14, 21)},
    }
    decisions = []
    for step in range(30 * 24 * 2):
        clock.seconds = WEDNESDAY + step * HOUR / 2
        day, hour = divmod(10 + step / 2, 24)
        events.get((day, hour), lambda: None)()
        if hour == 0:
            memory.lifecycle.run()
        decisions.append(decision := memory.heartbeat.beat())
        for firing in decision.firings:
            memory.schedules.acknowledge(firing.id)

    acts = [decision for decision in decisions if decision.should_act]
    assert {signal.kind for decision in acts for signal in decision.raised} == {
        *("schedule", "deadline", "pending_work", "goal_progress", "continuity", "sentiment", "relationship"),
        *("knowledge_gap", "pattern", "conflict", "stale_monitor", "decaying", "positive_change"),
    }
    assert {decision.reason for decision in decisions} >= {
        *(
            "reminder",
            "deadline_critical",
            "signal",
            "no_signals",
            "topic_repeat",
            "quiet_hours",
            "late_evening",
        ),
        *("in_conversation", "too_weak", "backing_off"),
    }
    assert all(decision.explanation for decision in decisions)
    assert [act.at.hour for act in acts if act.reason == "reminder"] == [3] * 4
    assert {act.reason for act in acts if not 7 <= act.at.hour < 23} == {"reminder", "deadline_critical"}
    assert max(Counter(act.at.date() for act in acts).values()) <= 6
    said = Counter((act.at.date(), each.kind, each.stage, each.keys) for act in acts for each in act.raised)
    assert max(said.values()) == 1


@pytest.mark.parametrize("is_configured", [True, False])
def test_tomorrow_at_nine_is_the_users(open_memory, clock, is_configured):
    settings = config()
    settings.heartbeat.time_zone = "America/Los_Angeles" if is_configured else None
    memory = open_memory(settings)
    clock.seconds += 16 * HOUR  # Thursday in UTC, and still Wednesday evening there.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC" if is_configured else "America/Los_Angeles")
        time.tzset()
        memory.remember("The tender is due tomorrow at 9am.")
        memory.remember([{"role": "user", "content": "My report is due tomorrow."}])
    time.tzset()
    assert sorted(f"{fact.deadline:%d %H:%M}" for fact in memory.facts.list()) == ["05 17:00", "06 07:59"]
    clock.seconds += 14.5 * HOUR
    found = memory.heartbeat.check(time_zone="America/Los_Angeles").signals
    assert [(each.stage, each.text.partition(": ")[0]) for each in found] == [
        ("critical", "Due Thu 2026-03-05 09:00"),
        ("ahead", "Due Thu 2026-03-05"),
    ]


def test_plans_that_were_raised_hide_no_other(memory, clock):
    for text in ("Repaint the fence.", "Renew the lease.", "Service the boiler."):
        plan(memory, text, importance=0.9)
    memory.put("gutter", "---\ntype: Task\ntags: urgent, home\n---\nClear the gutter.")
    clock.seconds += 2 * HOUR
    assert len(memory.heartbeat.beat().raised) == 3
    clock.seconds += 3 * HOUR
    assert [(each.keys, each.tier) for each in memory.heartbeat.beat().raised] == [(("gutter",), "elevated")]


@pytest.mark.parametrize(
    ("fields", "deadline"),
    [
        ("due: 2026-03-05 09:00", "03-05 17:00"),
        ("due: 2026-03-05T09:00:00", "03-05 17:00"),
        ("due: 2026-03-05T09:00:00Z", "03-05 09:00"),
        ("due: 2026-03-08", "03-09 06:59"),  # A day of 23 hours.
        ("due: 2026-03-05 09:00\ntime_zone: Asia/Tokyo", "03-05 00:00"),
    ],
)
def test_a_deadline_in_front_matter_is_in_the_users_zone(open_memory, fields, deadline):
    settings = config()
    settings.heartbeat.time_zone = "America/Los_Angeles"
    memory = open_memory(settings)
    memory.put("k", f"---\n{fields}\n---\nFile the return.")
    assert [f"{fact.deadline:%m-%d %H:%M}" for fact in memory.facts.list()] == [deadline]


def test_every_critical_deadline_is_raised_and_again_when_it_moves(memory, clock):
    memory.put_many(
        (f"k{n}", f"Call client {n}.", {"metadata": {"due": "2026-03-04T10:30"}}) for n in range(25)
    )
    assert len(memory.heartbeat.beat().raised) == 25
    clock.seconds += 6 * HOUR
    memory.put("k0", "Call client 0.", metadata={"due": "2026-03-04T16:30"})
    assert memory.heartbeat.beat().reason == "deadline_critical"


def test_what_is_done_crowds_out_nothing_and_returns_when_it_changes(memory, clock):
    memory.put("old", "Renew the passport.", metadata={"type": "task"}, at="2026-03-04T09:00")
    memory.put_many((f"k{n}", f"Watch job {n}.", {"metadata": {"tags": ["monitor"]}}) for n in range(100))
    for n in range(100):
        memory.heartbeat.resolve(f"k{n}")
    memory.put("new", "Watch the disk.", metadata={"tags": ["Monitor"]})
    plan(memory, "Pay the rent.", progress="100%")
    clock.seconds += 2 * DAY
    assert [each.keys for each in signals(memory, "stale_monitor")] == [("new",)]
    assert {each.keys for each in signals(memory, "pending_work")} == {("new",), ("old",)}
    memory.put("k0", "Watch job 0.", metadata={"tags": ["monitor"]})
    clock.seconds += 2 * DAY
    assert len(signals(memory, "stale_monitor")) == 2


@pytest.mark.parametrize(
    ("said", "closes"),
    [
        ("Finally submitted the tax return.", True),
        ("The tax return is done.", True),
        ("Bob submitted the tax return for his firm.", False),
        ("I should have submitted the tax return.", False),
    ],
)
def test_only_the_plans_own_end_closes_it(memory, said, closes):
    told(memory, "I need to submit the tax return by Wednesday.", said)
    assert bool(signals(memory, "deadline")) != closes


def test_an_answer_closes_its_question_and_no_plan_beside_it(memory, clock):
    asked = "I must repaint the fence by Wednesday. What is the warranty on the boiler?"
    memory.remember([{"role": "user", "content": asked}, {"role": "assistant", "content": "I don't know."}])
    clock.seconds += 2 * HOUR
    memory.remember("I still wonder about the warranty on the boiler.")
    assert signals(memory, "knowledge_gap")
    memory.remember("The warranty on the boiler is five years.", key="answer")
    assert not signals(memory, "knowledge_gap") and signals(memory, "deadline")
    memory.delete("answer")
    assert signals(memory, "knowledge_gap")


def test_resolving_a_side_ends_the_nudges_about_a_conflict(memory):
    _, key = told(memory, "Bob was born in Lyon.", "Bob was born in Nice.")
    assert signals(memory, "conflict") and memory.heartbeat.resolve(key)
    assert not signals(memory, "conflict")
