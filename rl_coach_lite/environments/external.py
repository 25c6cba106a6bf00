"""`ExternalSimulator`: an environment in a process of its own, which is rebuilt when it fails."""

import logging
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import (
    CoachError,
    RemoteError,
    SnapshotError,
    error_from_data,
    error_to_data,
)
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.processes import Child, Code
from rl_coach_lite.core.seeding import seed_globals
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.drawing import Marker
from rl_coach_lite.environments.goal_contract import GoalNeeds, Verdicts
from rl_coach_lite.environments.simulator import Simulator, Step
from rl_coach_lite.environments.spec import Spec

log = logging.getLogger(__name__)
RESTORE_TIMEOUTS = 30  # a restore may have to replay a whole episode


class ExternalSimulator:
    """Has the methods of `Simulator`, and passes each call to one in a child process.

    A step begins with `submit` and ends with `step`, so that several processes step at once.
    """

    draws_globally = False

    def __init__(self, config: Env, instance: int, spec: Spec | None = None) -> None:
        self.config = config
        self._instance = instance
        self._spec_data = spec.to_data() if spec else None
        self._child: Child | None = None
        self._failures = 0  # since an episode last ended well
        self._statistics: Weights = {}  # the last that are known, for a rebuilt child
        self._raw_rewards = False
        try:
            self.spec = spec or Spec.from_data(self._call_until_done("describe"))
        except BaseException:
            self.close()
            raise

    def connect(self) -> None:
        """Has the child build the environment at once, and not at the first call that needs it."""
        self._call_until_done("describe")

    def reset(self, seed: int, row: np.ndarray) -> None:
        """Starts an episode, and writes its first observation into `row`."""
        self._last_row = self._call_until_done("reset", seed)
        row[:] = self._last_row

    def submit(self, action: np.ndarray) -> None:
        """Lets the child begin a step."""
        if self._child:
            self._send(self._child, "step", action)

    def step(self, action: np.ndarray, row: np.ndarray) -> Step:
        """Waits for the submitted step. If the child fails, the episode is truncated."""
        try:
            self._last_row, (reward, end, success, info) = self._reply("step")
        except RemoteError as error:
            self._note_failure(error)
            row[:] = self._last_row
            return 0.0, End.TRUNCATED, None, [None] * len(self.config.log_info)
        if end:
            self._failures = 0
        row[:] = self._last_row
        return reward, end, success, info

    def probe_goals(self, needs: GoalNeeds) -> Spec:
        """Its spec, with as much as `needs` asks to know of the environment's `compute_reward`."""
        return Spec.from_data(self._call_until_done("probe_goals", list(needs)))

    def adopt_goals(self, spec: Spec) -> None:
        """Takes over what another spec knows of `compute_reward`."""
        self.spec = self.spec.with_goals(spec.goal_findings)
        self._spec_data = self.spec.to_data()  # for a rebuilt child
        self._call_until_done("adopt_goals", self._spec_data)

    def judge_goals(self, achieved: np.ndarray, desired: np.ndarray, info: np.ndarray) -> Verdicts:
        """What the environment makes of stored steps with other goals. It is a `Judge`."""
        return Verdicts(*self._call_until_done("judge_goals", achieved, desired, info))

    def render(self, goals: list[Marker]) -> np.ndarray:
        """A picture of the environment, with `goals` drawn into it."""
        return self._call("render", goals)

    def snapshot(self) -> bytes:
        """The environment's state, for `restore`."""
        return self._snapshot_call("snapshot")

    def restore(self, blob: bytes, seed: int | None = None) -> None:
        """Goes back to a snapshot. A `seed` gives it other noise."""
        self._last_row = self._snapshot_call("restore", blob, seed)

    def statistics(self) -> Weights:
        """The running statistics of its wrappers."""
        if self._child:
            self._statistics = self._call("statistics")
        return self._statistics

    def load_statistics(self, statistics: Weights, raw_rewards: bool) -> None:
        """Sets its wrappers' statistics. With `raw_rewards`, steps give unnormalised rewards."""
        self._statistics = statistics
        self._raw_rewards = raw_rewards
        if self._child:
            self._call("load_statistics", statistics, raw_rewards)

    def close(self) -> None:
        """Ends the child. The next call starts another."""
        if self._child:
            self._child.stop()
            self._child = None

    def _snapshot_call(self, *request: Any) -> Any:
        try:
            return self._call(*request)
        except RemoteError as error:
            self.close()
            raise SnapshotError(str(error)) from None

    def _call_until_done(self, *request: Any) -> Any:
        """Repeats a call in new children, as often as `Env.restarts` allows."""
        while True:
            try:
                return self._call(*request)
            except RemoteError as error:
                self._note_failure(error)

    def _note_failure(self, error: RemoteError) -> None:
        self.close()
        self._failures += 1
        if self._failures > self.config.restarts:
            raise error
        log.warning("%s\nRebuilding it (%d of %d).", error, self._failures, self.config.restarts)

    def _call(self, name: str, *arguments: Any) -> Any:
        if self._child is None and name != "snapshot":
            self._start_child()
        if self._child:
            self._send(self._child, name, *arguments)
        return self._reply(name)

    def _start_child(self) -> None:
        config = self.config
        self._child = Child(_serve, Code(config.source, config, self._instance, self._spec_data))
        if self._statistics or self._raw_rewards:
            self._call("load_statistics", self._statistics, self._raw_rewards)

    def _send(self, child: Child, *request: Any) -> None:
        with suppress(ConnectionError):  # the missing reply tells of it
            child.connection.send_bytes(codec.pack("message", request))

    def _reply(self, call: str) -> Any:
        config = self.config
        if self._child is None:
            raise RemoteError(f"{config.name} lost its episode.")
        connection = self._child.connection
        timeout = config.timeout * (RESTORE_TIMEOUTS if call == "restore" else 1)
        try:
            if not connection.poll(timeout):
                self._child.process.kill()
                raise RemoteError(f"{config.name} hung: its {call} took over {timeout:g} seconds.")
            error, reply = codec.unpack("message", connection.recv_bytes())
        except (EOFError, ConnectionError):
            status = self._child.process.wait()
            raise RemoteError(f"{config.name} died in its {call} (exit status {status}).") from None
        if error:
            raise error_from_data(error, config.name)
        return reply


def _serve(connection: Connection, config: Env, instance: int, spec_data: Any) -> None:
    """The child's loop. Each reply is an error or None, then the result."""
    simulator = None
    try:
        while True:
            request = codec.unpack("message", connection.recv_bytes())
            try:
                if simulator is None:
                    spec = Spec.from_data(spec_data) if spec_data else None
                    simulator = Simulator(config, instance, spec)
                reply = [None, _handle(simulator, request)]
            except Exception as error:
                reply = [error_to_data(error), None]
            connection.send_bytes(codec.pack("message", reply))
    finally:
        if simulator:
            simulator.close()


def _handle(simulator: Simulator, request: list[Any]) -> Any:
    layout = simulator.spec.observations
    row = np.empty(layout.width, layout.dtype)
    match request:
        case ["step", action]:
            return row, simulator.step(action, row)
        case ["reset", seed]:
            seed_globals(seed)
            simulator.reset(seed, row)
            return row
        case ["render", goals]:
            return simulator.render([Marker.from_data(goal) for goal in goals])
        case ["snapshot"]:
            return simulator.snapshot()
        case ["restore", blob, seed]:
            simulator.write_restored(simulator.restore(blob, seed), row)
            return row
        case ["statistics"]:
            return simulator.statistics()
        case ["load_statistics", statistics, raw_rewards]:
            simulator.load_statistics(statistics, raw_rewards)
            return None
        case ["probe_goals", needs]:
            return simulator.probe_goals(GoalNeeds(*needs)).to_data()
        case ["adopt_goals", spec_data]:
            simulator.adopt_goals(Spec.from_data(spec_data))
            return None
        case ["judge_goals", achieved, desired, info]:
            return list(simulator.judge_goals(achieved, desired, info))
        case ["describe"]:
            return simulator.spec.to_data()
    raise CoachError(f"Unknown request {request[0]!r}.")
