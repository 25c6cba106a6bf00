"""The upper level of a planner from logs: its settings, and the learner that makes its graph."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from rl_coach_lite.agents.logs_planner.actor import LogsPlannerActor
from rl_coach_lite.agents.logs_planner.driver import StepGoalRule, step_goal_rule
from rl_coach_lite.agents.logs_planner.explorer import Explorer
from rl_coach_lite.agents.logs_planner.graph import HopGraph
from rl_coach_lite.agents.logs_planner.space import StepEncoder
from rl_coach_lite.extending import (
    Actor,
    Agent,
    Coordinates,
    DataRound,
    Dataset,
    End,
    GoalSpace,
    Learner,
    Saver,
    State,
    Task,
    Transitions,
    Weights,
)

CANDIDATES = 50_000  # rows from which the landmarks are picked
CHUNK_ROWS = 20_000  # of the logs, that are read at a time
NEEDS = (
    "LogsPlanner needs directive=ObservationGoal() at its level, and directive=StepGoal() at the "
    "level below."
)


class LogsPlanner(Agent):
    """Hands down waypoints along a graph of the hops that the logs show.

    Its landmarks are logged observations, spread evenly over the space of the `StepGoal` below.
    Steps in an environment add landmarks and hops. If it knows no way to a goal, it issues an
    `UnreachableGoalWarning`, and goes as near as it can.

    Over a space that is `online`, it explores, and makes its graph anew after each refit.
    """

    spacing: PositiveFloat = 0.8
    """The least distance between landmarks, in horizons of the space."""
    max_landmarks: Annotated[int, Field(ge=2, le=10_000)] = 2000
    """If the logs need more than this many, the spacing is widened."""

    def coordinates(self, goals: GoalSpace | None) -> Coordinates:
        """Returns coordinates in which it sees and names observations as they are.

        Args:
            goals: The goal space of the level below.
        """
        return PlainCoordinates(step_goal_rule(goals, NEEDS))

    def actor(self, task: Task) -> Actor:
        """Returns an actor that follows routes.

        Args:
            task: The level as its agent sees it.
        """
        encoder = step_goal_rule(task.rule_below, NEEDS).encoder
        if encoder.config.online:
            return Explorer(encoder)
        return LogsPlannerActor(encoder)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        """Returns a learner that makes the graph.

        Args:
            task: The level as its agent sees it.
            rng: Draws the landmarks.
        """
        return GraphLearner(self, step_goal_rule(task.rule_below, NEEDS).encoder, rng)


class PlainCoordinates:
    """Goals without any scaling. See `Coordinates`."""

    def __init__(self, below: StepGoalRule) -> None:
        self._goals = below.encoder.goals
        self.unit = np.ones(below.width, np.float32)
        self.weights: Weights = {}

    def encode(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """What the agent has achieved, followed by its goal."""
        return np.hstack([self._goals.achieved(observation), directive])

    def to_action(self, observation: np.ndarray, point: np.ndarray) -> np.ndarray:
        """The waypoints themselves."""
        return point

    def check(self, weights: Weights, level: str) -> None:
        """Accepts any weights, since these coordinates never differ."""


class GraphLearner:
    """Makes the graph when the space has settled. It takes no gradient steps. See `Learner`."""

    updates = 0

    def __init__(self, config: LogsPlanner, encoder: StepEncoder, rng: np.random.Generator) -> None:
        self._config = config
        self._encoder = encoder
        self._rng = rng
        self._graph = HopGraph(encoder)
        self.networks: Saver = self._graph
        self._out_of_reach: list[float] = []  # for each decision since the last update

    @property
    def weights(self) -> Weights:
        """The graph, as actors get it."""
        return self._graph.weights

    def use_data(self, data: Dataset) -> None:
        """See `DataLearner.use_data`."""
        self._data = data

    def learn_from_data(self, data_round: DataRound) -> dict[str, float]:
        """See `DataLearner.learn_from_data`."""
        if data_round.done < self._encoder.config.last_update(data_round.budget):
            return {}
        if not self._graph.fits_space:
            self._make_graph()
        return self._sizes()

    def observe_below(self, block: Transitions) -> None:
        """Adds landmarks, hops and jumps where the driver has gone, unless a refit will."""
        if self._encoder.experience or not self._graph.fits_space:
            return
        achieved = self._encoder.goals.achieved
        ends = np.flatnonzero(block.breaks(End.EPISODE)) + 1
        goals = achieved(np.insert(block.observation, ends, block.next_observation[ends - 1], 0))
        is_last = np.insert(np.zeros(block.size, bool), ends, True)
        self._graph.extend_landmarks(goals, self._config.max_landmarks)
        self._graph.add_walks(goals, is_last)
        if self._encoder.config.online:  # but frozen
            self._graph.add_roams(achieved(block.observation[block.directive[:, -1] > 0]))

    def observe(self, block: Transitions) -> None:
        """Notes which goals were out of reach."""
        self._out_of_reach += block.extras[:, 0].tolist()

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Makes the graph anew if the space has been refitted, and measures it."""
        experience = self._encoder.experience
        if experience and experience.refits and not self._graph.fits_space:
            self._data = experience.data
            self._make_graph()
            self._graph.add_roams(self._encoder.goals.achieved(experience.roamed()))
        measures = self._sizes()
        if self._out_of_reach:
            measures["out_of_reach"] = float(np.mean(self._out_of_reach))
        self._out_of_reach = []
        return measures

    def state(self) -> State:
        """All but the graph, which `networks` saves."""
        return {"rng": self._rng.bit_generator.state, "out_of_reach": list(self._out_of_reach)}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        self._rng.bit_generator.state = state["rng"]
        self._out_of_reach = list(state["out_of_reach"])

    def _make_graph(self) -> None:
        data = self._data
        encoder = self._encoder
        candidates = encoder.logged(data, self._rng.integers(data.size, size=CANDIDATES))
        spacing = self._config.spacing * encoder.horizon
        self._graph.pick_landmarks(candidates, spacing, self._config.max_landmarks)
        for start in range(0, data.size - 1, CHUNK_ROWS):
            rows = np.arange(start, min(start + CHUNK_ROWS + 1, data.size))
            self._graph.add_walks(encoder.logged(data, rows), data.last_row(rows) == rows)

    def _sizes(self) -> dict[str, float]:
        return {name: len(self.weights[f"graph/{name}"]) for name in ("landmarks", "hops", "jumps")}
