"""REINFORCE (Williams 1992), with a learned baseline (Sutton and Barto 2018, section 13.4)."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from rl_coach_lite.agents.policy_gradient.actor_critic import A2C, A2CLearner
from rl_coach_lite.extending import (
    Decisions,
    End,
    Learner,
    Task,
    Transitions,
    generalized_advantages,
)


class PolicyGradient(A2C):
    """REINFORCE (Williams 1992): the policy gradient on the returns of whole episodes.

    A decision is learned from once its episode has ended. The value network is only a baseline,
    which is subtracted from the return: it never stands in for rewards.
    """

    update_every: Decisions = Decisions(512)
    """The period of updates. Each takes the episodes that have ended since the last."""
    gae_lambda: Annotated[float, Field(ge=1, le=1)] = 1
    """Always 1, since returns are whole."""
    horizon: PositiveInt = 1000
    """A decision waits for at most this many more, in case its episode never ends."""

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return PolicyGradientLearner(self, task, rng)


class PolicyGradientLearner(A2CLearner[PolicyGradient]):
    """Takes actor-critic's step, with the advantage G - V(s) for the sampled return G."""

    def update(self, steps: int, periods: int) -> dict[str, float]:
        block = self.take_transitions()
        is_last = block.breaks(End.ATTEMPT)
        reward, discount = self.task.pay(block, self.config.discount)
        returns = generalized_advantages(reward, np.where(is_last, 0, discount))

        is_complete = self._has_whole_return(block, is_last)
        if not is_complete.all():
            self.observe(block.take(np.flatnonzero(~is_complete)))
        rows = np.flatnonzero(is_complete)
        if not len(rows):
            return {}

        batch = self.make_batch(block.take(rows))
        baseline = batch.value_target - batch.advantage
        batch = batch._replace(advantage=returns[rows] - baseline, value_target=returns[rows])
        # Episodes end when they will, so their length sets the number of gradient steps.
        periods = max(round(len(rows) / self.config.update_every.count), 1)
        return self.fit_epochs(batch, steps, periods)

    def _has_whole_return(self, block: Transitions, is_last: np.ndarray) -> np.ndarray:
        """True for each row whose episode has ended, or has gone on for `horizon` decisions."""
        rows = np.arange(block.size)
        lasts = np.flatnonzero(is_last)
        own_last = lasts[np.searchsorted(lasts, rows)]
        goes_on = block.newest() & (block.end & End.ATTEMPT == 0)
        return ~goes_on[own_last] | (own_last - rows >= self.config.horizon)
