"""The base classes of directives, which tell a level what to do."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.helpers.base import Helper


class LevelFacts(NamedTuple):
    """What a rule knows of its level when it gives advice.

    Attributes:
        name: The level's name.
        steps: The run's primitive steps so far.
        budget: The steps at which the run ends.
        steps_limit: The decisions after which it hands back.
        agents: The settings of its agents that learn. A scripted or frozen level has none.
        observes: What they see of the observation, or None for the default.
        has_hindsight: Whether a transform gives its transitions goals that were reached later.
        name_above: The name of the level that picks its directives.
        agents_above: The settings of that level's agents that learn.
        above_has_directive: Whether that level obeys a directive itself, such as the task's goal.
        task_fails: Whether the environment reports success, and hardly any episode has had it.
    """

    name: str
    steps: int
    budget: int
    steps_limit: int
    agents: tuple[Agent, ...]
    observes: tuple[str | int, ...] | None
    has_hindsight: bool
    name_above: str
    agents_above: tuple[Agent, ...]
    above_has_directive: bool
    task_fails: bool = False


class Rule:
    """What a kind of directive means: how it is chosen, shown, completed and rewarded.

    The methods are pure functions over batches, with one row for each observation. This base class
    is the rule of a level without a directive, which earns the environment's reward.
    """

    width = 0
    """The number of columns of a directive."""
    space: Space[Any] = spaces.Discrete(1)
    """The action space of the level above."""
    hidden: tuple[str, ...] = ()
    """Observation keys that no level sees by default, since the directive stands for them."""
    reachable = False
    """Whether a directive can be reached. If so, `levels.csv` logs how often it is."""
    names: tuple[str, ...] = ()
    """If a directive is the number of a skill, the skills' names. Each then has logs of its own."""
    reachable_names: tuple[str, ...] = ()
    """Those of `names` that can be reached."""
    reached_on_success = False
    """Whether the directive counts as reached when the environment's episode ends in success."""
    shares_environment_reward = False
    """Whether `pay` adds the environment's reward to its own. Filters then change only that."""
    weights: Weights = {}  # noqa: RUF012  (it is replaced, never changed)
    """What the rule has learned, if it learns. It is published and saved with its level."""
    helpers: tuple[Helper, ...] = ()
    """What `HelperNetwork.bind` gave, for each helper network that the rule uses. They learn from
    the level's transitions, and stay with the level when it is frozen."""

    def learn(self, block: Transitions) -> Weights:
        """Returns the next `weights`.

        Args:
            block: The level's transitions of one job.
        """
        return self.weights

    def measures(self, block: Transitions) -> dict[str, float]:
        """Returns numbers by name, whose means go into `measures.csv`.

        Args:
            block: The level's transitions of one job.
        """
        return {}

    def tally(self, block: Transitions, above: Transitions) -> dict[str, float]:
        """Returns sums by name, from which `advice` can tell whether the level is failing.

        Args:
            block: The level's transitions of one job.
            above: Those of the level above. Each is one whole episode of this level.
        """
        return {}

    def advice(self, periods: Sequence[Mapping[str, float]], level: LevelFacts) -> str | None:
        """Returns one sentence on how the level is failing and what to try, or None if it is not.

        The run prints it once. It does not ask while the task itself goes well.

        Args:
            periods: The totals of `tally` in each of the last three stretches of the run, oldest
                first. A name that was never counted reads as 0.
            level: The level's settings, and those of the level above.
        """
        return None

    def mask(self, observation: np.ndarray) -> np.ndarray | None:
        """Returns 1 for each choice of `space` that the level above may make, or None if all may.

        Args:
            observation: The observations in which it would choose.
        """
        return None

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """Returns the directives that actions of the level above stand for.

        A directive stays the same until the level hands back.

        Args:
            observation: The observations in which the actions were chosen.
            action: Rows of `space`. They have no columns at the top level.
        """
        return action[:, : self.width]

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Returns the directives as inputs for the level's networks.

        Args:
            observation: The present observations.
            directive: The directive in force at each.
        """
        return directive

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """Returns `End` flags that are not 0 where the level must hand back, or None if nowhere.

        Args:
            observation: The observations after a primitive step.
            directive: The directive in force at each.
        """
        return None

    def verdict(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """Returns further `End` flags, which count only where the level hands back anyway.

        Args:
            observation: The observations after a decision.
            directive: The directive in force at each.
        """
        return None

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns each transition's reward, and the discount on what follows it: 0 at a terminal.

        Args:
            block: Transitions, whose directives may have been relabelled.
            discount: The discount of the level's agent.
        """
        terminal = block.end & End.TERMINATED
        return block.reward, np.where(terminal, 0, np.float32(discount))

    def value_range(self, discount: float) -> tuple[float, float] | None:
        """Returns the lowest and the highest return that `pay` allows, or None if it is unknown.

        Args:
            discount: The discount of the level's agent.
        """
        return None


class Directive(Config):
    """The settings of a kind of directive, such as a subgoal or a skill."""

    from_above: ClassVar[bool] = True
    """Whether the level above chooses the directive. Otherwise it is read from the observation."""

    @abstractmethod
    def bind(self, spec: Spec) -> Rule:
        """Returns the rule that these settings mean in one environment.

        Args:
            spec: The environment's spaces. `spec.observations.columns(keys)` finds keys in a row.
        """


def call_on_observations(
    function: Callable[..., Any], name: str, layout: ObservationLayout, *batches: np.ndarray
) -> np.ndarray:
    """Calls a user's function on batches of observation rows, and returns a number for each row.

    The function gets the observations in the environment's own form. `name` is for the error.
    """
    size = len(batches[0])
    result = function(*(layout.decode(batch) for batch in batches))
    values = np.asarray(result, like=batches[0])
    if values.size != size or values.dtype.kind not in "fiub":
        raise InputError(
            f"{name} must give one number for each of a batch of observations. For {size} it gave "
            f"{values!r:.80}."
        )
    return values.ravel()
