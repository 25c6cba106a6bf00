"""The lower level of an online planner, which learns what its actions do and steers by that.

A policy that clones its own steps learns its own mistakes, such as pressing against the wall beside
a door. A model of the moves does not: a step that got nowhere is as true as any other.
"""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.agents.logs_planner.driver import RoamingGoalRule
from rl_coach_lite.agents.logs_planner.experience import fit
from rl_coach_lite.agents.logs_planner.roaming import RoamingActor
from rl_coach_lite.agents.logs_planner.space import StepEncoder
from rl_coach_lite.extending import (
    ActionShape,
    Actor,
    DataRound,
    Dataset,
    Decision,
    FixedOnResume,
    InputError,
    Inputs,
    KerasLearner,
    Learner,
    Network,
    NetworkActor,
    NetworkAgent,
    Schedule,
    Settings,
    State,
    Task,
    Tensor,
    Transitions,
    Weights,
    draw_action_noise,
    greedy_actions,
    mean_measures,
    tf,
    value_at,
)

SCALING_ROWS = 10_000  # from which the inputs' means and deviations are taken
INPUT_DEVIATION = 0.3  # of the observation's entries, which are noisier than the slow features
STRENGTH = 2.0  # an entry that helps half as much as the best one is still used in full
LONGEST_MOVE = 3.0  # in steps for each step. A longer one was a jump, which no action explains


class SteeringDriver(NetworkAgent):
    """Drives to a `StepGoal` whose space is online, by a model of how its actions move it there.

    For each observation, a network gives the move that each entry of the action adds, and the drift
    that comes with no action. The driver takes the action that turns it most towards its subgoal.
    """

    needs_bounds = True

    hidden: Annotated[tuple[PositiveInt, ...], FixedOnResume("it shapes the stored networks")] = (
        128,
        128,
    )
    """Units in each hidden layer."""
    learning_rate: PositiveFloat | Schedule = 2e-3
    """Adam's first step size. It falls to 0 in each refit."""
    batch_size: PositiveInt = 128
    """Moves in each gradient step."""
    updates: PositiveInt = 50
    """Gradient steps in each compiled call."""
    span: PositiveFloat = 0.3
    """The length of a move, in horizons of the space. An action must show its effect in that."""
    braking: NonNegativeFloat = 1.0
    """How strongly it steers against its drift. With more, a body with momentum goes slower."""
    noise: NonNegativeFloat = 0.3
    """The standard deviation with which it explores, on continuous actions in [-1, 1]."""

    def actor(self, task: Task) -> Actor:
        """Returns an actor that steers, or roams when it is told to.

        Args:
            task: The level as its agent sees it.
        """
        return RoamingActor(SteeringActor(self, task), task.actions, self.noise)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        """Returns its learner.

        Args:
            task: The level as its agent sees it.
            rng: The source of all the learner's random numbers.
        """
        return SteeringLearner(self, task, rng)


def _rule(task: Task) -> RoamingGoalRule:
    if not isinstance(task.rule, RoamingGoalRule):
        raise InputError(
            "SteeringDriver needs directive=StepGoal(space=StepSpace(online=True)) at its level."
        )
    return task.rule


def _model(config: SteeringDriver, task: Task) -> Network:
    """Its outputs are vectors of the space: one for each of the `controls`, and then the drift."""
    vectors = task.actions.continuous + sum(task.actions.choices) + 1
    return config.network("moves", task, vectors * _rule(task).encoder.config.dimensions)


def controls(action: np.ndarray, shape: ActionShape) -> np.ndarray:
    """The continuous entries of each action, and then each choice one-hot, less its mean."""
    parts = [action[:, : shape.continuous]]
    for column, count in enumerate(shape.choices, shape.continuous):
        parts.append(np.eye(count)[action[:, column].astype(int)] - 1 / count)
    return np.hstack(parts, dtype=np.float32)


def steer(moves: np.ndarray, direction: np.ndarray, braking: float, continuous: int) -> np.ndarray:
    """The continuous entries that turn the drift to `direction`, and then each choice's score.

    `moves` has the model's vectors for each row.
    """
    wanted = direction - braking * moves[:, -1]
    scores = (moves[:, :-1] * wanted[:, None]).sum(2)
    if continuous:
        best = np.abs(scores[:, :continuous]).max(1, keepdims=True) + np.float32(1e-9)
        scores[:, :continuous] = (STRENGTH * scores[:, :continuous] / best).clip(-1, 1)
    return scores


class SteeringActor(NetworkActor):
    """Runs the model of the moves, and steers by it."""

    def __init__(self, config: SteeringDriver, task: Task) -> None:
        super().__init__(_model(config, task))
        self._config = config
        self._actions = task.actions
        self._dimensions = _rule(task).encoder.config.dimensions

    def load(self, weights: Weights, steps: int) -> None:
        """See `Actor.load`."""
        super().load(weights, steps)
        self._mean = weights["inputs/mean"]
        self._gain = weights["inputs/gain"]

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """See `Actor.act`."""
        vector, *images = inputs
        direction = vector[:, -1 - self._dimensions : -1]
        outputs = self.forward(((vector - self._mean) * self._gain, *images))
        moves = outputs.reshape(len(vector), -1, self._dimensions)
        continuous = self._actions.continuous
        scores = steer(moves, direction, self._config.braking, continuous)
        if rng is not None:
            scores += self._config.noise * draw_action_noise(self._actions, len(vector), rng)
            scores[:, :continuous] = scores[:, :continuous].clip(-1, 1)
        return Decision(greedy_actions(scores, self._actions, mask))


class Moves(NamedTuple):
    """Short stretches of episodes, with a row for each."""

    inputs: Inputs  # at its start
    controls: np.ndarray  # their mean over it
    velocity: np.ndarray  # in the space, in steps for each step


class SteeringLearner(KerasLearner[SteeringDriver]):
    """Fits the model of the moves again after each refit of the space, to the same steps."""

    def __init__(self, config: SteeringDriver, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self._encoder: StepEncoder = _rule(task).encoder
        (width,) = task.inputs[0]
        self._model = self.add_network(_model(config, task), publish=True)
        self._optimizer = self.add_optimizer(self._model)
        self._mean = self.add_variable("inputs/mean", np.zeros(width), publish=True)
        self._gain = self.add_variable("inputs/gain", np.zeros(width), publish=True)
        self._refits = 0  # those of the space that it has followed

    def use_data(self, data: Dataset) -> None:
        """See `DataLearner.use_data`."""
        self._data = data

    def learn_from_data(self, data_round: DataRound) -> dict[str, float]:
        """Learns once the space has stopped moving. See `DataLearner.learn_from_data`."""
        config = self.config
        first = self._encoder.config.last_update(data_round.budget)
        if data_round.done < first or not data_round.periods(config.updates):
            return {}
        if not self.weights["inputs/gain"].any():
            self._fit_scaling()
        share_left = (data_round.budget - data_round.done) / (data_round.budget - first)
        settings = {"learning_rate": share_left * value_at(config.learning_rate, 0)}
        calls = []
        for _ in range(data_round.periods(config.updates)):
            moves = self._draw_moves(config.updates * config.batch_size)
            calls.append(self.run_steps(moves, config.updates, settings))
        return mean_measures(calls)

    def step(self, batch: Moves, settings: Settings) -> dict[str, Tensor]:
        """Lowers the squared error of the velocity, which is the drift plus each control's move."""
        vector, *images = batch.inputs
        inputs = ((vector - self._mean.value) * self._gain.value, *images)
        factors = tf.pad(batch.controls, [[0, 0], [0, 1]], constant_values=1)
        is_walked = tf.cast(tf.norm(batch.velocity, axis=1) < LONGEST_MOVE, tf.float32)
        with tf.GradientTape() as tape:
            moves = tf.reshape(self._model(inputs), [*factors.shape, -1])
            velocity = tf.reduce_sum(factors[:, :, None] * moves, 1)
            errors = tf.reduce_sum(tf.square(velocity - batch.velocity), 1)
            loss = tf.reduce_mean(is_walked * errors)
        self._optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"move_loss": loss}

    def observe(self, block: Transitions) -> None:
        """Does nothing, since the space keeps the steps."""

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Learns if the space has been refitted."""
        experience = self._encoder.experience
        if experience is None or experience.refits == self._refits:
            return {}
        self._refits = experience.refits
        self._data = experience.data
        self._fit_scaling()
        return fit(self, self._encoder.config.refit_updates, self.config.updates)

    def state(self) -> State:
        """See `KerasLearner.state`."""
        return {**super().state(), "refits": self._refits}

    def restore(self, state: State) -> None:
        """See `KerasLearner.restore`."""
        super().restore(state)
        self._refits = state["refits"]

    def _draw_moves(self, count: int) -> Moves:
        data = self._data
        encoder = self._encoder
        span = max(round(self.config.span * encoder.horizon), 1)
        rows = data.sample(count, self.rng)
        ends = data.later(rows, span)
        steps = (ends - rows)[:, None].astype(np.float32)

        stretches = rows[:, None] + np.arange(span)
        actions = data.actions(np.minimum(stretches, ends[:, None] - 1).ravel())
        each = controls(self.task.to_agent(actions), self.task.actions).reshape(count, span, -1)
        total = (each * (stretches < ends[:, None])[..., None]).sum(1)

        observation = data.observations(rows)
        here = encoder.points(encoder.goals.achieved(observation))
        move = encoder.points(encoder.logged(data, ends)) - here
        inputs = self.task.encode(observation, self.task.rule.achieved(observation))
        return Moves(inputs, total / steps, move / steps)

    def _fit_scaling(self) -> None:
        """Standardises the observation, and hides the subgoal, on which no move depends."""
        vector = self._draw_moves(SCALING_ROWS).inputs[0].astype(float)
        # The steps teach nothing about an entry that never changes, so it is left out.
        gain = INPUT_DEVIATION / np.where(np.ptp(vector, axis=0) > 0, vector.std(0), np.inf)
        first_shown = len(gain) - self.task.rule.shown_width
        gain[first_shown:] = 0
        gain[first_shown : first_shown + self._encoder.feature_count] = 1
        self._mean.assign(vector.mean(0).astype(np.float32))
        self._gain.assign(gain.astype(np.float32))
