"""`TaskGoal`, the goal that the environment sets for the top level."""

from typing import Annotated, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.core.observations import whole_entries
from rl_coach_lite.core.spaces import choices
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import Rule
from rl_coach_lite.directives.goal_rule import crashed, horizon, penalised
from rl_coach_lite.directives.goals import CHANGES_REWARDS, Goal, GoalOutcome, PointRule, RewardKind
from rl_coach_lite.environments.goal_contract import ACHIEVED, DESIRED, Verdicts
from rl_coach_lite.environments.spec import Spec

REGION_SLACK = 1.05  # a tolerance may be this many times the probed region, which is not exact


class TaskGoal(Goal):
    """The goal that the environment sets, as the directive of the top level.

    Unless it has a `tolerance`, the environment's `compute_reward` says where it is reached.
    """

    from_above = False

    desired: str | tuple[float, ...] = DESIRED
    """The observation key that holds the goal, or the goal itself if it is always the same."""
    pay: Annotated[RewardKind | Literal["environment"], CHANGES_REWARDS] = "time"  # type: ignore[assignment]
    """The level's reward, as for other goals, or "environment" for what `compute_reward` gives.
    "time" also means that, if `compute_reward` is not sparse and there is no `tolerance`."""

    def model_post_init(self, context: object) -> None:
        """Refuses settings that contradict each other."""
        if not self.ends_when_reached:
            raise ValueError("ends_when_reached is for subgoals")
        if self.pay == "environment" and not self.is_the_environments_goal:
            raise ValueError(f'pay="environment" is for the goal in {ACHIEVED} and {DESIRED}')

    @property
    def defers_to_environment(self) -> bool:
        """Whether `compute_reward` has the last word on the level's rewards."""
        if self.pay == "environment":
            return True
        return self.is_the_environments_goal and self.tolerance is None and not self.assume_ball

    @property
    def is_the_environments_goal(self) -> bool:
        """Whether it is the goal that `compute_reward` is about."""
        return self.achieved == ACHIEVED and self.desired == DESIRED

    def is_judged_in(self, spec: Spec) -> bool:
        """Returns whether learning must call an environment's `compute_reward` for this goal.

        Args:
            spec: The environment.
        """
        if spec.goal_region is None or not self.defers_to_environment:
            return False
        # A ball gives the same verdicts as the environment, without calling it.
        return self.pay == "environment" or not spec.goal_region.is_ball

    def bind(self, spec: Spec) -> Rule:
        """See `Directive.bind`."""
        if self.is_judged_in(spec):
            return JudgedGoalRule(self, spec)
        if self.pay == "environment":
            raise InputError(f'pay="environment" needs a compute_reward, which {spec.name} lacks.')
        return TaskGoalRule(self, spec)


class TaskGoalRule(PointRule):
    """The rule of a `TaskGoal` that is reached within its tolerance."""

    def __init__(self, goal: TaskGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        self.desired: np.ndarray | None = None  # the goal's columns, unless it is `fixed`
        if not isinstance(goal.desired, str):
            self.fixed = self._per_dimension("desired", goal.desired)
            return
        self.desired = self._layout.columns([goal.desired])
        self.hidden = (goal.desired,)
        if len(self.desired) != self.width:
            raise InputError(
                f"{goal.desired!r} has {len(self.desired)} entries, but the achieved goal "
                f"has {self.width}."
            )

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """Reads the goal from the observation. There is no level above to choose it."""
        if self.desired is None:
            return np.tile(self.fixed, (len(observation), 1))
        return self._layout.numbers(observation).take(self.desired, 1)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """The level's episode ends at the goal, and when the environment sets another."""
        reached = self.reached(observation, directive)
        moved = self.accept(observation, directive) != directive
        if not (np.count_nonzero(reached) or np.count_nonzero(moved)):
            return None
        solved = reached * np.uint8(End.REACHED | End.SUCCEEDED)
        return solved | moved.any(1) * np.uint8(End.INTERRUPTED)

    def exceeds_goal_region(self, spec: Spec) -> bool:
        """Whether the level is rewarded for points that `compute_reward` is known to reject."""
        goal = self.goal
        assert isinstance(goal, TaskGoal)
        if goal.is_judged_in(spec) or not goal.is_the_environments_goal:
            return False
        if spec.goal_region is None or spec.goal_region.half_widths is None:
            return False
        return bool((self.tolerance > REGION_SLACK * np.array(spec.goal_region.half_widths)).any())


class JudgedGoalRule(TaskGoalRule):
    """The rule of a `TaskGoal` whose rewards and terminals come from the environment's functions.

    Only learning calls them. Acting never does, so a loaded policy needs no environment.
    """

    reached_on_success = True

    def __init__(self, goal: TaskGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        self._spec = spec
        contract = spec.goal_contract
        is_sparse = contract is not None and contract.sparse_reward is not None
        self._uses_own_reward = goal.pay == "environment" or (goal.pay == "time" and not is_sparse)
        if goal.pay == "arrival" and contract is not None and contract.success_from is None:
            raise InputError(
                f'pay="arrival" needs a tolerance, since the compute_reward of {spec.name} does '
                "not say where a goal is reached."
            )

        fields = self._layout.under(DESIRED, self._layout.fields)
        self._is_whole = whole_entries(fields)
        low, high = self._layout.bounds()
        self._low = low[self.desired]
        self._high = high[self.desired]

        # A goal that is a choice is shown as a one-hot vector, as an observation's choices are.
        self._hot_columns: list[int] = []
        self._hot_values: list[int] = []
        are_choices = [isinstance(f.space, spaces.Discrete | spaces.MultiDiscrete) for f in fields]
        if all(are_choices) and goal.shown_as == "absolute":
            firsts, counts = np.hstack([choices(field.space) for field in fields])
            for column, (first, count) in enumerate(zip(firsts, counts, strict=True)):
                self._hot_columns += [column] * count
                self._hot_values += range(first, first + count)

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """See `Rule.show`."""
        if not self._hot_columns:
            return super().show(observation, directive)
        return (directive[:, self._hot_columns] == np.array(self._hot_values)).astype(np.float32)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """The level's episode ends when the environment sets another goal."""
        moved = (self.accept(observation, directive) != directive).any(1)
        if not np.count_nonzero(moved):
            return None
        return moved * np.uint8(End.INTERRUPTED)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The nearest goals that the environment's space holds."""
        whole = np.where(self._is_whole, np.rint(points), points)
        return whole.clip(self._low, self._high).astype(np.float32)

    def reached(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Asks the environment."""
        return self._judge(observation, directive).reached

    def value_range(self, discount: float) -> tuple[float, float] | None:
        """The environment's own rewards have no known range."""
        return None if self._uses_own_reward else super().value_range(discount)

    def _goal_reward(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        if not self._uses_own_reward:
            return super()._goal_reward(block, discount)
        contract = self._spec.goal_contract
        assert contract
        verdicts = self._judge(block.next_observation, block.directive)
        reward = verdicts.reward
        terminated = self._terminated(block, verdicts)
        terminal = terminated | penalised(block)
        if contract.terminated is None:
            # With a positive reward, a terminal would make staying outside look better.
            terminal |= verdicts.reached & (reward <= 0)

        # A failure must not be a way out of negative rewards, so it earns them for ever.
        failed = penalised(block)
        if contract.reports_success or contract.success_from:
            failed |= crashed(block) & terminated & ~verdicts.reached
        for_ever = np.minimum(reward, 0) * horizon(discount)
        return np.where(failed, for_ever, reward).astype(np.float32), terminal

    def _outcome(self, block: Transitions) -> GoalOutcome:
        verdicts = self._judge(block.next_observation, block.directive)
        missed = verdicts.terminated & ~verdicts.reached
        return GoalOutcome(
            verdicts.reached, missed | (crashed(block) & self._terminated(block, verdicts))
        )

    def _terminated(self, block: Transitions, verdicts: Verdicts) -> np.ndarray:
        """Where the episode would have terminated with the goal that each transition has."""
        real_goal = self.accept(block.observation, block.directive)
        has_real_goal = (block.directive == real_goal).all(1)
        terminated = verdicts.terminated | (has_real_goal & (block.end & End.TERMINATED != 0))

        # A crash holds for every goal, unless `compute_terminated` puts it down to the real one.
        crash = crashed(block) & ~has_real_goal
        contract = self._spec.goal_contract
        if contract and contract.terminated and crash.any():
            rows = np.flatnonzero(crash)
            crash[rows] = ~self._judge(block.next_observation[rows], real_goal[rows]).terminated
        return terminated | crash

    def _judge(self, observation: np.ndarray, directive: np.ndarray) -> Verdicts:
        if self._spec.judge is None:
            raise CoachError(
                f"Only a run that trains can call compute_reward of {self._spec.name}."
            )
        info = self._layout.kept_info(observation)
        return self._spec.judge(self.achieved(observation), directive, info)

    def _default_tolerance(self, spec: Spec) -> ArrayLike:
        """Only a unit for offsets and distances, since the environment says what is reached."""
        assert spec.goal_region
        return spec.goal_region.half_widths or 1.0
