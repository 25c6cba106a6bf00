"""A goal space that is learned from logs, in which distance means steps."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.agents.logs_planner.experience import Experience, fit
from rl_coach_lite.agents.logs_planner.features import measure_gait_scales, measure_scales
from rl_coach_lite.extending import (
    DataRound,
    Dataset,
    FixedOnResume,
    Helper,
    HelperLearner,
    HelperNetwork,
    Learner,
    ObservationGoalRule,
    Schedule,
    Settings,
    Share,
    Spec,
    State,
    Tensor,
    Transitions,
    mean_measures,
    tf,
    value_at,
)

MAX_FEATURES = 32
ALIGNING_ROWS = 5000
USUAL_CAPACITY = 1_000_000  # rows of experience

# In horizons.
FAR = 15.0  # any two rows are pushed this far apart, if no short stretch of the logs joins them
CLOSE = 4.0  # rows within this are pushed harder, by `repulsion`
OUTPUT_UNIT = 5.0  # of the encoder's outputs

SHAPES_SPACE = FixedOnResume("it shapes the stored space")


class StepSpace(HelperNetwork):
    """An encoder that places observations so that the distance between near ones is in steps.

    Two rows that are k steps apart in an episode must lie within k of each other. All others are
    pushed apart, so the two sides of a wall end up far from each other.
    """

    hidden: Annotated[tuple[PositiveInt, ...], SHAPES_SPACE] = (128, 128)
    """Units in each hidden layer."""
    learning_rate: PositiveFloat | Schedule = 2e-3
    """Adam's first step size. It falls to 0 while the space learns."""
    batch_size: PositiveInt = 128
    """Pairs of rows in each gradient step."""
    updates: PositiveInt = 50
    """Gradient steps in each compiled call."""
    dimensions: Annotated[PositiveInt, SHAPES_SPACE] = 8
    """Of the space."""
    horizon: Annotated[PositiveInt | None, SHAPES_SPACE] = None
    """The longest stretch, in steps, that distances are learned from. Landmarks and subgoals are
    about as far apart. By default 10, or another number if the agent is very slow or very fast."""
    features: Annotated[Annotated[int, Field(ge=1, le=MAX_FEATURES)] | None, SHAPES_SPACE] = None
    """How many of the observation's slowest linear features the encoder sees. By default those
    before the first that is noise, or that changes much faster than the one before."""
    gait: Annotated[bool, SHAPES_SPACE] = False
    """For a body that moves by a gait, as on legs. The horizon is longer, and the driver learns
    one way of walking for all places: it is not shown where it is."""
    share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """The share of the run's updates in which it learns. The graph and the driver come after."""
    forgives_jumps: bool = True
    """Penalises a distance above the steps by its logarithm, so that a jump that was taken for a
    walk does not fold the space. Off, it takes the square, so that a narrow door does not tear,
    and the graph takes no step for a jump."""
    shortest_stretch: Share = 0.0
    """In horizons, the least that distances are learned from. Over a single step, the noise of a
    sensor can outweigh the move, and the space would shrink to hide it."""
    repulsion: NonNegativeFloat = 0.0
    """The weight of a further push between rows that lie close. It keeps far places from landing
    on each other, as they do in a space that has had few updates."""
    online: Annotated[bool, FixedOnResume("it shapes the stored subgoals")] = False
    """Needs no logs: the planner explores, and the space, the graph and the driver are refitted to
    the steps so far."""
    refit_every: PositiveInt = 5000
    """The steps between two refits, if it is `online`."""
    refit_updates: PositiveInt = 1000
    """The updates of each refit, of which the space has its `share` and the driver the rest."""

    def model_post_init(self, context: object) -> None:
        """Refuses the settings of other helpers that would do nothing here."""
        super().model_post_init(context)
        if self.observes is not None or self.filters:
            raise ValueError("StepSpace sees the goal's entries, and takes no observes or filters")
        if self.online and self.gait:
            raise ValueError("a gait is learned from logs, so online must be off with it")

    def last_update(self, budget: int) -> int:
        """Returns the number of the run's updates after which the space stays as it is.

        Args:
            budget: The run's updates from data.
        """
        return math.ceil(self.share * budget)

    def bind(self, spec: Spec) -> "StepEncoder":
        """Returns the NumPy side.

        Args:
            spec: The environment's spaces.
        """
        return StepEncoder(self, spec)

    def learner(self, helper: Helper, rng: np.random.Generator) -> Learner:
        """Returns the TensorFlow side.

        Args:
            helper: What `bind` returned.
            rng: The source of all the learner's random numbers.
        """
        assert isinstance(helper, StepEncoder)
        if self.online:
            return OnlineSpaceLearner(helper, rng)
        return StepSpaceLearner(helper, rng)


class StepEncoder(Helper):
    """Maps goals, which are observations, to their slow features and on to points of the space.

    Attributes:
        experience: In the trainer of a space that learns online, the steps that it is fitted to.
            The learners of the graph and of the driver read them there. Acting never does.
    """

    config: StepSpace
    experience: Experience | None = None

    def __init__(self, config: StepSpace, spec: Spec) -> None:
        super().__init__(config, spec)
        self.goals = ObservationGoalRule(spec)
        self.feature_count = min(self.goals.width, MAX_FEATURES)  # those not in use are 0
        self.inputs = ((self.feature_count,),)
        self.network = self.add_network("encoder", config.dimensions)

    @property
    def horizon(self) -> float:
        """The steps over which distances are learned."""
        return float(self.weights["horizon"]) if self.weights else 1.0

    def logged(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """The goals that some rows of the logs achieve."""
        return self.goals.achieved(data.observations(rows))

    def features(self, goals: np.ndarray) -> np.ndarray:
        """The slow features of each goal."""
        if not self.weights:
            return np.zeros((len(goals), self.feature_count), np.float32)
        return (goals - self.weights["mean"]) @ self.weights["projection"]

    def points(self, goals: np.ndarray) -> np.ndarray:
        """Where each goal lies in the space, in steps."""
        return OUTPUT_UNIT * self.horizon * self.predict(self.network, (self.features(goals),))


class Pairs(NamedTuple):
    """The goals of rows, and of rows some `steps` later in the same episodes."""

    before: np.ndarray
    after: np.ndarray
    steps: np.ndarray


class StepSpaceLearner(HelperLearner):
    """Measures the scales of the logs once, and then fits the encoder."""

    helper: StepEncoder
    config: StepSpace

    def __init__(self, helper: StepEncoder, rng: np.random.Generator) -> None:
        super().__init__(helper, rng)
        self._encoder = self.add_network(helper.network, publish=True)
        self._optimizer = self.add_optimizer(self._encoder)
        width = helper.goals.width
        projection = np.zeros((width, helper.feature_count))
        self._mean = self.add_variable("mean", np.zeros(width), publish=True)
        self._projection = self.add_variable("projection", projection, publish=True)
        self._horizon = self.add_variable("horizon", 1, publish=True)
        self._top_speed = self.add_variable("top_speed", 0, publish=True)

    def use_data(self, data: Dataset) -> None:
        """See `DataLearner.use_data`."""
        self._data = data

    def learn_from_data(self, data_round: DataRound) -> dict[str, float]:
        """See `DataLearner.learn_from_data`."""
        config = self.config
        share_left = 1 - data_round.done / config.last_update(data_round.budget)
        if share_left <= 0 or not data_round.periods(config.updates):
            return {}
        if not self._projection.numpy().any():
            self._measure_scales()
        settings = {"learning_rate": share_left * value_at(config.learning_rate, 0)}
        calls = []
        for _ in range(data_round.periods(config.updates)):
            pairs = self._draw_pairs(config.updates * config.batch_size)
            calls.append(self.run_steps(pairs, config.updates, settings))
        return {
            **mean_measures(calls),
            "horizon": float(self.weights["horizon"]),
            "features": float(self.weights["projection"].any(0).sum()),
        }

    def step(self, batch: Pairs, settings: Settings) -> dict[str, Tensor]:
        """Pulls each pair within its steps, and pushes all rows of different pairs apart."""
        horizon = self._horizon.value
        goals = tf.concat([batch.before, batch.after], 0)
        features = tf.matmul(goals - self._mean.value, self._projection.value)
        features_before, features_after = tf.split(features, 2)
        speed = tf.norm(features_after - features_before, axis=1) / batch.steps
        is_walked = tf.cast(speed <= self._top_speed.value, tf.float32)

        with tf.GradientTape() as tape:
            before, after = tf.split(OUTPUT_UNIT * horizon * self._encoder((features,)), 2)
            distance = tf.sqrt(tf.reduce_sum(tf.square(after - before), 1) + 1e-6)
            excess = tf.nn.relu(distance / batch.steps - 1)
            penalty = tf.square(excess)
            if self.config.forgives_jumps:
                penalty = tf.math.log1p(penalty)
            near_loss = tf.reduce_mean(is_walked * penalty)

            centred = (before - tf.reduce_mean(before, 0)) / (FAR * horizon)
            squares = tf.reduce_sum(tf.square(centred), 1)
            products = tf.matmul(centred, centred, transpose_b=True)
            apart = tf.sqrt(tf.nn.relu(squares[:, None] + squares - 2 * products) + 1e-4)
            far_loss = tf.reduce_mean(tf.square(tf.nn.relu(1 - apart)))
            if self.config.repulsion:
                crowding = tf.square(tf.nn.relu(1 - apart * FAR / CLOSE))
                far_loss += self.config.repulsion * tf.reduce_mean(crowding)
            loss = near_loss + far_loss
        self._optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"near_loss": near_loss, "far_loss": far_loss}

    def observe(self, block: Transitions) -> None:
        """Ignores steps in an environment: the driver relies on the space as it is."""

    def _draw_pairs(self, count: int) -> Pairs:
        rows = self._data.sample(count, self.rng)
        horizon = int(self._horizon.numpy())
        shortest = max(round(self.config.shortest_stretch * horizon), 1)
        later = self._data.later(rows, self.rng.integers(shortest, horizon + 1, count))
        return Pairs(
            before=self.helper.logged(self._data, rows),
            after=self.helper.logged(self._data, later),
            steps=(later - rows).astype(np.float32),
        )

    def _measure_scales(self) -> int:
        """Takes the scales from the data, and returns the number of features in use."""
        measure = measure_gait_scales if self.config.gait else measure_scales
        scales = measure(
            self._data,
            lambda rows: self.helper.logged(self._data, rows),
            self.rng,
            self.config.horizon,
            self.config.features,
        )
        projection = np.zeros(self._projection.shape, np.float32)
        used = scales.projection[:, : projection.shape[1]]
        projection[:, : used.shape[1]] = used
        if self.weights["projection"].any():
            goals = self.helper.logged(self._data, self._data.sample(ALIGNING_ROWS, self.rng))
            projection = aligned(projection, self.weights["projection"], goals)
        self._projection.assign(projection)
        self._mean.assign(scales.mean.astype(np.float32))
        self._horizon.assign(float(scales.horizon))
        self._top_speed.assign(scales.top_speed)
        return used.shape[1]


class OnlineSpaceLearner(StepSpaceLearner):
    """Keeps the driver's steps, and every so often fits the scales and the encoder again."""

    def __init__(self, helper: StepEncoder, rng: np.random.Generator) -> None:
        super().__init__(helper, rng)
        self._experience = Experience(self.config.capacity or USUAL_CAPACITY)
        helper.experience = self._experience
        self._measures: dict[str, float] = {}  # of a refit, until they are logged

    def use_data(self, data: Dataset) -> None:
        """See `DataLearner.use_data`."""
        super().use_data(data)
        self._experience.logs = data

    def observe(self, block: Transitions) -> None:
        """Refits here, before any level's `update`, so that all are published as one."""
        config = self.config
        self._experience.add(block)
        if self._experience.new_steps < config.refit_every:
            return
        self._experience.begin_refit()
        self._data = self._experience.data
        features = self._measure_scales()
        self._experience.balance(self._features, self.rng)
        self._measures = {**fit(self, config.refit_updates, config.updates), "features": features}
        self.helper.load(self.weights)

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Returns the measures of a refit, once."""
        measures = self._measures
        self._measures = {}
        return measures

    def state(self) -> State:
        """See `KerasLearner.state`."""
        experience = self._experience.state()
        return {**super().state(), "experience": experience, "measures": self._measures}

    def restore(self, state: State) -> None:
        """See `KerasLearner.restore`."""
        super().restore(state)
        self._experience.restore(state["experience"])
        self._measures = dict(state["measures"])

    def _features(self, rows: np.ndarray) -> np.ndarray:
        """Those of some rows, by the newest scales, which are not published yet."""
        goals = self.helper.logged(self._data, rows)
        return np.asarray((goals - self._mean.numpy()) @ self._projection.numpy())


def aligned(projection: np.ndarray, before: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """A projection, rotated so that the features of `goals` are most like those `before`.

    Slow features come with any signs and in any order, which would undo what the networks have
    learned. A rotation keeps their distances. This is the orthogonal Procrustes problem.
    """
    centred = goals - goals.mean(0)
    left, _, right = np.linalg.svd((centred @ projection).T @ (centred @ before))
    return projection @ left @ right
