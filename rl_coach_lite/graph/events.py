"""`Listener`, and the records that a run gives to its listeners."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rl_coach_lite.core.jobs import Episode, Evaluation
from rl_coach_lite.core.skill_use import SkillUse


@dataclass
class Counters:
    """How far a run has come, over all of its starts."""

    steps: int = 0
    """Primitive steps in training, summed over all environments."""
    episodes: int = 0
    """Finished training episodes."""
    seconds: float = 0.0
    """The time spent in training."""
    planned_rounds: int = 0
    """Rounds so far, with those that `lag` has planned ahead."""
    planned_steps: int = 0
    """The steps of those rounds."""
    evaluated_steps: int = 0
    """`steps` at the last periodic report."""
    evaluated_episodes: int = 0
    """`episodes` at the last periodic report."""
    target_met: bool = False
    """Whether an evaluation has confirmed the preset's mark."""
    random_heatup: bool = True
    """Whether the heat-up acts at random. A run that starts from weights acts with them."""
    simulated_steps: int = 0
    """Steps in models of the environment. They are not among `steps`."""
    updates: int = 0
    """Updates from logged data, before any steps."""
    evaluated_updates: int = 0
    """`updates` at the last periodic report."""

    @property
    def progress(self) -> int:
        """Steps and updates together: a number that grows with each round."""
        return self.steps + self.updates

    @property
    def place(self) -> str:
        """Where the run is, in words such as "step 500" or "update 2000"."""
        return f"update {self.updates}" if self.updates and not self.steps else f"step {self.steps}"


class RunStart(NamedTuple):
    """What a run is, at the moment when it starts or is resumed.

    Attributes:
        folder: The run's folder.
        preset: The preset's name.
        steps: Its steps so far, which are above 0 if it is continued.
        budget: The steps at which it ends.
        seconds: Its time of training so far.
        settings: All its settings, by the paths that `-cp` takes.
        updates: Its updates from logged data so far.
        update_budget: The updates after which it takes its steps. It is 0 without data.
    """

    folder: Path
    preset: str
    steps: int
    budget: int
    seconds: float
    settings: dict[str, Any]
    updates: int = 0
    update_budget: int = 0


class Finished(NamedTuple):
    """A training episode that has ended.

    Attributes:
        steps: The run's steps at its end.
        number: Its number in the run, from 1.
        slot: The slot that played it.
        episode: Its return, length and success.
    """

    steps: int
    number: int
    slot: int
    episode: Episode


class Health(NamedTuple):
    """How one level has done since the last report. A ratio is None where nothing was counted.

    Attributes:
        level: Its name, or "level.member" for one of a dict of agents.
        updates: Its gradient steps in the whole run.
        decisions: The decisions that it has finished.
        reached: The share of its episodes that ended with its directive reached.
        duration: The primitive steps of a mean episode of the level.
        failed_tests: The share of its tested subgoals that the level below missed.
        losses: The means of its losses and other measures, by name.
        skills: If it obeys skills, each one's `share`, `duration` and `success`, by name.
    """

    level: str
    updates: int
    decisions: int
    reached: float | None
    duration: float | None
    failed_tests: float | None
    losses: dict[str, float]
    skills: Mapping[str, SkillUse] = {}


class Listener:
    """Your own code, which a run calls as it goes. Override any of the methods.

    They run in the trainer's process, and must not change what they are given.

    Example:
        ```python
        class Printer(Listener):
            def on_evaluation(self, counters, evaluation):
                print(counters.steps, evaluation.mean_return)


        coach.train("CartPole_DQN", listeners=[Printer()])
        ```
    """

    def on_start(self, run: RunStart) -> None:
        """Called once, before the first step of a start or a resume.

        Args:
            run: Its folder, budget and settings.
        """

    def on_episodes(self, counters: Counters, episodes: list[Finished]) -> None:
        """Called after each job in which training episodes ended.

        Args:
            counters: The run's counts, with that job.
            episodes: Those that ended.
        """

    def on_health(self, counters: Counters, levels: list[Health]) -> None:
        """Called once in each `evaluate_every` period.

        Args:
            counters: The run's counts.
            levels: How each level has done in the period, top first.
        """

    def on_evaluation(self, counters: Counters, evaluation: Evaluation) -> None:
        """Called after each periodic evaluation.

        Args:
            counters: The run's counts.
            evaluation: Its result.
        """

    def on_round(self, counters: Counters) -> None:
        """Called after each round of acting and learning.

        Args:
            counters: The run's counts.
        """

    def should_stop(self) -> bool:
        """Called after each round. True ends the run as if its budget were spent."""
        return False

    def close(self) -> None:
        """Called when the run is over, for whatever reason."""
