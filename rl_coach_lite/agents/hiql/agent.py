"""HIQL's two policies, which clone what the value function says was progress."""

import numpy as np

from rl_coach_lite.agents.hiql.value import GoalCodeRule
from rl_coach_lite.extending import (
    Examples,
    InputError,
    Learner,
    ObservationGoalRule,
    Share,
    Task,
    WeightedCloningAgent,
    WeightedCloningLearner,
    Workload,
)


class HIQL(WeightedCloningAgent):
    """Either level of hierarchical implicit Q-learning (Park et al. 2023), which learns from logs.

    At a level that obeys a `GoalCode`, it clones the logged actions towards the state some steps
    ahead. At the level above, which seeks an `ObservationGoal`, it clones the codes of those
    states. Each decision is weighted by the value that it gained.
    """

    random_goals: Share = 0.5
    """At the upper level, the share of goals that are any logged row, and not a later one of the
    same episode. They teach it to join episodes."""

    def why_it_cannot_learn(self, workload: Workload) -> str | None:
        """Returns that steps teach it nothing, if the run takes any.

        Args:
            workload: The size of the run.
        """
        return "it learns from logs alone" if workload.learning_steps else None

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        """Returns the learner for its level.

        Args:
            task: The level as its agent sees it.
            rng: The source of all the learner's random numbers.
        """
        if isinstance(task.rule, GoalCodeRule) and task.rule_below is None:
            return ActionLearner(self, task, rng, unscaled=task.rule.width)
        if isinstance(task.rule, ObservationGoalRule) and isinstance(task.rule_below, GoalCodeRule):
            return SubgoalLearner(self, task, rng)
        raise InputError(
            "HIQL needs two levels: one with directive=ObservationGoal(), above one with "
            "directive=GoalCode()."
        )


class ActionLearner(WeightedCloningLearner[HIQL]):
    """Learns the lower level's policy."""

    def examples(self, rows: np.ndarray) -> Examples:
        """Each row's action, with the code of a later row as its subgoal."""
        data = self.data
        rule: GoalCodeRule = self.task.rule
        subgoal_rows = data.later(rows, rule.steps_ahead)
        before = rule.value.pairs(data, rows, subgoal_rows)
        after = rule.value.pairs(data, rows + 1, subgoal_rows)
        code = rule.value.code(before)
        return Examples(
            inputs=self.task.encode(data.observations(rows), code),
            action=self.task.to_agent(data.actions(rows)),
            advantage=rule.value.value(after) - rule.value.value(before, code),
        )


class SubgoalLearner(WeightedCloningLearner[HIQL]):
    """Learns the upper level's policy."""

    def examples(self, rows: np.ndarray) -> Examples:
        """The code of a later row as each row's decision, on the way to some goal."""
        data = self.data
        below: GoalCodeRule = self.task.rule_below
        value = below.value
        is_random = self.rng.random(len(rows)) < self.config.random_goals
        later_rows = self.rng.integers(rows + 1, data.last_row(rows) + 1)
        goal_rows = np.where(is_random, self.rng.integers(data.size, size=len(rows)), later_rows)
        subgoal_rows = data.later(rows, below.steps_ahead)
        subgoal_rows = np.where(is_random, subgoal_rows, np.minimum(subgoal_rows, later_rows))

        goals = value.goals.achieved(data.observations(goal_rows))
        before = value.value(value.pairs(data, rows, goal_rows))
        after = value.value(value.pairs(data, subgoal_rows, goal_rows))
        return Examples(
            inputs=self.task.encode(data.observations(rows), goals),
            action=self.task.to_agent(value.code(value.pairs(data, rows, subgoal_rows))),
            advantage=after - before,
        )
