"""`GraphManager`: a run that its user drives step by step."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from types import TracebackType
from typing import Protocol, Self

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.schedules import Episodes, Steps
from rl_coach_lite.graph.events import Counters
from rl_coach_lite.graph.level_manager import LevelManager
from rl_coach_lite.graph.loop import TrainingLoop

log = logging.getLogger(__name__)


class RunControl(Protocol):
    """What surrounds a run's loop: its folder, its checkpoints and the ways in which it ends."""

    folder: Path

    def call(self, trains: bool = False) -> AbstractContextManager[None]:
        """Surrounds each stretch of the run's work. `trains` says that it changes the state."""

    def guarding(self) -> AbstractContextManager[None]:
        """Surrounds the user's `with` block."""

    def save_checkpoint(self) -> None:
        """Returns once the present state is in the store."""

    def close(self, error: BaseException | None = None) -> None:
        """Stores a last checkpoint if it can, and releases all that the run holds.

        `error` is what ends the run, if it is not its own end.
        """


class GraphManager:
    """A run that you drive: its levels, its environments, its workers and its checkpoints.

    `build` makes one. However the steps are cut into calls, the weights are those of `train`.
    Logs, periodic evaluations and periodic checkpoints go on within the calls as in `train`.

    Ctrl-C or SIGTERM during a call stores a checkpoint and raises `KeyboardInterrupt`, after which
    you may go on, unless a long update had to be cut short. Between calls, your signal handlers,
    BLAS threads and global generators are as you left them. In a `with` block, a SIGTERM that you
    do not handle raises `KeyboardInterrupt` there too, so that leaving the block saves the run.

    Attributes:
        level_managers: A `LevelManager` for each level, by name, top first.

    Example:
        ```python
        with coach.build("FourRooms_HAC", steps=20_000) as graph:
            graph.heatup()
            while not graph.should_stop():
                graph.train_and_act(coach.Steps(5000))
                print(graph.counters.steps, graph.evaluate(episodes=10).success_rate)
        ```
    """

    def __init__(
        self, loop: TrainingLoop, control: RunControl, level_managers: Mapping[str, LevelManager]
    ) -> None:
        self.level_managers = level_managers
        # These two are for `train`, and not part of the public surface.
        self.loop = loop
        self.control = control
        self._with_block = ExitStack()

    @property
    def run(self) -> Path:
        """The run's folder."""
        return self.control.folder

    @property
    def counters(self) -> Counters:
        """A copy of the run's counts: `steps`, `episodes`, `seconds` of training, and others."""
        return replace(self.loop.counters)

    def should_stop(self) -> bool:
        """Whether training is over: by its budget, its stop condition or a listener's word."""
        return self.loop.should_stop()

    def learn_from_data(self, updates: int | None = None) -> None:
        """Learns from the run's logged data alone, at most until its budget of `updates` is spent.

        Args:
            updates: How many more, rounded up to whole rounds of 100. By default all that are left.
        """
        loop = self.loop
        if not loop.schedule.data:
            raise InputError("This run has no data to learn from. Give build some, as data=.")
        if updates is None:
            updates = loop.schedule.updates
        if not _is_count(updates, least=0):
            raise InputError(f"learn_from_data takes a number of updates, not {updates!r}.")
        end = loop.counters.updates + int(updates)
        with self.control.call(trains=True):
            loop.run_while(lambda: loop.learning_from_data and loop.counters.updates < end)

    def heatup(self) -> None:
        """Takes what is left of the preset's `heatup`, the steps before any learning."""
        with self.control.call(trains=True):
            self.loop.run_while(lambda: self.loop.heating_up)

    def train_and_act(self, amount: Steps | Episodes | int) -> None:
        """Acts and learns for a while. It returns early once `should_stop` is true.

        Any heat-up that is left comes first, and counts towards the amount. So do any updates
        from logged data, which do not count.

        Args:
            amount: How many more steps or finished episodes. It is rounded up to whole rounds.
                A bare number is steps.
        """
        if _is_count(amount, least=0):
            amount = Steps(int(amount))  # type: ignore[arg-type]
        if not isinstance(amount, Steps | Episodes):
            raise InputError(f"train_and_act takes Steps(n) or Episodes(n), not {amount!r}.")
        loop = self.loop
        counter = "steps" if isinstance(amount, Steps) else "episodes"
        end = getattr(loop.counters, counter) + amount.count
        with self.control.call(trains=True):
            if loop.should_stop():
                log.warning(
                    "Training ended at step %d, so train_and_act does nothing. The budget is "
                    "steps=%d.",
                    loop.counters.steps,
                    loop.schedule.steps,
                )
            loop.run_while(lambda: getattr(loop.counters, counter) < end)

    def improve(self) -> None:
        """Heats up, acts and learns until `should_stop` is true."""
        with self.control.call(trains=True):
            self.loop.run_while(lambda: True)

    def evaluate(self, episodes: int | None = None, seed: int | None = None) -> Evaluation:
        """Plays fresh episodes with the greedy policy. It changes nothing of the run.

        Args:
            episodes: How many. By default the preset's `eval_episodes`.
            seed: Decides the episodes. By default the run's seed, so each call plays the same ones.

        Returns:
            The number of `episodes`, their `mean_return`, and their `success_rate` if the
            environment tells of success.
        """
        if not self.loop.can_evaluate:
            raise InputError("This run has no environment to evaluate in. Give build one, as env=.")
        if episodes is None:
            episodes = self.loop.schedule.eval_episodes
        if seed is None:
            seed = self.loop.seed
        if not _is_count(episodes, least=1):
            raise InputError(f"evaluate needs episodes=N with N at least 1, not {episodes!r}.")
        if not _is_count(seed, least=0):
            raise InputError(f"A seed is a whole number of 0 or more, not {seed!r}.")
        with self.control.call():
            return self.loop.evaluate(int(episodes), int(seed))

    def save_checkpoint(self) -> None:
        """Stores a checkpoint of the present state, and returns once the store has all of it."""
        with self.control.call():
            self.control.save_checkpoint()

    def close(self) -> None:
        """Stores a last checkpoint, and ends the workers and environments.

        Leaving the `with` block calls it. A second call does nothing.
        """
        self.control.close()

    def __enter__(self) -> Self:
        self._with_block.enter_context(self.control.guarding())
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._with_block:
            self.control.close(error)


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
