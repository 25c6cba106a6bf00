"""`Batch`: the bottom of every level stack, real environments that step together."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.jobs import EVALUATION, Episode, Weights
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import End, Handback
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.external import ExternalSimulator
from rl_coach_lite.environments.goal_contract import ALL_NEEDS, GoalNeeds
from rl_coach_lite.environments.instances import Instance
from rl_coach_lite.environments.opening import acquire, release
from rl_coach_lite.environments.simulator import GOAL_REACHED, Simulator, Step
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.statistics import statistics_in

log = logging.getLogger(__name__)
FPS = 30  # where an environment does not give its own
_NO_STEP: Step = (0.0, 0, None, [])  # of a row that is not live


def describe(config: Env, instance: int = 0, needs: GoalNeeds = ALL_NEEDS) -> Spec:
    """The spec of an environment, from a trial instance that is reset and stepped once.

    Its `compute_reward` is tried only as far as `needs` says.
    """
    trial = acquire(config, instance, None, is_training=False)
    try:
        spec: Spec = trial.simulator.probe_goals(needs)
    finally:
        release(trial, is_training=False)
    return spec


class EpisodeStart(NamedTuple):
    """Where an episode begins.

    Attributes:
        seed: The seed of its reset, or of the environment's noise after the fork.
        fork: A result of `Batch.fork` to go on from, or None for a reset.
    """

    seed: int
    fork: State | None = None


@dataclass(slots=True)
class _Tally:
    """What one row's episode has come to so far."""

    total_reward: float
    length: int
    success: bool | None
    info: list[Any]
    is_reported: bool = False
    """Whether `info` has given `success`, which then overrules what is inferred from the goals."""

    @staticmethod
    def restored(state: Sequence[Any]) -> "_Tally":
        """The tally that `state` gave. Older checkpoints lack its last field."""
        tally = _Tally(*state)
        if len(state) < len(fields(_Tally)):
            tally.is_reported = tally.success is not None
        return tally

    def note_success(self, success: bool | str) -> None:
        """Takes in one step's success: as `info` reports it, or as inferred from the goals."""
        if isinstance(success, bool):
            self.success = success or (self.is_reported and bool(self.success))
            self.is_reported = True
        elif not self.is_reported:
            self.success = bool(self.success) or success == GOAL_REACHED

    def state(self) -> tuple[Any, ...]:
        """All fields, for a checkpoint."""
        return *self.values(), self.is_reported

    def values(self) -> tuple[float, int, bool | None, list[Any]]:
        """The fields in the order in which `Episode` has them."""
        return self.total_reward, self.length, self.success, self.info


class Batch:
    """Several instances of an environment, one in each row. Implements `Environment`.

    After `begin`, a row is reset as soon as its episode ends, so no step is spent on a reset.
    After `play`, it stops instead: it leaves `live`, and its observation stays.

    Each step gets new observation arrays, which lets levels record them without a copy.
    """

    def __init__(self, config: Env, spec: Spec, instances: Sequence[int], training: bool) -> None:
        self.world = self
        self.size = len(instances)
        self.fps = spec.fps or FPS
        self._config = config
        self._spec = spec
        self._training = training
        self._instances: list[Instance] = []
        self._token = object()  # stands for this batch in `Instance.last_user`
        with ExitStack() as opened:
            for number in instances:
                keeps_episode = number != EVALUATION
                instance = acquire(config, number, spec, keeps_episode)
                opened.callback(release, instance, keeps_episode)
                self._instances.append(instance)
            self._opened = opened.pop_all()
        self.simulators: list[Simulator | ExternalSimulator] = [
            instance.simulator for instance in self._instances
        ]
        self._external = [s for s in self.simulators if isinstance(s, ExternalSimulator)]

        self.episodes: list[Episode] = []
        """Those that ended in this job."""
        self.steps = 0
        """In this job, summed over the rows."""
        self.seconds = 0.0
        """Spent inside the environments in this job."""
        self.live = list(range(self.size))
        """The rows that step."""
        self.last: list[Step] = []
        """What the last step gave in each row."""

        self._shape = (self.size, spec.observations.width)
        self._dtype = spec.observations.dtype
        self.observation = np.zeros(self._shape, self._dtype)
        self.next_observation = self.observation
        self._tallies = [self._new_tally() for _ in instances]
        self._next_seed: Callable[[], int] | None = None  # None after `play`
        self._length: int | None = None
        self._forked = False
        self._may_cut = not training or config.training_limit or config.reset_on_success
        self._rows = np.arange(self.size)
        self._ones = np.ones(self.size, np.int32)
        self._no_ends = np.zeros(self.size, np.uint8)
        self._has_ended_an_episode = False
        self._warned_of_endless = False
        self._warned_of_interruption = False
        self._must_check_keys = 0 in instances

    @property
    def interrupted(self) -> bool:
        """Whether an evaluation has used its one instance since, so that it needs a `reset`."""
        user = self._instances[0].last_user
        return user is not None and user is not self._token

    def begin(self, next_seed: Callable[[], int]) -> None:
        """Starts a job, whose new episodes take their seeds from `next_seed`."""
        self._has_ended_an_episode |= bool(self.episodes)
        self._next_seed = next_seed
        self._length = None
        self.seconds = 0.0
        self.episodes = []
        self.steps = 0
        self.live = list(range(self.size))

    def reset(self) -> None:
        """Starts a new episode in every row."""
        if self._training and self.interrupted and self._tallies[0].length:
            self._check_interruption()
        self._take_turn()
        self.observation = np.empty(self._shape, self._dtype)
        for row in range(self.size):
            self._next_episode(row)

    def play(self, starts: Sequence[EpisodeStart], length: int | None) -> None:
        """Starts one episode in each of the first rows, to be cut off after `length` steps."""
        self._take_turn()
        self._next_seed = None
        self._length = length
        self._forked = any(start.fork for start in starts)
        self.episodes = []
        self.steps = 0
        self.live = list(range(len(starts)))
        self.observation = np.empty(self._shape, self._dtype)
        for row, (seed, fork) in enumerate(starts):
            if fork is None:
                self._reset_row(row, seed)
            else:
                self.simulators[row].restore(fork["snapshot"], seed)
                self.observation[row] = fork["observation"]
                self._tallies[row] = _Tally.restored(fork["tally"])
        self.observation[len(starts) :] = self.observation[0]

    def fork(self, row: int) -> State:
        """The state of one row, from which `play` can go on in any batch."""
        simulator = self.simulators[row]
        return {
            "snapshot": simulator.snapshot(),
            "observation": self.observation[row].copy(),
            "tally": self._tallies[row].state(),
            "alone": simulator.draws_globally,
        }

    def is_live(self, row: int) -> bool:
        """See `ObservationSource.is_live`."""
        return row in self.live

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        """Steps every live row. See `Environment.send`."""
        began = time.perf_counter()
        self.actions = actions
        live = self.live
        if self._external:
            for row in live:
                self._external[row].submit(actions[row])
        if len(live) == self.size:
            after = np.empty(self._shape, self._dtype)
        else:
            after = self.observation.copy()
        last = [_NO_STEP] * self.size
        self.next_observation = after
        self.last = last
        for row in live:
            last[row] = self.simulators[row].step(actions[row], after[row])
        self.steps += len(live)
        self.seconds += time.perf_counter() - began

    def receive(self, closing: np.ndarray | None) -> Handback:
        """Hands back every row, and resets those whose episode ended. See `Environment.receive`."""
        self.observation = self.next_observation
        ends = self._no_ends
        may_cut = self._may_cut or not self._next_seed
        for row in self.live:
            reward, end, success, info = self.last[row]
            tally = self._tallies[row]
            tally.total_reward += reward
            tally.length += 1
            if success is None and closing is not None and closing[row] & End.SUCCEEDED:
                success = GOAL_REACHED  # the task does not say, but the top level reached its goal
            if success is not None:
                tally.note_success(success)
            if info:
                pairs = zip(info, tally.info, strict=True)
                tally.info = [old if new is None else new for new, old in pairs]
            if end or (may_cut and self._cut_short(tally)):
                if ends is self._no_ends:
                    ends = ends.copy()
                    self.observation = self.observation.copy()
                ends[row] = (end or End.TRUNCATED) | (End.SUCCEEDED if tally.success else 0)
                if self._must_check_keys:
                    self._check_keys(tally)
                self.episodes.append(Episode(self.steps, *tally.values()))
                self._next_episode(row)
        rewards = np.array([step[0] for step in self.last])
        return Handback(self._rows, rewards, self._ones, self._ones, ends, ends is self._no_ends)

    def statistics(self) -> Weights:
        """The running statistics of the first row's wrappers."""
        return self.simulators[0].statistics() if self._spec.wrapper_statistics else {}

    def load_statistics(self, weights: Weights) -> None:
        """Gives every row's wrappers the statistics that are among the top level's `weights`."""
        if self._spec.wrapper_statistics:
            for simulator in self.simulators:
                simulator.load_statistics(statistics_in(weights), raw_rewards=not self._training)

    def state(self) -> State:
        """Every row's snapshot, observation and tally."""
        return {
            "snapshots": [simulator.snapshot() for simulator in self.simulators],
            "observation": self.observation,
            "tallies": [tally.state() for tally in self._tallies],
        }

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        self._take_turn()
        for simulator, blob in zip(self.simulators, state["snapshots"], strict=True):
            simulator.restore(blob)
        self.observation = state["observation"]
        self._tallies = [_Tally.restored(tally) for tally in state["tallies"]]

    def close(self) -> None:
        """Closes the environments, unless another batch still uses them."""
        self._opened.close()

    def _take_turn(self) -> None:
        first = self.simulators[0]
        if first.spec.goal_findings != self._spec.goal_findings:  # it was opened by another
            first.adopt_goals(self._spec)
        self._instances[0].last_user = self._token
        self._has_ended_an_episode = False

    def _check_interruption(self) -> None:
        if self._has_ended_an_episode or self._warned_of_interruption:
            return
        self._warned_of_interruption = True
        log.warning(
            "An evaluation took the one instance of %s before a training episode had ended, so "
            "training may never see how episodes end. Raise evaluate_every.",
            self._config.name,
        )

    def _cut_short(self, tally: _Tally) -> bool:
        """Whether an episode that the environment has not ended is to be truncated."""
        config = self._config
        if self._length and tally.length >= self._length:
            return True
        if self._training:
            if config.training_limit is not None and tally.length >= config.training_limit:
                return True
            if config.reset_on_success and tally.success:
                return True
            if self._next_seed or self._length or self._forked:
                return False  # something else bounds this job
        if tally.length < max(config.evaluation_limit, config.max_episode_steps or 0):
            return False
        if not self._warned_of_endless:
            self._warned_of_endless = True
            log.warning(
                "An endless episode was cut off after %d steps. Set --max-episode-steps, or "
                "raise env.evaluation_limit.",
                tally.length,
            )
        return True

    def _check_keys(self, tally: _Tally) -> None:
        """Warns of `info` keys that the config names and the first episode never gave."""
        self._must_check_keys = False
        config = self._config
        values = list(zip(config.log_info, tally.info, strict=True))
        if config.success_key:
            values.append((config.success_key, tally.success))
        for key, value in values:
            if value is None:
                log.warning("The first episode of %s had no %r in its info.", config.name, key)

    def _new_tally(self) -> _Tally:
        return _Tally(0.0, 0, None, [None] * len(self._config.log_info))

    def _next_episode(self, row: int) -> None:
        if self._next_seed:
            self._reset_row(row, self._next_seed())
        else:
            self._stop_row(row)

    def _stop_row(self, row: int) -> None:
        self.live = [other for other in self.live if other != row]

    def _reset_row(self, row: int, seed: int) -> None:
        began = time.perf_counter()
        self.simulators[row].reset(seed, self.observation[row])
        self.seconds += time.perf_counter() - began
        self._tallies[row] = self._new_tally()
