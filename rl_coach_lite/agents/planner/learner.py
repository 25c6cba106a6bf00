import numpy as np

from rl_coach_lite.agents.planner.graph import LandmarkGraph
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Saver, State, Task
from rl_coach_lite.core.transitions import End, Transitions


class PlannerLearner:
    """The graph changes as transitions come in, so there are no gradient steps."""

    updates = 0

    def __init__(self, task: Task, max_landmarks: int) -> None:
        self._task, self._size = task, task.actions.continuous
        self._graph = LandmarkGraph(self._size, max_landmarks)
        self.networks: Saver = self._graph

    @property
    def weights(self) -> Weights:
        return self._graph.weights

    def observe_below(self, block: Transitions) -> None:
        self._graph.visit(self._points(block.observation), self._points(block.next_observation))

    def observe(self, block: Transitions) -> None:
        missed = block.below & End.ATTEMPT == End.LIMIT
        judged = (missed | (block.below & End.REACHED != 0)) & np.isfinite(block.extras[:, 0])
        if judged.any():
            edges = block.extras[judged]
            self._graph.tried(edges[:, : self._size], edges[:, self._size :], missed[judged])

    def update(self, steps: int, periods: int) -> dict[str, float]:
        return {}

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass

    def _points(self, observation: np.ndarray) -> np.ndarray:
        no_goal = np.zeros((len(observation), self._size), np.float32)
        return self._task.encode(observation, no_goal)[0][:, : self._size]
