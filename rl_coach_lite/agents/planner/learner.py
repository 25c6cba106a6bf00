"""The planner's learner, which builds the graph."""

import numpy as np

from rl_coach_lite.agents.planner.graph import LandmarkGraph
from rl_coach_lite.extending import End, Saver, State, Task, Transitions, Weights


class PlannerLearner:
    """Changes the graph as transitions come in. It takes no gradient steps. See `Learner`."""

    updates = 0

    def __init__(self, task: Task, max_landmarks: int) -> None:
        self._task = task
        self._dimensions = task.actions.continuous
        self._graph = LandmarkGraph(self._dimensions, max_landmarks)
        self.networks: Saver = self._graph

    @property
    def weights(self) -> Weights:
        """The graph, as actors get it."""
        return self._graph.weights

    def observe_below(self, block: Transitions) -> None:
        """Adds landmarks and edges where the level below has gone."""
        before = self._points(block.observation)
        after = self._points(block.next_observation)
        self._graph.add_steps(before, after)

    def observe(self, block: Transitions) -> None:
        """Counts, for each edge that a waypoint lay across, whether the level below got there."""
        reached = block.below & End.REACHED != 0
        missed = block.below & End.ATTEMPT == End.LIMIT
        has_edge = np.isfinite(block.extras[:, 0])
        is_trial = (reached | missed) & has_edge
        if is_trial.any():
            before, after = np.split(block.extras[is_trial], 2, axis=1)
            self._graph.add_trials(before, after, missed[is_trial])

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Does nothing, since the graph is always up to date."""
        return {}

    def state(self) -> State:
        """Nothing: `networks` saves the graph."""
        return {}

    def restore(self, state: State) -> None:
        """Does nothing: `networks` restores the graph."""

    def _points(self, observation: np.ndarray) -> np.ndarray:
        """Where the agent is in each observation."""
        no_goal = np.zeros((len(observation), self._dimensions), np.float32)
        return self._task.encode(observation, no_goal)[0][:, : self._dimensions]
