"""Progress on standard error: a live bar in a terminal, and plain lines anywhere else."""

import time
from collections import deque
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rl_coach_lite.core.jobs import Episode, Evaluation
from rl_coach_lite.core.skill_use import SkillUse
from rl_coach_lite.graph.events import Counters, Finished, Health, Listener, RunStart

RECENT_EPISODES = 50
LIVE_PERIOD = 0.25  # seconds between updates in a terminal
PLAIN_PERIOD = 10  # and anywhere else
RATE_PERIOD = 30  # seconds over which the speed is averaged


def describe(evaluation: Evaluation) -> str:
    """A score as text, such as "return -12.5, success 0.90"."""
    text = f"return {evaluation.mean_return:.4g}"
    if evaluation.success_rate is not None:
        text += f", success {evaluation.success_rate:.2f}"
    return text


def describe_with_skills(evaluation: Evaluation) -> str:
    """The score, and a further line for each level of skills, and for each side of a game."""
    lines = [f"  {level}: {_describe_skills(uses)}" for level, uses in evaluation.skills.items()]
    return "\n".join([describe(evaluation), *lines, *_describe_sides(evaluation)])


def _describe_sides(evaluation: Evaluation) -> list[str]:
    lines = [
        f"  {side} against {evaluation.opponent}: wins {score.wins:.1%}, draws {score.draws:.1%}, "
        f"losses {score.losses:.1%}, return {score.mean_return:.4g}"
        for side, score in evaluation.sides.items()
    ]
    if evaluation.rating is not None:
        lines.append(f"  rating against the pool: {evaluation.rating:.0f}")
    return lines


def _describe_level(health: Health) -> str:
    templates = [
        ("reached {:.0%}", health.reached),
        ("{:.3g} steps an episode", health.duration),
        ("failed tests {:.0%}", health.failed_tests),
        ("value loss {:.3g}", health.losses.get("value_loss")),
        ("{:,} updates", health.updates),
    ]
    parts = [template.format(value) for template, value in templates if value is not None]
    text = f"  {health.level}: {', '.join(parts)}"
    if health.skills:
        text += f"\n    {_describe_skills(health.skills)}"
    return text


def _describe_skills(uses: Mapping[str, SkillUse]) -> str:
    """Such as "walk 75% (20 steps), turn 25% (4 steps, success 90%)"."""
    texts = []
    for name, use in uses.items():
        if not use.share:
            texts.append(f"{name} 0%")
            continue
        success = "" if use.success is None else f", success {use.success:.0%}"
        texts.append(f"{name} {use.share:.0%} ({use.duration:.3g} steps{success})")
    return ", ".join(texts)


def _place(counters: Counters) -> str:
    if counters.updates and not counters.steps:
        return f"update {counters.updates:,}"
    return f"step {counters.steps:,}"


class _Reading(NamedTuple):
    """How far the run had come at one moment."""

    time: float
    amount: int  # of steps, or of updates while it learns from data


class ProgressDisplay(Listener):
    """The listener that shows a run's steps, speed, recent scores and levels."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._period = LIVE_PERIOD if self._console.is_interactive else PLAIN_PERIOD
        self._recent: deque[Episode] = deque(maxlen=RECENT_EPISODES)
        self._readings: deque[_Reading] = deque(maxlen=int(RATE_PERIOD / self._period))
        self._levels: list[str] = []

    def on_start(self, run: RunStart) -> None:
        self._budget = run.budget
        self._update_budget = run.update_budget
        self._counts_updates = run.updates < run.update_budget
        count = run.updates if self._counts_updates else run.steps
        self._readings.append(_Reading(time.monotonic(), count))
        if self._console.is_interactive:
            self._live.start()

    def on_episodes(self, counters: Counters, episodes: list[Finished]) -> None:
        self._recent.extend(finished.episode for finished in episodes)

    def on_health(self, counters: Counters, levels: list[Health]) -> None:
        self._levels = [_describe_level(level) for level in levels]
        if not self._live.is_started:
            self._print(f"Levels at {_place(counters)}:", *self._levels)

    def on_evaluation(self, counters: Counters, evaluation: Evaluation) -> None:
        score = f"Evaluation at {_place(counters)}: {describe(evaluation)}"
        self._print(score, *_describe_sides(evaluation))

    def on_round(self, counters: Counters) -> None:
        now = time.monotonic()
        if self._counts_updates and counters.updates >= self._update_budget:
            self._counts_updates = False
            self._readings.clear()
            self._readings.append(_Reading(now, counters.steps))
        count = counters.updates if self._counts_updates else counters.steps
        budget = self._update_budget if self._counts_updates else self._budget
        unit = "updates" if self._counts_updates else "steps"
        oldest = self._readings[0]
        if now - self._readings[-1].time < self._period or count == oldest.amount:
            return
        self._readings.append(_Reading(now, count))
        rate = (count - oldest.amount) / (now - oldest.time)
        left = timedelta(seconds=round(max(budget - count, 0) / rate))
        text = f"{count:,}/{budget:,} {unit}, {rate:,.0f}/s, {left} left"
        if self._recent:
            text += f", {describe(Evaluation.of(list(self._recent)))}"
        if not self._live.is_started:
            self._print(text)
            return
        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(budget, count, width=10), Text(text))
        self._live.update(Group(line, *map(Text, self._levels)), refresh=True)

    def close(self) -> None:
        self._live.stop()

    def _print(self, *lines: str) -> None:
        self._console.print(*lines, sep="\n", soft_wrap=True)
