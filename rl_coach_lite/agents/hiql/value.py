"""HIQL's value function V(s, g), and the code of a goal that is learned with it."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field, PositiveInt

from rl_coach_lite.extending import (
    DataRound,
    Dataset,
    Directive,
    FixedOnResume,
    Helper,
    HelperLearner,
    HelperNetwork,
    KerasNetwork,
    Learner,
    ObservationGoalRule,
    Rule,
    Settings,
    Spec,
    Tensor,
    Transitions,
    mean_measures,
    tf,
    value_at,
)

# The shares of the goals that are the row itself, and any row. The rest come later in its episode.
OWN_GOALS = 0.2
RANDOM_GOALS = 0.3
SCALING_ROWS = 10_000

SHAPES_NETWORKS = FixedOnResume("it shapes the helper's stored networks")
Fraction = Annotated[float, Field(gt=0, lt=1)]


class GoalValue(HelperNetwork):
    """A value function V(s, g) that needs no actions, with a reward of -1 until the goal.

    It sees the goal only through a short code of (s, g), in which HIQL's levels talk.
    """

    hidden: Annotated[tuple[PositiveInt, ...], SHAPES_NETWORKS] = (256, 256)
    """Units in each hidden layer."""
    updates: PositiveInt = 50
    """Gradient steps in each compiled call."""
    code_size: Annotated[PositiveInt, SHAPES_NETWORKS] = 10
    """The numbers in a goal's code."""
    discount: Fraction = 0.99
    """For each step."""
    expectile: Fraction = 0.7
    """Above 0.5, the value is that of the better logged steps, not of the average one."""
    target_rate: Fraction = 0.005
    """The share of the way that the target networks move in each update."""

    def bind(self, spec: Spec) -> "ValueHelper":
        """Returns the NumPy side.

        Args:
            spec: The environment's spaces.
        """
        return ValueHelper(self, spec)

    def learner(self, helper: Helper, rng: np.random.Generator) -> Learner:
        """Returns the TensorFlow side.

        Args:
            helper: What `bind` returned.
            rng: The source of all the learner's random numbers.
        """
        assert isinstance(helper, ValueHelper)
        return ValueLearner(helper, rng)


class ValueHelper(Helper):
    """Works out codes and values for rows of the logs."""

    config: GoalValue

    def __init__(self, config: GoalValue, spec: Spec) -> None:
        self.goals = ObservationGoalRule(spec)
        super().__init__(config, spec)
        self.state_width = self.inputs[0][0]
        self.coder = self.add_network("code", config.code_size, extra_inputs=self.goals.width)
        self.critics = [self.add_network(f"value{index}", 1, config.code_size) for index in (0, 1)]

    def pairs(self, data: Dataset, rows: np.ndarray, goal_rows: np.ndarray) -> np.ndarray:
        """The state of each row, followed by the goal that its goal row achieves."""
        (states,) = self.encode(data.observations(rows))
        return np.hstack([states, self.goals.achieved(data.observations(goal_rows))])

    def code(self, pairs: np.ndarray) -> np.ndarray:
        """The code of each goal, as seen from its state."""
        return normalized(self.predict(self.coder, (self._standardised(pairs),)))

    def value(self, pairs: np.ndarray, code: np.ndarray | None = None) -> np.ndarray:
        """The mean of the two critics' values. Pass the pairs' `code` if it is at hand."""
        if code is None:
            code = self.code(pairs)
        inputs = (np.hstack([self._standardised(pairs)[:, : self.state_width], code]),)
        first, second = (self.predict(critic, inputs)[:, 0] for critic in self.critics)
        return (first + second) / 2

    def _standardised(self, pairs: np.ndarray) -> np.ndarray:
        return (pairs - self.weights["mean"]) * self.weights["gain"]


def normalized(codes: np.ndarray) -> np.ndarray:
    """Scales each code so that the mean of its squares is 1."""
    return codes / np.sqrt(np.square(codes).mean(1, keepdims=True) + np.float32(1e-8))


class ValueBatch(NamedTuple):
    """Logged steps with a goal each: the `pairs` before and after, and 1 if it is yet to come."""

    pairs: np.ndarray
    next_pairs: np.ndarray
    is_away: np.ndarray


class ValueLearner(HelperLearner):
    """Fits two critics and their code to an upper expectile of -1 + discount * V(s', g)."""

    helper: ValueHelper
    config: GoalValue

    def __init__(self, helper: ValueHelper, rng: np.random.Generator) -> None:
        super().__init__(helper, rng)
        descriptions = [helper.coder, *helper.critics]
        self._online = [self.add_network(network, publish=True) for network in descriptions]
        self._targets = [self.add_target(network) for network in self._online]
        self._optimizer = self.add_optimizer(*self._online)
        width = helper.state_width + helper.goals.width
        self._mean = self.add_variable("mean", np.zeros(width), publish=True)
        self._gain = self.add_variable("gain", np.zeros(width), publish=True)

    def use_data(self, data: Dataset) -> None:
        """See `DataLearner.use_data`."""
        self._data = data

    def learn_from_data(self, data_round: DataRound) -> dict[str, float]:
        """See `DataLearner.learn_from_data`."""
        config = self.config
        if not data_round.periods(config.updates):
            return {}
        if not self.weights["gain"].any():
            pairs = self._draw(SCALING_ROWS).pairs.astype(float)
            deviations = np.where(np.ptp(pairs, axis=0) > 0, pairs.std(0), np.inf)
            self._mean.assign(pairs.mean(0).astype(np.float32))
            self._gain.assign((1 / deviations).astype(np.float32))
        settings = {"learning_rate": value_at(config.learning_rate, 0)}
        calls = []
        for _ in range(data_round.periods(config.updates)):
            batches = self._draw(config.updates * config.batch_size)
            calls.append(self.run_steps(batches, config.updates, settings))
        return mean_measures(calls)

    def step(self, batch: ValueBatch, settings: Settings) -> dict[str, Tensor]:
        """One step of expectile regression. The target networks decide which steps were good."""
        config = self.config
        next_values = self._values(self._targets, batch.next_pairs)
        targets = batch.is_away[:, None] * (config.discount * next_values - 1)
        usual = tf.reduce_mean(self._values(self._targets, batch.pairs), 1)
        is_better = tf.reduce_min(targets, 1) >= usual
        weight = tf.where(is_better, config.expectile, 1 - config.expectile)
        with tf.GradientTape() as tape:
            values = self._values(self._online, batch.pairs)
            loss = tf.reduce_mean(weight[:, None] * tf.square(targets - values))
        self._optimizer.minimize(tape, loss, settings["learning_rate"])
        for target, network in zip(self._targets, self._online, strict=True):
            target.soft_update(network, config.target_rate)
        return {"loss": loss, "value": tf.reduce_mean(values)}

    def observe(self, block: Transitions) -> None:
        """Ignores steps in an environment."""

    def _values(self, networks: list[KerasNetwork], pairs: Tensor) -> Tensor:
        """A column for each critic."""
        coder, *critics = networks
        pairs = (pairs - self._mean.value) * self._gain.value
        code = coder((pairs,))
        code *= tf.math.rsqrt(tf.reduce_mean(tf.square(code), 1, keepdims=True) + 1e-8)
        inputs = (tf.concat([pairs[:, : self.helper.state_width], code], 1),)
        return tf.concat([critic(inputs) for critic in critics], 1)

    def _draw(self, count: int) -> ValueBatch:
        data = self._data
        rows = data.sample(count, self.rng)
        kind = self.rng.random(count)
        goal_rows = np.select(
            [kind < OWN_GOALS, kind < OWN_GOALS + RANDOM_GOALS],
            [rows, self.rng.integers(data.size, size=count)],
            data.later(rows, self.rng.geometric(1 - self.config.discount, count)),
        )
        return ValueBatch(
            pairs=self.helper.pairs(data, rows, goal_rows),
            next_pairs=self.helper.pairs(data, rows + 1, goal_rows),
            is_away=(goal_rows != rows).astype(np.float32),
        )


class GoalCode(Directive):
    """A subgoal in the code of a `GoalValue`.

    A code holds for the state in which it was chosen, so give its level `steps_limit=1`.
    """

    value: GoalValue = GoalValue()
    """The value function, which both levels learn from."""
    steps_ahead: PositiveInt = 25
    """How many steps away a subgoal is."""

    def bind(self, spec: Spec) -> Rule:
        """Returns its rule. See `Directive.bind`.

        Args:
            spec: The environment's spaces.
        """
        return GoalCodeRule(self, spec)


class GoalCodeRule(Rule):
    """The rule of a `GoalCode`."""

    def __init__(self, goal: GoalCode, spec: Spec) -> None:
        self.value = goal.value.bind(spec)
        self.steps_ahead = goal.steps_ahead
        self.helpers = (self.value,)
        self.width = goal.value.code_size
        self.space = Box(-math.sqrt(self.width), math.sqrt(self.width), (self.width,))

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The code that points the same way as the action."""
        return normalized(action)
