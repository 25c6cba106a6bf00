"""`GoalRule`, the interface that transforms and planners expect of any kind of goal."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import LevelFacts, Rule
from rl_coach_lite.directives.goal_advice import advise_on_subgoals, tally_subgoals


class GoalRule(Rule, ABC):
    """The rule of a directive that names a goal, which an observation can achieve.

    A subclass writes `achieved`, and sets `space` if the level above chooses the goal. Its level
    then hands back at the goal, earns -1 for each decision until then, and can use `Hindsight` and
    `SubgoalTest`.

    Args:
        width: The number of dimensions of a goal.
        tolerance: How near counts as reached: one radius, or one for each dimension.
    """

    reachable = True
    angles: tuple[int, ...] = ()
    """The dimensions that wrap around at 2 pi."""

    def __init__(self, width: int, tolerance: ArrayLike) -> None:
        self.width = width
        self.tolerance = self._per_dimension("tolerance", tolerance)

    @abstractmethod
    def achieved(self, observation: np.ndarray) -> np.ndarray:
        """Returns the goal that each observation achieves exactly, as float32 rows of `width`.

        Args:
            observation: A batch of observation rows.
        """

    def propose(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Returns the actions with which the level above asks for goals: the inverse of `accept`.

        Args:
            observation: The observations in which the actions would be chosen.
            directive: The goal to ask for in each.
        """
        return directive

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Returns the valid goals that are most like some points of the goal space.

        Args:
            points: Rows of `width` numbers.
        """
        return points

    def offset(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Returns the vector from what each observation achieves to its goal.

        Args:
            observation: A batch of observation rows.
            directive: The goal for each.
        """
        return self.wrap_angles(directive - self.achieved(observation))

    def distance(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Returns how far each observation is from its goal, in tolerances.

        Args:
            observation: A batch of observation rows.
            directive: The goal for each.
        """
        scaled = self.offset(observation, directive) / self.tolerance
        return np.sqrt(np.einsum("ij,ij->i", scaled, scaled))

    def reached(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Returns whether each observation has reached its goal.

        Args:
            observation: A batch of observation rows.
            directive: The goal for each.
        """
        return self.distance(observation, directive) <= 1

    def wrap_angles(self, offsets: np.ndarray) -> np.ndarray:
        """Makes offsets take the short way round each of `angles`, in place, and returns them.

        Args:
            offsets: Differences between goals.
        """
        if self.angles:
            angles = list(self.angles)
            offsets[..., angles] = (offsets[..., angles] + np.pi) % (2 * np.pi) - np.pi
        return offsets

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """Hands back at the goal. See `Rule.check`."""
        reached = self.reached(observation, directive)
        if not np.count_nonzero(reached):
            return None
        return reached * np.uint8(End.REACHED)

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """Gives -1 for each decision, and 0 with a terminal at the goal. See `Rule.pay`."""
        reached = self.reached(block.next_observation, block.directive)
        failed = crashed(block) | penalised(block)
        reward = time_reward(reached, failed, discount)
        return reward, np.where(reached | failed, 0, np.float32(discount))

    def value_range(self, discount: float) -> tuple[float, float] | None:
        """The range of -1 for each decision, unless `pay` is overridden. See `Rule.value_range`."""
        if type(self).pay is not GoalRule.pay:
            return None
        return -horizon(discount), 0.0

    def tally(self, block: Transitions, above: Transitions) -> dict[str, float]:
        """Counts the subgoals that were reached, and measures the misses. See `Rule.tally`."""
        return tally_subgoals(self, block, above)

    def advice(self, periods: Sequence[Mapping[str, float]], level: LevelFacts) -> str | None:
        """Speaks if the level seldom reaches its subgoals. See `Rule.advice`."""
        return advise_on_subgoals(self, periods, level)

    def learning_remedies(self, level: LevelFacts) -> list[str]:
        """Returns the settings that a level lacks for learning to reach goals, for `advice`.

        Args:
            level: The level's settings. It has an agent that learns.
        """
        if not level.has_hindsight and all(agent.off_policy for agent in level.agents):
            return ["transforms=[Hindsight()], so that it learns from its misses too"]
        return []

    def shares_goal_space(self, other: "GoalRule") -> bool:
        """Returns whether a goal of this rule means the same to another rule.

        Args:
            other: The rule of a neighbouring level.
        """
        return type(other) is type(self) and other.width == self.width

    def _per_dimension(self, setting: str, value: ArrayLike) -> np.ndarray:
        """A setting that is one number or one for each dimension, as an array of `width`."""
        if np.size(value) not in (1, self.width):
            raise InputError(f"{setting} is {value!s}, but a goal has {self.width} dimensions.")
        return np.full(self.width, value, np.float32)


def horizon(discount: float) -> float:
    """The discounted sum of a reward of 1 that is earned for ever."""
    return 1 / (1 - discount)


def crashed(block: Transitions) -> np.ndarray:
    """Where the environment's episode terminated without success."""
    return block.end & (End.TERMINATED | End.SUCCEEDED) == End.TERMINATED


def penalised(block: Transitions) -> np.ndarray:
    """Where a transform has marked a transition to earn the worst return."""
    return block.end & End.PENALTY != 0


def time_reward(reached: np.ndarray, failed: np.ndarray, discount: float) -> np.ndarray:
    """0 at the goal and -1 elsewhere. A failure costs as much as never arriving."""
    return np.where(failed, np.float32(-horizon(discount)), reached - np.float32(1))
