"""The lower level of a planner from logs: its subgoals, and the policy that drives to them."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.agents.logs_planner.features import is_explained
from rl_coach_lite.agents.logs_planner.space import StepEncoder, StepSpace
from rl_coach_lite.extending import (
    Directive,
    End,
    Examples,
    FixedOnResume,
    GoalRule,
    InputError,
    Learner,
    ObservationGoalRule,
    Rule,
    Schedule,
    Spec,
    Task,
    WeightedCloningAgent,
    WeightedCloningLearner,
)

# In horizons of the space.
REACH = 0.6  # a subgoal that is this near is reached

PLACE_ROWS = 5000  # of the logs, from which the inputs that give away the place are found


class StepGoal(Directive):
    """A subgoal that is an observation, and is reached within a few steps of it.

    The level sees the direction to its subgoal, and not how far it is.
    """

    space: StepSpace = StepSpace()
    """Measures the steps between observations. It learns from the logs."""

    def bind(self, spec: Spec) -> Rule:
        """Returns its rule. See `Directive.bind`.

        Args:
            spec: The environment's spaces.
        """
        if self.space.online:
            return RoamingGoalRule(self, spec)
        return StepGoalRule(self, spec)


class StepGoalRule(ObservationGoalRule):
    """The rule of a `StepGoal`. Being observations, subgoals keep their meaning in any space."""

    reached_on_success = False

    def __init__(self, goal: StepGoal, spec: Spec) -> None:
        super().__init__(spec)
        self.encoder = goal.space.bind(spec)
        self.helpers = (self.encoder,)
        self.space = Box(-np.inf, np.inf, (self.width,))
        self.shown_width = goal.space.dimensions + self.encoder.feature_count

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The action of the level above is the subgoal."""
        return action

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The direction to the subgoal in the space, and then in the slow features.

        The first leads around corners. The second means the same everywhere, if the sensors do.
        """
        encoder = self.encoder
        here = encoder.goals.achieved(observation)
        in_space = encoder.points(directive) - encoder.points(here)
        in_features = encoder.features(directive) - encoder.features(here)
        return np.concatenate([_direction(in_space), _direction(in_features)], 1)

    def distance(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The steps to the subgoal, as a multiple of those within which it is reached."""
        here = self.encoder.goals.achieved(observation)
        offset = self.encoder.points(directive) - self.encoder.points(here)
        return np.linalg.norm(offset, axis=1) / (REACH * self.encoder.horizon)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """Hands back at the subgoal."""
        return GoalRule.check(self, observation, directive)


class RoamingGoalRule(StepGoalRule):
    """The rule of a `StepGoal` whose space is online. A subgoal ends with a roam's number, or 0."""

    def __init__(self, goal: StepGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        GoalRule.__init__(self, self.width + 1, tolerance=1.0)
        self.space = Box(-np.inf, np.inf, (self.width,))
        self.shown_width += 1

    def achieved(self, observation: np.ndarray) -> np.ndarray:
        """The subgoal that asks for this observation, and for no roam."""
        goals = super().achieved(observation)
        return np.concatenate([goals, np.zeros_like(goals[:, :1])], 1)

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The slow features, the direction to the subgoal in the space, and the roam's number."""
        encoder = self.encoder
        here = encoder.goals.achieved(observation)
        direction = _direction(encoder.points(directive[:, :-1]) - encoder.points(here))
        return np.concatenate([encoder.features(here), direction, directive[:, -1:]], 1)

    def distance(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Infinite during a roam, which therefore lasts for the level's `steps_limit`."""
        distance = super().distance(observation, directive[:, :-1])
        return np.where(directive[:, -1] > 0, np.float32(np.inf), distance)

    def verdict(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """A roam that has run its course is no missed subgoal."""
        return (directive[:, -1] > 0) * np.uint8(End.REACHED)


def _direction(offsets: np.ndarray) -> np.ndarray:
    return offsets / (np.linalg.norm(offsets, axis=1, keepdims=True) + np.float32(1e-9))


def step_goal_rule(rule: Any, complaint: str) -> StepGoalRule:
    """Returns `rule` if it is that of a `StepGoal`, and otherwise raises the complaint."""
    if not isinstance(rule, StepGoalRule):
        raise InputError(complaint)
    return rule


class LogsDriver(WeightedCloningAgent):
    """Drives to a `StepGoal`, by cloning logged actions towards where the log was soon after.

    An action's advantage is its progress in the learned space, in steps for each step.
    """

    hidden: Annotated[tuple[PositiveInt, ...], FixedOnResume("it shapes the stored networks")] = (
        128,
        128,
    )
    """Units in each hidden layer."""
    learning_rate: PositiveFloat | Schedule = 2e-3
    """Adam's first step size. It falls to 0 while the driver learns."""
    batch_size: PositiveInt = 128
    """Logged actions in each gradient step."""
    subgoal_range: tuple[NonNegativeFloat, PositiveFloat] = (0, 1.2)
    """It learns to head for rows that are between these many horizons later."""
    progress_span: PositiveFloat = 0.2
    """An action is judged by the progress over this many horizons."""

    def model_post_init(self, context: object) -> None:
        """Refuses a range that holds nothing."""
        super().model_post_init(context)
        if self.subgoal_range[0] > self.subgoal_range[1]:
            raise ValueError("subgoal_range must begin with the smaller number")

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        """Returns its learner.

        Args:
            task: The level as its agent sees it.
            rng: The source of all the learner's random numbers.
        """
        rule = step_goal_rule(task.rule, "LogsDriver needs directive=StepGoal() at its level.")
        if rule.encoder.config.online:
            raise InputError("LogsDriver learns from logs. An online space needs a SteeringDriver.")
        if rule.encoder.config.gait:
            return GaitLearner(self, task, rng, unscaled=0)
        return DriverLearner(self, task, rng, unscaled=rule.shown_width)


class DriverLearner(WeightedCloningLearner[LogsDriver]):
    """Clones logged actions, once the space has stopped moving."""

    def __init__(
        self, config: LogsDriver, task: Task, rng: np.random.Generator, unscaled: int
    ) -> None:
        super().__init__(config, task, rng, unscaled)
        self._encoder: StepEncoder = task.rule.encoder

    def first_update(self, budget: int) -> int:
        """See `WeightedCloningLearner.first_update`."""
        return self._encoder.config.last_update(budget)

    def examples(self, rows: np.ndarray) -> Examples:
        """Each row's action, with a later row as its subgoal."""
        data = self.data
        encoder = self._encoder
        config = self.config
        nearest, furthest, span = (
            max(round(horizons * encoder.horizon), 1)
            for horizons in (*config.subgoal_range, config.progress_span)
        )
        subgoal_rows = data.later(rows, self.rng.integers(nearest, furthest + 1, len(rows)))
        next_rows = np.minimum(rows + span, subgoal_rows)
        observation = data.observations(rows)
        later_observation = data.observations(subgoal_rows)

        here = encoder.points(encoder.goals.achieved(observation))
        way = _direction(encoder.points(encoder.goals.achieved(later_observation)) - here)
        move = encoder.points(encoder.logged(data, next_rows)) - here
        progress = (move * way).sum(1) / (next_rows - rows)
        # No action is to be thanked for a jump.
        progress = np.where(np.abs(progress) < 3, np.minimum(progress, 1.5), -3)
        return Examples(
            inputs=self.task.encode(observation, self.task.rule.achieved(later_observation)),
            action=self.task.to_agent(data.actions(rows)),
            advantage=progress.astype(np.float32),
        )


class GaitLearner(DriverLearner):
    """Clones one way of walking for all places, for a space with `gait`.

    In logs, the place and the momentum nearly give away where the agent goes next, so a policy can
    fit them and ignore its subgoal. Here the place is hidden. Let `subgoal_range` begin beyond the
    momentum. An action is judged by the whole way to its subgoal, not by `progress_span`.
    """

    def examples(self, rows: np.ndarray) -> Examples:
        """Each row's action, with a later row as its subgoal, and the speed to that row."""
        data = self.data
        encoder = self._encoder
        nearest, furthest = (
            max(round(horizons * encoder.horizon), 1) for horizons in self.config.subgoal_range
        )
        subgoal_rows = data.later(rows, self.rng.integers(nearest, furthest + 1, len(rows)))
        observation = data.observations(rows)
        later_observation = data.observations(subgoal_rows)

        here = encoder.points(encoder.goals.achieved(observation))
        way = encoder.points(encoder.goals.achieved(later_observation)) - here
        speed = np.linalg.norm(way, axis=1) / (subgoal_rows - rows)
        vector, *images = self.task.encode(observation, self.task.rule.achieved(later_observation))
        return Examples(
            # An input that never changes is left out, also when the policy acts.
            inputs=(vector * ~self._shows_place, *images),
            action=self.task.to_agent(data.actions(rows)),
            advantage=np.where(speed < 3, np.minimum(speed, 1.5), -3).astype(np.float32),
        )

    @cached_property
    def _shows_place(self) -> np.ndarray:
        """For each input: whether it says where the agent is. The direction in the space does."""
        rule = self.task.rule
        encoder = self._encoder
        observation = self.data.observations(
            np.linspace(0, self.data.size - 1, PLACE_ROWS, dtype=int)
        )
        vector = self.task.encode(observation, rule.achieved(observation))[0]
        shows_place = is_explained(vector, encoder.features(encoder.goals.achieved(observation)))
        first_shown = vector.shape[1] - rule.shown_width
        shows_place[first_shown : first_shown + encoder.config.dimensions] = True
        return shows_place
