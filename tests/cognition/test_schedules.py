from datetime import timedelta

import pytest
from helpers import config, eventually, files_holding
from mind_support import DAY, utc

from agent_memory import ConflictError, InvalidInputError

HOUR = 3600


def firings_until(memory, clock, count):
    """Lets the schedule fire so many times, and returns when."""
    times = []
    for _ in range(count):
        [schedule] = memory.schedules.list()
        clock.seconds = schedule.next_at.timestamp() - 1
        assert memory.schedules.due() == []
        clock.seconds += 1
        [firing] = memory.schedules.due()
        assert memory.schedules.acknowledge(firing.id)
        times.append(f"{firing.due_at:%m-%d %H:%M}")
    return times


@pytest.mark.parametrize(
    ("when", "expected"),  # From Wednesday 03-04 10:00.
    [
        ("cron:hourly", ["03-04 11:00", "03-04 12:00"]),
        ("cron:daily", ["03-05 10:00"]),
        ("cron:weekly:mon", ["03-11 10:00"]),
        ("cron:monthly", ["04-03 10:00"]),
        ("cron:every:1h30m", ["03-04 11:30", "03-04 13:00"]),
        ("cron:daily:09:00", ["03-05 09:00", "03-06 09:00"]),
        ("cron:daily:09:00:Asia/Tokyo", ["03-05 00:00"]),
        ("cron:weekly:Friday:17:30", ["03-06 17:30", "03-13 17:30"]),
        ("cron:weekdays:08:00", ["03-05 08:00", "03-06 08:00", "03-09 08:00"]),
        ("cron:monthly:31:08:00", ["03-31 08:00", "05-31 08:00"]),
        ("*/20 10 * * wed", ["03-04 10:20", "03-04 10:40", "03-11 10:00"]),
        ("@daily", ["03-05 00:00"]),
        ("cron:0 9 * * *", ["03-05 09:00"]),
        ("cron:once:2026-03-05T08:15", ["03-05 08:15"]),
        ("2026-03-05T08:15+01:00", ["03-05 07:15"]),
        (utc("2026-03-06"), ["03-06 00:00"]),
    ],
)
def test_each_form_fires_when_it_says(memory, clock, when, expected):
    memory.schedules.create("Stand up.", when, time_zone="UTC")
    assert firings_until(memory, clock, len(expected)) == expected
    assert bool(memory.schedules.list()) == ("2026" not in str(when))


@pytest.mark.parametrize(
    ("start", "when", "expected"),
    [
        ("2026-03-28", "0 9 * * *", ["03-28 08:00", "03-29 07:00"]),
        ("2026-03-28", "30 2 * * *", ["03-28 01:30", "03-29 01:00", "03-30 00:30"]),  # Skipped on the 29th.
        ("2026-10-24", "30 2 * * *", ["10-24 00:30", "10-25 00:30", "10-26 01:30"]),  # Twice on the 25th.
        ("2026-10-25 01:10", "30 2 * * *", ["10-26 01:30"]),
        ("2026-10-24 23:30", "0 * * * *", ["10-25 00:00", "10-25 01:00", "10-25 02:00"]),
    ],
)
def test_it_follows_the_wall_clock_through_its_changes(memory, clock, start, when, expected):
    clock.seconds = utc(start).timestamp()
    memory.schedules.create("Stand up.", when, time_zone="Europe/Oslo")
    assert firings_until(memory, clock, len(expected)) == expected


def test_the_zone_is_the_users_when_it_is_set_and_the_same_for_every_process(open_memory):
    settings = config()
    settings.heartbeat.time_zone = "Asia/Tokyo"
    created = open_memory(settings).schedules.create("Stand up.", "0 9 * * *")
    assert (created.time_zone, created.next_at) == ("Asia/Tokyo", utc("2026-03-05"))
    assert open_memory().schedules.list() == [created]
    assert open_memory(settings).schedules.create("Call.", "2026-03-09 09:00").next_at == utc("2026-03-09")


def test_a_schedule_is_read_as_people_type_it(memory):
    memory.put("rent", "\ufeff---\r\ntype: Schedule\r\nschedule: 0 9 1 * *\r\n---\r\nPay the rent.\r\n")
    assert [(each.text, each.next_at) for each in memory.schedules.list()] == [
        ("Pay the rent.", utc("2026-04-01 09:00"))
    ]
    memory.put("rent", "---\ntype: schedule\nschedule: 0 9 1 * *\nstatus: Canceled\n---\nPay the rent.")
    assert memory.schedules.list() == []


def test_missed_runs_are_one_firing_that_outlasts_a_restart_and_a_search(memory, open_memory, clock):
    key = memory.schedules.create("Water the ferns.", "cron:daily:09:00", time_zone="UTC").key
    memory.close()
    clock.seconds += 5 * DAY
    memory = open_memory()
    assert memory.search("ferns")[0].key == key
    [firing] = memory.schedules.due()
    assert (firing.text, firing.due_at, firing.missed) == ("Water the ferns.", utc("2026-03-05 09:00"), 4)
    assert memory.schedules.acknowledge(firing.id) and not memory.schedules.acknowledge(firing.id)
    assert memory.schedules.get(key).next_at == utc("2026-03-10 09:00")
    clock.seconds -= 3 * DAY  # The clock is set back.
    assert memory.schedules.due() == []


def test_a_firing_is_redelivered_under_its_id_whatever_the_hour_autonomy_or_model(thinker, model, clock):
    thinker.schedules.create("Take the pills.", "0 3 * * *", time_zone="UTC")
    clock.seconds += 17 * HOUR
    deliveries = []
    for _ in range(11):
        deliveries += thinker.heartbeat.beat(
            autonomy="observe", time_zone="UTC", in_conversation=True
        ).firings
        clock.seconds += 60
    assert [firing.deliveries for firing in deliveries] == [0, 1, 2] and len(
        {each.id for each in deliveries}
    ) == 1
    thinker.schedules.acknowledge(deliveries[0].id)
    clock.seconds += HOUR
    assert not thinker.heartbeat.beat().should_act and not model.data


def test_a_late_acknowledgement_loses_no_later_firing(memory, clock):
    memory.schedules.create("Stretch.", "cron:hourly")
    clock.seconds += HOUR
    [first] = memory.heartbeat.beat().firings
    clock.seconds += HOUR + 60
    memory.schedules.acknowledge(first.id)
    assert [firing.due_at for firing in memory.heartbeat.beat().firings] == [utc("2026-03-04 12:00")]


def test_snoozing_updating_and_cancelling(memory, clock):
    key = memory.schedules.create("Stretch.", "cron:hourly", key="stretch").key
    clock.seconds += HOUR
    [firing] = memory.heartbeat.beat().firings
    assert memory.schedules.snooze(key, timedelta(minutes=2)).next_at == utc("2026-03-04 11:02")
    assert memory.schedules.due() == []
    clock.seconds += 120
    assert memory.schedules.update(key, text="Stand.").when == "cron:hourly"
    assert [(each.id, each.text) for each in memory.heartbeat.beat().firings] == [(firing.id, "Stand.")]

    assert memory.schedules.update(key, when="0 9 * * *", time_zone="UTC").next_at == utc("2026-03-05 09:00")
    memory.schedules.cancel(key)
    clock.seconds += 2 * DAY
    assert memory.schedules.list() == memory.schedules.due() == [] and memory.get(key).endswith("Stand.")
    assert memory.schedules.update(key).next_at == utc("2026-03-07 09:00")
    with pytest.raises(ConflictError):
        memory.schedules.create("Another.", "cron:daily", key=key)


def test_front_matter_makes_a_schedule_and_erasing_ends_it(memory, location):
    memory.put(
        "a",
        "---\ntype: schedule\nschedule: 2026-03-05 09:00:00\ntime_zone: Europe/Oslo\n---\nXylophone lesson.",
    )
    memory.put("b", "Bad.", metadata={"schedule": "cron:daily:25:00"})
    memory.put("c", "A timetable.", metadata={"schedule": "Mondays"})
    assert [each.next_at for each in memory.schedules.list()] == [utc("2026-03-05 08:00")]
    assert memory.facts.faults() == {"b": "the schedule 'cron:daily:25:00' is invalid: bad hour"}
    memory.erase("a")
    assert memory.schedules.list() == [] and files_holding(location, "Oslo") == []


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("tomorrow", "five-field cron"),
        ("cron:every:5", "five-field cron"),
        ("cron:every:0s", "from a second"),
        ("cron:daily:09:00:Mars/Base", "no time zone"),
        ("cron:daily:09:00:../etc", "no time zone"),
        ("0 9 30 2 *", "bad day-of-month"),
        (7, "five-field cron"),
    ],
)
def test_a_bad_schedule_is_refused(memory, when, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.schedules.create("Stand up.", when)
    assert list(memory.keys()) == []


def test_a_firing_is_delivered_once_however_long_its_beat_took(memory, clock, monkeypatch):
    def an_hour_later(self):
        self.seconds += HOUR
        return self.seconds

    memory.schedules.create("Stretch.", "cron:hourly")
    with monkeypatch.context() as patch:
        patch.setattr(type(clock), "__call__", an_hour_later)
        decision = memory.heartbeat.beat()
    assert decision.firings
    clock.seconds = decision.at.timestamp()
    assert not memory.heartbeat.beat().firings


def test_of_two_watchers_one_gets_each_firing_and_a_failing_callback_stops_neither(
    open_memory, clock, caplog
):
    first, second, delivered = open_memory(), open_memory(), []
    first.schedules.create("Stretch.", "cron:hourly")

    def callback(decision):
        delivered.extend(firing.id for firing in decision.firings)
        first.schedules.acknowledge(decision.firings[0].id)
        raise RuntimeError("the callback broke")

    with (
        first.heartbeat.watch(callback, interval_seconds=0.002),
        second.heartbeat.watch(callback, interval_seconds=0.002),
    ):
        for hours in range(1, 9):
            clock.seconds += HOUR
            eventually(lambda count=hours: len(delivered) >= count and not first.schedules.due())
    assert len(delivered) == len(set(delivered)) == 8 and "the callback broke" in caplog.text


def test_times_that_name_no_zone_are_the_users_and_stay_so(open_memory, clock):
    settings = config()
    settings.heartbeat.time_zone = "Asia/Tokyo"
    memory, elsewhere = open_memory(settings), open_memory()
    note = "---\ntype: schedule\nschedule: 0 9 * * *\ntitle: {}\n---\n"
    memory.put("k", note.format("Stand up."))
    assert [(each.text, each.next_at) for each in memory.schedules.list()] == [
        ("Stand up.", utc("2026-03-05"))
    ]
    clock.seconds += DAY
    elsewhere.put("k", note.format("Sit down."))
    assert [(each.text, each.due_at) for each in elsewhere.schedules.due()] == [
        ("Sit down.", utc("2026-03-05"))
    ]
    assert elsewhere.schedules.snooze("k", "2026-03-05 21:00").next_at == utc("2026-03-05 12:00")
    assert elsewhere.schedules.update("k", when="0 10 * * *").next_at == utc("2026-03-06 01:00")


def test_a_firing_outlasts_a_change_that_moves_no_time_but_not_its_schedule(memory, clock):
    memory.schedules.create("Stretch.", "cron:hourly", key="k")
    clock.seconds += HOUR
    memory.schedules.update("k", time_zone="Europe/Oslo")
    assert len(memory.schedules.due()) == 1
    memory.delete("k")
    memory.schedules.create("Drink.", "cron:hourly", key="k", time_zone="Europe/Oslo")
    assert memory.schedules.due() == []


def test_a_note_that_is_no_schedule_is_left_alone_and_one_that_is_broken_is_reported(memory):
    memory.put("timetable", note := "---\nschedule: Mondays\n---\nSwimming.")
    for change in (memory.schedules.cancel, lambda key: memory.schedules.update(key, text="Gone.")):
        with pytest.raises(InvalidInputError, match="there is no schedule"):
            change("timetable")
    assert memory.get("timetable") == note
    memory.put("star", "---\ntype: schedule\nschedule: */5 * * * *\n---\nBlink.")
    assert memory.facts.faults()["star"].startswith("line 3")
    memory.put("over", "---\ntype: schedule\nschedule: 0 9 * * *\ndone: true\n---\nRun.")
    assert memory.schedules.update("over").next_at == utc("2026-03-05 09:00")


def test_a_reminder_at_every_beat_silences_nothing_else(memory, clock):
    memory.schedules.create("Blink.", "cron:every:5m")
    memory.put("k", "Repaint the fence.", metadata={"type": "task"})
    raised = []
    for _ in range(3):
        clock.seconds += 2 * HOUR
        raised.append([signal.kind for signal in memory.heartbeat.beat().raised])
    assert raised == [["schedule", "pending_work"], ["schedule"], ["schedule"]]
