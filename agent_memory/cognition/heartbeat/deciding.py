"""Whether to speak up now. A pure function of the signals, the clock and what was said before."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from agent_memory.cognition.config import Autonomy, HeartbeatConfig
from agent_memory.cognition.heartbeat.outlook import DAY, HOUR
from agent_memory.cognition.heartbeat.pulse import Pulse
from agent_memory.cognition.heartbeat.signal import CRITICAL, ON_TRACK, WEIGHTS, Signal, Tier


class _Temper(NamedTuple):
    cooldown_hours: dict[Tier, float]
    confluence: int
    """A score from which no cooldown applies."""
    weak_kinds: int
    """How many kinds of weak signal it takes."""
    nudges_a_day: int
    longest_silence: timedelta
    """That backing off may impose."""


_TEMPERS = {
    "suggest": _Temper({"elevated": 0.5, "normal": 2, "low": 4}, 12, 3, 6, DAY),
    "act": _Temper({"elevated": 0.25, "normal": 0.5, "low": 1}, 8, 2, 16, 2 * DAY),
}
_WINDING_DOWN_HOURS = 2


class Situation(NamedTuple):
    now: datetime
    """In the user's time zone."""
    autonomy: Autonomy
    response_rate: float
    in_conversation: bool


class Ruling(NamedTuple):
    reason: str
    explanation: str
    raised: Sequence[Signal] = ()
    score: int = 0


def ruling_on(
    signals: Sequence[Signal], pulse: Pulse, situation: Situation, config: HeartbeatConfig
) -> Ruling:
    others = [signal for signal in signals if not signal.firing and signal.stage != ON_TRACK]
    news = [each for each in others if pulse.is_news(each, situation.now)]
    critical = [signal for signal in news if signal.stage == CRITICAL]
    if situation.autonomy == "observe":
        ruling = Ruling("observing", "at this autonomy only reminders are raised")
    elif critical:
        ruling = Ruling("deadline_critical", "a deadline is within the hour", critical)
    elif not others:
        ruling = Ruling("no_signals", "nothing needs attention")
    elif not news:
        ruling = Ruling("topic_repeat", "all of it was raised lately")
    else:
        ruling = _on_news(news, pulse, situation, config)
    if reminders := [signal for signal in signals if signal.firing and signal.stage == "due"]:
        # The rest goes along, or a reminder that is due at every beat would silence it for good.
        ruling = Ruling("reminder", "a reminder that the user set is due", [*reminders, *ruling.raised])
    return ruling._replace(score=_score(news))


def _on_news(news: list[Signal], pulse: Pulse, situation: Situation, config: HeartbeatConfig) -> Ruling:
    now, temper = situation.now, _TEMPERS[situation.autonomy]
    quiet_hours = (config.quiet_until - config.quiet_from) % 24
    if (now.hour - config.quiet_from) % 24 < quiet_hours:
        return Ruling("quiet_hours", f"it is {now:%H:%M} for the user")
    is_late = quiet_hours and 0 < (config.quiet_from - now.hour) % 24 <= _WINDING_DOWN_HOURS
    if (is_late or situation.in_conversation) and not (
        news := [each for each in news if each.tier == "elevated"]
    ):
        if situation.in_conversation:
            return Ruling("in_conversation", "the user is talking, and nothing is pressing")
        return Ruling("late_evening", f"it is {now:%H:%M} for the user, and nothing is pressing")

    tier, kinds = (
        max((signal.tier for signal in news), key=WEIGHTS.__getitem__),
        len({signal.kind for signal in news}),
    )
    if tier == "low" and kinds < temper.weak_kinds:
        return Ruling("too_weak", f"it takes {temper.weak_kinds} kinds of weak signal, and there are {kinds}")
    ages = [age for at in pulse.nudges if (age := timedelta(seconds=now.timestamp() - at)) >= timedelta()]
    if sum(age < DAY for age in ages) >= temper.nudges_a_day:
        return Ruling("daily_limit", f"it has spoken up {temper.nudges_a_day} times in a day")
    rate, cooldown = situation.response_rate, temper.cooldown_hours[tier] * HOUR
    patience = 10 if rate < 0.1 else 3 if rate < 0.3 else 1
    is_confluent = tier == "low" or _score(news) >= temper.confluence
    if ages and patience > 1 and min(ages) < min(patience * cooldown, temper.longest_silence):
        return Ruling("backing_off", f"the user has answered {rate:.0%} of this week's nudges")
    if ages and min(ages) < cooldown and (tier == "low" or not is_confluent):
        return Ruling("cooldown", f"it spoke up {min(ages) // timedelta(minutes=1)} minutes ago")
    if is_confluent:
        return Ruling("confluence", f"{kinds} kinds of signal have come together", news)
    return Ruling("signal", f"there is a new {tier} signal", news)


def _score(signals: Sequence[Signal]) -> int:
    """Each kind counts once, at its highest tier."""
    return sum(
        max(WEIGHTS[each.tier] for each in signals if each.kind == kind)
        for kind in {each.kind for each in signals}
    )
