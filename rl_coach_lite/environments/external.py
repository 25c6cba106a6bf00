"""An environment in a process of its own, which can be rebuilt when it fails."""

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
from rl_coach_lite.core.processes import Child, Code
from rl_coach_lite.core.seeding import seed_globals
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.drawing import Marker
from rl_coach_lite.environments.simulator import Simulator, Step
from rl_coach_lite.environments.spec import Spec

log = logging.getLogger(__name__)
REPLAY_ALLOWANCE = 30  # timeouts; a restore may have to replay a whole episode


class ExternalSimulator:
    """Has the methods of `Simulator`. A step begins with `submit`, so that several overlap."""

    draws_globally = False

    def __init__(self, config: Env, instance: int, spec: Spec | None = None) -> None:
        self.config = config
        self._instance = instance
        self._known = spec.to_data() if spec else None
        self._child: Child | None = None
        self._failures = 0
        self.spec = spec or Spec.from_data(self._insist("describe"))

    def reset(self, seed: int, row: np.ndarray) -> None:
        row[:] = self._last = self._insist("reset", seed)

    def submit(self, action: np.ndarray) -> None:
        if self._child:
            self._send(self._child, "step", action)

    def step(self, action: np.ndarray, row: np.ndarray) -> Step:
        try:
            self._last, (reward, end, success, info) = self._reply("step")
            if end:
                self._failures = 0
        except RemoteError as error:
            self._failed(error)
            reward, end, success, info = (
                0.0,
                End.TRUNCATED,
                None,
                [None] * len(self.config.log_info),
            )
        row[:] = self._last
        return reward, end, success, info

    def render(self, goals: list[Marker]) -> np.ndarray:
        return self._call("render", goals)

    def snapshot(self) -> bytes:
        return self._state_call("snapshot")

    def restore(self, blob: bytes, seed: int | None = None) -> None:
        self._last = self._state_call("restore", blob, seed)

    def close(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None

    def _state_call(self, *request: Any) -> Any:
        try:
            return self._call(*request)
        except RemoteError as error:
            self.close()
            raise SnapshotError(str(error)) from None

    def _insist(self, *request: Any) -> Any:
        while True:
            try:
                return self._call(*request)
            except RemoteError as error:
                self._failed(error)

    def _failed(self, error: RemoteError) -> None:
        self.close()
        self._failures += 1
        if self._failures > self.config.restarts:
            raise error
        log.warning("%s\nRebuilding it (%d of %d).", error, self._failures, self.config.restarts)

    def _call(self, *request: Any) -> Any:
        config = self.config
        if self._child is None and request[0] != "snapshot":
            self._child = Child(_serve, Code(config.source, config, self._instance, self._known))
        if self._child:
            self._send(self._child, *request)
        return self._reply(request[0])

    def _send(self, child: Child, *request: Any) -> None:
        with suppress(ConnectionError):  # the missing reply tells of it
            child.connection.send_bytes(codec.pack("message", request))

    def _reply(self, call: str) -> Any:
        config = self.config
        if self._child is None:
            raise RemoteError(f"{config.name} lost its episode.")
        connection = self._child.connection
        try:
            timeout = config.timeout * (REPLAY_ALLOWANCE if call == "restore" else 1)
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


def _serve(connection: Connection, config: Env, instance: int, known: Any) -> None:
    simulator = None
    try:
        while True:
            request = codec.unpack("message", connection.recv_bytes())
            try:
                simulator = simulator or Simulator(
                    config, instance, known and Spec.from_data(known)
                )
                reply = [None, _answer(simulator, request)]
            except Exception as error:
                reply = [error_to_data(error), None]
            connection.send_bytes(codec.pack("message", reply))
    finally:
        if simulator:
            simulator.close()


def _answer(simulator: Simulator, request: list[Any]) -> Any:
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
            return simulator.render([Marker(*goal) for goal in goals])
        case ["snapshot"]:
            return simulator.snapshot()
        case ["restore", blob, seed]:
            layout.encode(simulator.restore(blob, seed), {}, row)
            return row
        case ["describe"]:
            return simulator.spec.to_data()
    raise CoachError(f"Unknown request {request[0]!r}.")
