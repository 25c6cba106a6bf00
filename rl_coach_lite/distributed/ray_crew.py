"""Workers as Ray actors, which Ray places and restarts."""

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
from rl_coach_lite.distributed.crew import Member
from rl_coach_lite.distributed.worker import Worker


class _Actor:
    def __init__(self, code: Code) -> None:
        self._worker, self._member = Worker(*code.load()), ""

    def join(self, member: str) -> None:
        self._member = member

    def handle(self, member: str, message: bytes) -> bytes | None:
        """None after a restart that the trainer has not seen: it must send everything again."""
        return self._worker.handle(message) if member == self._member else None


class RayCrew:
    """Implements `Crew` with actor calls."""

    def __init__(self, found: Found, count: int, address: str | None) -> None:
        self.members: dict[str, Member] = {}
        self._cleanup = ExitStack()
        self._ray = ray = self._cleanup.enter_context(_cluster(address))
        # A private cluster shares this machine's cores, however many workers there are.
        options = {"num_cpus": int(bool(address)), "scheduling_strategy": "SPREAD"}
        actor = ray.remote(max_restarts=-1, **options)(_Actor)
        code = Code(found.preset.env.source, found)
        self._actors = [actor.remote(code) for _ in range(count)]
        self._names = (str(number) for number in itertools.count())
        self._calls: dict[Any, tuple[int, str]] = {}
        for slot in range(count):
            self._rejoin(slot)

    def send(self, member: str, message: bytes) -> None:
        slot = self.members[member].slot or 0
        self._calls[self._actors[slot].handle.remote(member, message)] = slot, member

    def poll(self, seconds: float) -> list[bytes]:
        ray, replies = self._ray, []
        if not self._calls:
            time.sleep(seconds)
            return []
        for call in ray.wait(list(self._calls), timeout=seconds)[0]:
            slot, member = self._calls.pop(call)
            try:
                reply = ray.get(call)
            except ray.exceptions.RayActorError as error:
                if getattr(error, "actor_init_failed", False):
                    raise InputError(f"A Ray worker cannot start:\n{error}") from None
                time.sleep(0.2)  # Ray is restarting it
                self._rejoin(slot, member)
                continue
            if member not in self.members:
                self.members[member] = Member(f"worker {slot} (a Ray actor)", slot)
            elif reply is None:
                self._rejoin(slot, member)
            else:
                replies.append(reply)
        return replies

    def dismiss(self, member: str) -> None:
        self._ray.kill(self._actors[self.members.pop(member).slot or 0], no_restart=False)

    def close(self, status: int | None) -> None:
        with self._cleanup:
            for actor in self._actors:
                self._ray.kill(actor)

    def _rejoin(self, slot: int, old: str = "") -> None:
        self.members.pop(old, None)
        member = next(self._names)
        self._calls[self._actors[slot].join.remote(member)] = slot, member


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
