"""The bottom of every level stack: real environments that step together."""

import logging
from collections.abc import Callable
from contextlib import closing as closed_after
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from rl_coach_lite.core.jobs import Episode
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import End, Handback
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.external import ExternalSimulator
from rl_coach_lite.environments.simulator import Simulator, Step
from rl_coach_lite.environments.spec import Spec

log = logging.getLogger(__name__)
FPS = 30  # where an environment does not give its own


def open_simulator(config: Env, instance: int, spec: Spec | None) -> Simulator | ExternalSimulator:
    kind = ExternalSimulator if config.own_process or config.restarts else Simulator
    return kind(config, instance, spec)


def describe(config: Env, instance: int = 0) -> Spec:
    with closed_after(open_simulator(config, instance, None)) as simulator:
        return simulator.spec


@dataclass(slots=True)
class _Tally:
    total_reward: float
    length: int
    success: bool | None
    info: list[Any]


class Batch:
    """Resets a row as soon as its episode ends, so no step is spent on a reset.

    Each step gets new observation arrays, which lets levels record them without a copy.
    """

    def __init__(self, config: Env, spec: Spec, instances: range, training: bool) -> None:
        self.world, self.fps = self, spec.fps or FPS
        self.size = len(instances)
        self.simulators = [open_simulator(config, instance, spec) for instance in instances]
        self.episodes: list[Episode] = []
        self.steps = 0
        self._config = config
        self._training = training
        self._shape, self._dtype = (self.size, spec.observations.width), spec.observations.dtype
        self.observation = self.next_observation = np.zeros(self._shape, self._dtype)
        self._rows = np.arange(self.size)
        self._ones = np.ones(self.size, np.int32)
        self._tallies = [self._new_tally() for _ in instances]
        self.last: list[Step] = []
        self._warned, self._unchecked = False, 0 in instances

    def begin(self, next_seed: Callable[[], int]) -> None:
        """Starts a job, whose new episodes take their seeds from `next_seed`."""
        self._next_seed = next_seed
        self.episodes, self.steps = [], 0

    def reset(self) -> None:
        self.observation = np.empty(self._shape, self._dtype)
        for row in range(self.size):
            self._reset_row(row)

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        self.actions = actions
        self.next_observation = after = np.empty(self._shape, self._dtype)
        self.last = [
            simulator.step(actions[row], after[row])
            for row, simulator in enumerate(self.simulators)
        ]
        self.steps += self.size

    def receive(self, closing: np.ndarray | None) -> Handback:
        self.observation = self.next_observation
        ends = np.zeros(self.size, np.uint8)
        for row, (reward, end, success, info) in enumerate(self.last):
            tally = self._tallies[row]
            tally.total_reward += reward
            tally.length += 1
            if success is None and closing is not None and closing[row] & End.SUCCEEDED:
                success = True  # the task does not say, but the top level reached its goal
            if success is not None:
                tally.success = tally.success or success
            if info:
                pairs = zip(info, tally.info, strict=True)
                tally.info = [old if new is None else new for new, old in pairs]
            if end or self._cut_short(tally):
                ends[row] = (end or End.TRUNCATED) | (End.SUCCEEDED if tally.success else 0)
                if self._unchecked:
                    self._check_keys(tally)
                self.episodes.append(Episode(self.steps, *astuple(tally)))
                if self.observation is self.next_observation:
                    self.observation = self.observation.copy()
                self._reset_row(row)
        rewards = np.array([step[0] for step in self.last])
        return Handback(self._rows, rewards, self._ones, self._ones, ends)

    def state(self) -> State:
        return {
            "snapshots": [simulator.snapshot() for simulator in self.simulators],
            "observation": self.observation,
            "tallies": [astuple(tally) for tally in self._tallies],
        }

    def restore(self, state: State) -> None:
        for simulator, blob in zip(self.simulators, state["snapshots"], strict=True):
            simulator.restore(blob)
        self.observation = state["observation"]
        self._tallies = [_Tally(*tally) for tally in state["tallies"]]

    def close(self) -> None:
        for simulator in self.simulators:
            simulator.close()

    def _cut_short(self, tally: _Tally) -> bool:
        config = self._config
        if self._training:
            long = config.training_limit is not None and tally.length >= config.training_limit
            return long or (config.reset_on_success and bool(tally.success))
        endless = tally.length >= max(config.evaluation_limit, config.max_episode_steps or 0)
        if endless and not self._warned:
            self._warned = True
            log.warning(
                "An evaluation episode was cut off after %d steps. Set --max-episode-steps, or "
                "raise env.evaluation_limit.",
                tally.length,
            )
        return endless

    def _check_keys(self, tally: _Tally) -> None:
        self._unchecked, config = False, self._config
        values = [
            *zip(config.log_info, tally.info, strict=True),
            (config.success_key, tally.success),
        ]
        for key in [key for key, value in values if key and value is None]:
            log.warning("The first episode of %s had no %r in its info.", config.name, key)

    def _new_tally(self) -> _Tally:
        return _Tally(0.0, 0, None, [None] * len(self._config.log_info))

    def _reset_row(self, row: int) -> None:
        self.simulators[row].reset(self._next_seed(), self.observation[row])
        self._tallies[row] = self._new_tally()
