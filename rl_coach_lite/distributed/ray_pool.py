"""Workers as Ray actors, which Ray places."""

import itertools
import logging
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rl_coach_lite.config.lookup import Found
from rl_coach_lite.core.errors import InputError, missing_extra
from rl_coach_lite.core.processes import Code
from rl_coach_lite.distributed.pool import WorkerHandle
from rl_coach_lite.distributed.worker import Worker


class _Actor:
    def __init__(self, code: Code) -> None:
        self._worker = Worker(*code.load())

    def ready(self) -> None:
        pass

    def handle(self, message: bytes) -> bytes | None:
        return self._worker.handle(message)


class RayPool:
    """A `WorkerPool` of Ray actors. An actor that fails is replaced, not restarted in place,
    so that no call can fall between two lives of one."""

    def __init__(self, found: Found, count: int, address: str | None) -> None:
        self.members: dict[str, WorkerHandle] = {}
        self._cleanup = ExitStack()
        self._ray = ray = self._cleanup.enter_context(_cluster(address))
        # A private cluster shares this machine's cores, however many workers there are.
        self._kind = ray.remote(num_cpus=int(bool(address)), scheduling_strategy="SPREAD")(_Actor)
        self._code = Code(found.preset.env.source, found)
        self._names = (str(number) for number in itertools.count())
        self._actors: dict[str, tuple[int, Any]] = {}
        self._calls: dict[Any, str] = {}
        for slot in range(count):
            self._start(slot)

    def send(self, member: str, message: bytes) -> None:
        self._calls[self._actors[member][1].handle.remote(message)] = member

    def poll(self, seconds: float) -> list[bytes]:
        ray, replies = self._ray, []
        if not self._calls:
            time.sleep(seconds)
            return []
        for call in ray.wait(list(self._calls), timeout=seconds)[0]:
            member = self._calls.pop(call)
            try:
                reply = ray.get(call)
            except ray.exceptions.RayActorError as error:
                if getattr(error, "actor_init_failed", False):
                    raise InputError(f"A Ray worker cannot start:\n{error}") from None
                self.dismiss(member)
                continue
            slot = self._actors[member][0]
            self.members.setdefault(member, WorkerHandle(f"worker {slot} (a Ray actor)", slot))
            if reply is not None:
                replies.append(reply)
        return replies

    def dismiss(self, member: str) -> None:
        self.members.pop(member, None)
        self._calls = {call: name for call, name in self._calls.items() if name != member}
        slot, actor = self._actors.pop(member)
        self._ray.kill(actor)
        self._start(slot)

    def close(self, status: int | None) -> None:
        with self._cleanup:
            for _, actor in self._actors.values():
                self._ray.kill(actor)

    def _start(self, slot: int) -> None:
        member, actor = next(self._names), self._kind.remote(self._code)
        self._actors[member] = slot, actor
        self._calls[actor.ready.remote()] = member


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    """Joins the cluster at `address`, or the one that this process is in, or starts its own."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only
    try:
        import ray
    except ModuleNotFoundError:
        raise missing_extra("--launcher ray", "ray") from None
    if ray.is_initialized():
        yield ray
        return
    on_terminate, home = signal.getsignal(signal.SIGTERM), str(Path.home())
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        try:
            if address:
                ray.init(address=address, logging_level=logging.ERROR)
            else:
                # With this file in its home, Ray does not ask cloud metadata addresses.
                Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
                os.environ["HOME"] = folder
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_cpus=2,
                    num_gpus=0,
                    _temp_dir=folder,
                    logging_level=logging.ERROR,
                )
        except (ConnectionError, ValueError) as error:
            raise InputError(f"The Ray cluster at {address} cannot be used: {error}") from None
        finally:
            os.environ["HOME"] = home
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_terminate)  # Ray's would skip the checkpoint
        try:
            yield ray
        finally:
            ray.shutdown()
