"""Progress on standard error: a live bar in a terminal, and plain lines anywhere else."""

import time
from collections import deque

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from rl_coach_lite.core.jobs import Episode, Evaluation
from rl_coach_lite.graph.events import Counters, Finished, Health, Listener, Start

RECENT_EPISODES = 50


def describe(evaluation: Evaluation) -> str:
    success = "" if evaluation.success_rate is None else f", success {evaluation.success_rate:.2f}"
    return f"return {evaluation.mean_return:.4g}{success}"


class ProgressDisplay(Listener):
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            TimeRemainingColumn(),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._period = 0.25 if self._console.is_terminal else 10
        self._recent: deque[Episode] = deque(maxlen=RECENT_EPISODES)
        self._levels = ""

    def on_start(self, run: Start) -> None:
        self._budget, self._shown = run.budget, (time.monotonic(), run.steps)
        self._task = self._bar.add_task("starting", total=run.budget, completed=run.steps)
        if self._console.is_terminal:
            self._bar.start()

    def on_episodes(self, counters: Counters, episodes: list[Finished]) -> None:
        self._recent.extend(finished.episode for finished in episodes)

    def on_health(self, counters: Counters, levels: list[Health]) -> None:
        self._levels = "".join(
            f"; {level.level} reached {level.reached:.0%}"
            for level in levels[1:]
            if level.reached is not None
        )

    def on_evaluation(self, counters: Counters, evaluation: Evaluation) -> None:
        self._console.print(
            f"Evaluation at step {counters.steps:,}: {describe(evaluation)}{self._levels}"
        )

    def on_round(self, counters: Counters) -> None:
        now, (then, steps) = time.monotonic(), self._shown
        if now - then < self._period:
            return
        self._shown = now, counters.steps
        rate = (counters.steps - steps) / (now - then)
        text = f"{counters.steps:,}/{self._budget:,} steps, {rate:,.0f}/s"
        if self._recent:
            text += f", {describe(Evaluation.of(list(self._recent)))}"
        if self._console.is_terminal:
            self._bar.update(self._task, completed=counters.steps, description=text, refresh=True)
        else:
            self._console.print(text)

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
