"""The bottom of every level stack: real environments that step together."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing as closed_after
from dataclasses import dataclass
from typing import Any, NamedTuple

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
_AT_REST: Step = 0.0, 0, None, []


def open_simulator(config: Env, instance: int, spec: Spec | None) -> Simulator | ExternalSimulator:
    kind = ExternalSimulator if config.own_process or config.restarts else Simulator
    return kind(config, instance, spec)


def describe(config: Env, instance: int = 0) -> Spec:
    with closed_after(open_simulator(config, instance, None)) as simulator:
        return simulator.spec


class EpisodeStart(NamedTuple):
    """Where a run begins: at a reset or at one of `Batch.fork`, with the noise of `seed`."""

    seed: int
    fork: State | None = None


@dataclass(slots=True)
class _Tally:
    total_reward: float
    length: int
    success: bool | None
    info: list[Any]

    def values(self) -> tuple[float, int, bool | None, list[Any]]:
        return self.total_reward, self.length, self.success, self.info


class Batch:
    """Resets a row as soon as its episode ends, so no step is spent on a reset. After `play`,
    it rests instead: it is no longer `live`, and its observation stays.

    Each step gets new observation arrays, which lets levels record them without a copy.
    """

    def __init__(self, config: Env, spec: Spec, instances: range, training: bool) -> None:
        self.world, self.fps = self, spec.fps or FPS
        self.size = len(instances)
        self.simulators = [open_simulator(config, instance, spec) for instance in instances]
        self._external = [s for s in self.simulators if isinstance(s, ExternalSimulator)]
        self.episodes: list[Episode] = []
        self.steps, self.seconds = 0, 0.0  # of this job; the seconds are those in environments
        self.live = list(range(self.size))
        self._config = config
        self._training = training
        self._may_cut = not training or config.training_limit or config.reset_on_success
        self._next_seed: Callable[[], int] | None = None
        self._length: int | None = None
        self._forked = False
        self._shape, self._dtype = (self.size, spec.observations.width), spec.observations.dtype
        self.observation = self.next_observation = np.zeros(self._shape, self._dtype)
        self._rows = np.arange(self.size)
        self._ones = np.ones(self.size, np.int32)
        self._no_ends = np.zeros(self.size, np.uint8)
        self._tallies = [self._new_tally() for _ in instances]
        self.last: list[Step] = []
        self._warned, self._unchecked = False, 0 in instances

    def begin(self, next_seed: Callable[[], int]) -> None:
        """Starts a job, whose new episodes take their seeds from `next_seed`."""
        self._next_seed, self._length, self.seconds = next_seed, None, 0.0
        self.episodes, self.steps, self.live = [], 0, list(range(self.size))

    def reset(self) -> None:
        self.observation = np.empty(self._shape, self._dtype)
        for row in range(self.size):
            self._next_episode(row)

    def play(self, starts: Sequence[EpisodeStart], length: int | None) -> None:
        """The first rows each go from a start to the end of that episode, cut at `length`."""
        self._next_seed, self._length = None, length
        self._forked = any(start.fork for start in starts)
        self.episodes, self.steps, self.live = [], 0, list(range(len(starts)))
        self.observation = np.empty(self._shape, self._dtype)
        for row, (seed, fork) in enumerate(starts):
            if fork is None:
                self._reset_row(row, seed)
            else:
                self.simulators[row].restore(fork["snapshot"], seed)
                self.observation[row] = fork["observation"]
                self._tallies[row] = _Tally(*fork["tally"])
        self.observation[len(starts) :] = self.observation[0]

    def fork(self, row: int) -> State:
        simulator = self.simulators[row]
        return {
            "snapshot": simulator.snapshot(),
            "observation": self.observation[row].copy(),
            "tally": self._tallies[row].values(),
            "alone": simulator.draws_globally,
        }

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        self.actions, live, began = actions, self.live, time.perf_counter()
        for row in live if self._external else ():
            self._external[row].submit(actions[row])
        whole = len(live) == self.size
        after = np.empty(self._shape, self._dtype) if whole else self.observation.copy()
        self.next_observation, simulators = after, self.simulators
        self.last = last = [_AT_REST] * self.size
        for row in live:
            last[row] = simulators[row].step(actions[row], after[row])
        self.steps += len(live)
        self.seconds += time.perf_counter() - began

    def receive(self, closing: np.ndarray | None) -> Handback:
        self.observation = self.next_observation
        ends, may_cut = self._no_ends, self._may_cut or not self._next_seed
        for row in self.live:
            reward, end, success, info = self.last[row]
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
            if end or (may_cut and self._cut_short(tally)):
                if ends is self._no_ends:
                    ends, self.observation = ends.copy(), self.observation.copy()
                ends[row] = (end or End.TRUNCATED) | (End.SUCCEEDED if tally.success else 0)
                if self._unchecked:
                    self._check_keys(tally)
                self.episodes.append(Episode(self.steps, *tally.values()))
                self._next_episode(row)
        rewards = np.array([step[0] for step in self.last])
        return Handback(self._rows, rewards, self._ones, self._ones, ends, ends is self._no_ends)

    def state(self) -> State:
        return {
            "snapshots": [simulator.snapshot() for simulator in self.simulators],
            "observation": self.observation,
            "tallies": [tally.values() for tally in self._tallies],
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
        if self._length and tally.length >= self._length:
            return True
        if self._training:
            long = config.training_limit is not None and tally.length >= config.training_limit
            cut = long or (config.reset_on_success and bool(tally.success))
            if cut or self._next_seed or self._length or self._forked:
                return cut
        endless = tally.length >= max(config.evaluation_limit, config.max_episode_steps or 0)
        if endless and not self._warned:
            self._warned = True
            log.warning(
                "An endless episode was cut off after %d steps. Set --max-episode-steps, or "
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

    def _next_episode(self, row: int) -> None:
        if self._next_seed:
            self._reset_row(row, self._next_seed())
        else:
            self.live = [other for other in self.live if other != row]

    def _reset_row(self, row: int, seed: int) -> None:
        began = time.perf_counter()
        self.simulators[row].reset(seed, self.observation[row])
        self.seconds += time.perf_counter() - began
        self._tallies[row] = self._new_tally()
