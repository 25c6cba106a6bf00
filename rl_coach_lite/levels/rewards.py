"""The rewards and discounts that a level's agent learns from."""

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.directives.base import Rule
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.helpers import LevelHelpers


class LevelRewards:
    """Combines a level's rule, its reward filters, its helpers and its agent's discounting."""

    def __init__(self, level: Level, rule: Rule, agent: Agent, helpers: LevelHelpers) -> None:
        helpers.check_agent(agent)
        self._rule = rule
        self._helpers = helpers
        self._filters = [f for f in level.filters if type(f).reward is not Filter.reward]
        self._filters_first = rule.shares_environment_reward or not level.filters_own_reward
        self._per_step = agent.discount_per == "step"
        self.read_observations = type(rule).pay is not Rule.pay or helpers.change_reward
        if not isinstance(rule, GoalRule):
            return
        name = type(agent).__name__
        if agent.discount == 1:
            raise InputError(f"{name}.discount must be below 1 at a level that seeks a goal.")
        if self._per_step:
            raise InputError(
                f'{name}.discount_per must be "decision" at a level that seeks a goal, since its '
                "rewards count decisions."
            )

    def of(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """Each transition's reward, and the discount on what follows it."""
        if self._filters and self._filters_first:
            block = block._replace(reward=self._filtered(block.reward))
        reward, discounts = self._rule.pay(block, discount)
        if not self._filters_first:
            reward = self._filtered(reward)
        if self._per_step:
            reward = reward * _mean_discount(discount, block.duration)
            discounts = (discounts**block.duration).astype(np.float32)
        if self._helpers.change_reward:
            reward = self._helpers.reward(block, reward)
        return reward, discounts

    def value_range(self, discount: float) -> tuple[float, float] | None:
        """The lowest and the highest return, or None if they are unknown."""
        filtered_last = self._filters and not self._filters_first
        if self._per_step or filtered_last or self._helpers.change_reward:
            return None
        return self._rule.value_range(discount)

    def _filtered(self, reward: np.ndarray) -> np.ndarray:
        for filter_ in self._filters:
            reward = filter_.reward(reward)
        return reward


def _mean_discount(discount: float, duration: np.ndarray) -> np.ndarray:
    """The mean of discount^k over k = 0 ... duration - 1.

    A transition holds only the sum of its steps' rewards, which is taken to be spread evenly.
    """
    if discount == 1:
        return np.ones(len(duration), np.float32)
    return ((1 - discount**duration) / ((1 - discount) * duration)).astype(np.float32)
