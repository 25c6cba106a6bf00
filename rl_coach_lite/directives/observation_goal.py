"""`ObservationGoal`: a goal that says what to observe, and leaves open how near is near."""

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End
from rl_coach_lite.directives.base import Directive, Rule
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.environments.goal_contract import ACHIEVED, DESIRED
from rl_coach_lite.environments.spec import Spec


class ObservationGoal(Directive):
    """The task's goal, for a top level that learns from logs how far apart observations are.

    Unlike `TaskGoal` it has no tolerance, and no rewards to learn from. The level seeks the goal
    until the environment ends the episode or sets another.
    """

    from_above = False

    def bind(self, spec: Spec) -> Rule:
        """Returns its rule. See `Directive.bind`.

        Args:
            spec: The environment's spaces.
        """
        return ObservationGoalRule(spec)


class ObservationGoalRule(GoalRule):
    """The rule of an `ObservationGoal`. Goals are the `achieved_goal`, or else whole observations.

    Args:
        spec: The environment's spaces.

    Raises:
        InputError: The observation has images, or no goal that it can be compared with.
    """

    reached_on_success = True

    def __init__(self, spec: Spec) -> None:
        layout = spec.observations
        if layout.images:
            raise InputError(
                f"A goal that is an observation must be numbers, but {spec.name} has images. Log "
                "the features of an image encoder in their place."
            )
        if not any(field.is_under(DESIRED) for field in layout.fields):
            raise InputError(
                f"{spec.name} sets no goal. It must give one in info['goal'] at each reset, or "
                f"have the observation key {DESIRED!r}."
            )
        self._desired = layout.columns([DESIRED])
        if any(field.is_under(ACHIEVED) for field in layout.fields):
            self._achieved = layout.columns([ACHIEVED])
        else:
            self._achieved = np.setdiff1d(layout.columns([""]), self._desired)
        if len(self._achieved) != len(self._desired):
            raise InputError(
                f"The goal of {spec.name} has {len(self._desired)} entries, but is compared with "
                f"{len(self._achieved)} of the observation."
            )
        super().__init__(width=len(self._desired), tolerance=1.0)
        self.hidden = (DESIRED,)
        if spec.info_goal and spec.info_goal.entries:
            self.hidden = (DESIRED, ACHIEVED)  # which only repeats entries of the observation

    def achieved(self, observation: np.ndarray) -> np.ndarray:
        """Returns the entries that are compared with a goal.

        Args:
            observation: A batch of observation rows.
        """
        return observation.take(self._achieved, 1)

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """Returns the goal that each observation holds.

        Args:
            observation: A batch of observation rows.
            action: Has no columns, since there is no level above.
        """
        return observation.take(self._desired, 1)

    def distance(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Returns 0 where the observation is the goal, and infinity elsewhere.

        Args:
            observation: A batch of observation rows.
            directive: The goal for each.
        """
        return np.where(self.offset(observation, directive).any(1), np.inf, 0)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """Ends the level's episode where the environment has set another goal.

        Args:
            observation: The observations after a primitive step.
            directive: The goal in force at each.
        """
        moved = (self.accept(observation, directive) != directive).any(1)
        if not np.count_nonzero(moved):
            return None
        return moved * np.uint8(End.INTERRUPTED)

    def shares_goal_space(self, other: GoalRule) -> bool:
        """Returns whether the other rule's goals are observations too.

        Args:
            other: The rule of a neighbouring level.
        """
        return isinstance(other, ObservationGoalRule)
