"""The bottom of a level stack whose observations come from the caller."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import Handback
from rl_coach_lite.environments.spec import Spec

_ROW = np.zeros(1, int)
_NO_REWARD = np.zeros(1)
_ONE = np.ones(1, np.int32)


class FedEnvironment:
    """One environment: `send` leaves its action in `action`, and `feed` says what came of it."""

    size = 1

    def __init__(self, spec: Spec) -> None:
        self.world = self
        self.action: Any = None
        self._spec = spec
        self.observation = self.next_observation = self._blank()
        self._end = 0

    def feed(self, observation: Any, info: Mapping[str, Any], end: int = 0) -> None:
        layout, rows = self._spec.observations, self._blank()
        layout.encode(observation, info, rows[0])
        if not layout.is_finite(rows[0]):
            raise InputError(f"The policy was given {layout.first_not_finite(rows[0])}.")
        self.observation = self.next_observation = rows
        self._end = end

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        self.action = self._spec.actions.decode(actions[0])

    def receive(self, closing: np.ndarray | None) -> Handback:
        ends = np.array([self._end], np.uint8)
        return Handback(_ROW, _NO_REWARD, _ONE, _ONE, ends, not self._end)

    def _blank(self) -> np.ndarray:
        layout = self._spec.observations
        return np.empty((1, layout.width), layout.dtype)
