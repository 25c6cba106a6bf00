"""Connects this process to a Ray cluster: the user's, or a private one on this machine."""

import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from rl_coach_lite.core.errors import AbandonedError, InputError, missing_extra
from rl_coach_lite.core.processes import Child, Code

# Ray's sockets lie about 70 bytes below its folder, and a socket's path may have 103.
LONGEST_TEMPORARY_ROOT = 20
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


class RayCluster(NamedTuple):
    """A cluster that this process is connected to."""

    ray: Any
    """The `ray` module."""
    actor_environment: dict[str, str]
    """Variables that an actor must set to have the user's environment."""


@contextmanager
def open_cluster(address: str | None) -> Iterator[RayCluster]:
    """Uses the cluster that this process is in, or joins the one at `address`, or starts one."""
    if find_spec("ray") is None:
        raise missing_extra("--launcher ray", "ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    if ray.is_initialized():
        yield RayCluster(ray, {})
        return
    with ExitStack() as cleanup:
        actor_environment = {}
        if not address:
            address = cleanup.enter_context(_private_head())
            actor_environment["HOME"] = str(Path.home())
            # The user's program may have imported Ray before the loopback setting was made.
            # Ray would then look for the head at this machine's outward-facing address.
            constant = "ray._private.ray_constants.ENABLE_RAY_CLUSTER"
            cleanup.enter_context(mock.patch(constant, False))
        _join(ray, address)
        cleanup.callback(ray.shutdown)
        yield RayCluster(ray, actor_environment)


def _join(ray: Any, address: str) -> None:
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except (ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"The Ray cluster at {address} cannot be used: {error}") from None
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise AbandonedError(f"The Ray cluster at {address} cannot be used: {error}") from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's handler would skip the checkpoint


@contextmanager
def _private_head() -> Iterator[str]:
    """Starts a cluster on loopback, in a process with a HOME of its own. Gives its address."""
    root = tempfile.gettempdir()
    if len(os.fsencode(root)) > LONGEST_TEMPORARY_ROOT:
        root = "/tmp"
    with tempfile.TemporaryDirectory(prefix="ray", dir=root, ignore_cleanup_errors=True) as folder:
        head = Child(_serve_head, Code(None, folder, _token_settings()))
        try:
            try:
                address = head.connection.recv()
            except EOFError:
                raise AbandonedError("A private Ray cluster could not be started.") from None
            yield address
        finally:
            head.stop(patience=10)


def _token_settings() -> dict[str, str]:
    """Sees that this process has a token for Ray. Returns what the head needs to find the same."""
    if os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return {}
    users_token = Path.home() / ".ray" / "auth_token"
    if users_token.exists():
        return {"RAY_AUTH_TOKEN_PATH": str(users_token)}
    # It stays set, since Ray keeps a process's first token for good.
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    return {}


def _serve_head(connection: Connection, folder: str, token_settings: dict[str, str]) -> None:
    # With this file in its home, Ray does not ask the clouds' metadata addresses.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(_LOOPBACK_ONLY | token_settings, HOME=folder)
    import ray

    ray.init(
        address="local",
        include_dashboard=False,
        num_cpus=2,
        num_gpus=0,
        _temp_dir=folder,
        logging_level=logging.ERROR,
    )
    try:
        connection.send(ray.get_runtime_context().gcs_address)
        connection.recv()  # until the trainer hangs up
    finally:
        ray.shutdown()
