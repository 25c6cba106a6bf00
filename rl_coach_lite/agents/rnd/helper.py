"""A novelty bonus (Burda et al. 2019, "Exploration by random network distillation")."""

from typing import Annotated

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from rl_coach_lite.extending import (
    End,
    Filter,
    FixedOnResume,
    Helper,
    HelperLearner,
    HelperNetwork,
    Inputs,
    Learner,
    NormalizeObservation,
    Schedule,
    Settings,
    Spec,
    Tensor,
    Transitions,
    tf,
    value_at,
)

LARGEST_BONUS = 5  # in units of `weight`, so that one strange observation cannot swamp a batch
DEVIATION_RATE = 0.05  # the share of the running deviation that each update renews


class RND(HelperNetwork):
    """Random network distillation (Burda et al. 2019): a reward for what a level has rarely seen.

    A predictor learns to copy a fixed random network on the level's observations. Its error,
    divided by the running deviation of the errors, is added to the level's reward.

    Example:
        ```python
        Preset(env="MountainCar-v0", agent=DQN(), helpers=[RND()], steps=100_000)
        ```
    """

    weight: NonNegativeFloat | Schedule = 0.1
    """The bonus for an observation whose error is one deviation. None gets over 5 times this."""
    first_visits: bool = False
    """Gives no bonus for an observation that the episode has already had, since the agent's last
    update. It is for discrete observations, and needs an on-policy agent."""
    features: Annotated[PositiveInt, FixedOnResume("it shapes the helper's stored networks")] = 32
    """Outputs of the random network."""
    filters: Annotated[
        tuple[Filter, ...], FixedOnResume("they shape the helper's inputs", whole=False)
    ] = (NormalizeObservation(clip=5),)
    """Observation filters, with statistics of their own. Keep the inputs standardised, since the
    random network cannot adapt to their scale."""

    @property
    def needs_order(self) -> str | None:
        """See `HelperNetwork.needs_order`."""
        return "first_visits" if self.first_visits else None

    def bind(self, spec: Spec) -> Helper:
        return RNDHelper(self, spec)

    def learner(self, helper: Helper, rng: np.random.Generator) -> Learner:
        assert isinstance(helper, RNDHelper)
        return RNDLearner(helper, rng)


class RNDHelper(Helper):
    """Adds the predictor's scaled error at each next observation to the reward."""

    config: RND

    def __init__(self, config: RND, spec: Spec) -> None:
        super().__init__(config, spec)
        self.target = self.add_network("target", outputs=config.features)
        self.predictor = self.add_network("predictor", outputs=config.features)

    def bonus(self, block: Transitions) -> np.ndarray:
        """Returns the bonus of each transition. It is 0 until the first update."""
        inputs = self.encode(block.next_observation)
        difference = self.predict(self.predictor, inputs) - self.predict(self.target, inputs)
        error = np.mean(difference**2, axis=1)
        deviation = np.sqrt(self.weights["mean_square"]) + 1e-12
        bonus: np.ndarray = self.weights["weight"] * np.minimum(error / deviation, LARGEST_BONUS)
        if self.config.first_visits:
            bonus *= self._is_first_visit(block, inputs)
        return bonus

    def reward(self, block: Transitions, reward: np.ndarray) -> np.ndarray:
        with_bonus: np.ndarray = reward + self.bonus(block)
        return with_bonus

    def measures(self, block: Transitions) -> dict[str, float]:
        return {"reward": float(self.bonus(block).mean())}

    def _is_first_visit(self, block: Transitions, next_inputs: Inputs) -> np.ndarray:
        """Whether each transition leads to inputs that its episode has not had in this block."""
        ends = np.flatnonzero(block.breaks(End.EPISODE)) + 1
        starts = np.append(0, ends[:-1])
        start_inputs = self.encode(block.observation[starts])
        is_first = np.zeros(block.size, bool)
        for episode, (start, end) in enumerate(zip(starts, ends, strict=True)):
            visited = {_as_bytes(start_inputs, episode)}
            for row in range(start, end):
                seen = _as_bytes(next_inputs, row)
                is_first[row] = seen not in visited
                visited.add(seen)
        return is_first


class RNDLearner(HelperLearner):
    """Fits the predictor to the random target, and keeps the running deviation of its errors."""

    config: RND

    def __init__(self, helper: RNDHelper, rng: np.random.Generator) -> None:
        super().__init__(helper, rng)
        self.target = self.add_network(helper.target, publish=True)
        self.predictor = self.add_network(helper.predictor, publish=True)
        self.optimizer = self.add_optimizer(self.predictor)
        self.mean_square = self.add_variable("mean_square", 0, publish=True, trainable=False)
        # Publishing the weight is what lets it follow a schedule.
        self.weight = self.add_variable("weight", 0, publish=True, trainable=False)

    def settings(self, steps: int) -> dict[str, float]:
        return {**super().settings(steps), "weight": value_at(self.config.weight, steps)}

    def make_batch(self, transitions: Transitions) -> Inputs:
        return self.helper.encode(transitions.next_observation)

    def step(self, batch: Inputs, settings: Settings) -> dict[str, Tensor]:
        target = self.target(batch)
        with tf.GradientTape() as tape:
            error = tf.reduce_mean((self.predictor(batch) - target) ** 2, axis=1)
            loss = tf.reduce_mean(error)
        self.optimizer.minimize(tape, loss, settings["learning_rate"])

        # The deviation is taken about 0, so that errors which are all alike do not divide by 0.
        before = self.mean_square.value
        rate = tf.where(before > 0, DEVIATION_RATE, 1.0)
        self.mean_square.assign(before + rate * (tf.reduce_mean(error**2) - before))
        self.weight.assign(settings["weight"])
        return {"loss": loss}


def _as_bytes(inputs: Inputs, row: int) -> bytes:
    return b"".join(part[row].tobytes() for part in inputs)
