"""Child processes that run this program's code and never outlive it."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle

from rl_coach_lite.core.loading import loaded_sources, run_source
from rl_coach_lite.core.registry import Registrations


class Code:
    """Objects on their way to a process that this one starts, with the user's code behind them.

    This is how a process is launched, as `multiprocessing` does it. It is never stored, and
    nothing that is received over Redis or read from a store passes through here.
    """

    def __init__(self, environment: Any, *objects: Any) -> None:
        self._path = list(sys.path)
        self._registrations = Registrations(environment)
        self._objects = cloudpickle.dumps(objects)
        self._sources = _sources_named_in(self._objects + cloudpickle.dumps(self._registrations))

    def load(self) -> tuple[Any, ...]:
        """Runs the user's files, registers the parent's ids, and returns the objects."""
        sys.path += [entry for entry in self._path if entry not in sys.path]
        for path, source in self._sources:
            run_source(path, source)
        # From here on __main__ stands for the user's script, which a Ray worker's own file is not.
        vars(sys.modules["__main__"]).pop("__file__", None)
        self._registrations.install()
        return cloudpickle.loads(self._objects)


def _sources_named_in(pickled: bytes) -> list[tuple[Path, bytes]]:
    """The user's files that a pickle names, by module or by path, as they were when loaded.

    The files of earlier runs are left out, since running one again may open its robot again.
    """
    sources = []
    for module, (path, source) in loaded_sources.items():
        names_its_path = all(part.encode(errors="surrogatepass") in pickled for part in path.parts)
        if names_its_path or module.encode(errors="surrogatepass") in pickled:
            sources.append((path, source))
    return sources


class Child:
    """Runs `serve(connection, *code.load())` in a new process."""

    def __init__(self, serve: Callable[..., None], code: Code) -> None:
        ours, theirs = socket.socketpair()
        start = f"from {__name__} import main; main({theirs.fileno()}, {os.getpid()})"
        with theirs:
            # Its own session: Ctrl-C is for the parent, which decides when children stop.
            self.process = subprocess.Popen(
                [sys.executable, "-c", start],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        self.connection = Connection(ours.detach())
        self.connection.send((serve, code))

    def stop(self, patience: float = 2) -> None:
        """Hangs up, waits a little, and kills what is left of the process and its children."""
        if self.connection.closed and self.process.returncode is not None:
            return
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class _Stderr(logging.Handler):
    """A log handler that prints to whatever `sys.stderr` is at the moment."""

    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since the progress bar replaces sys.stderr while it is shown.
        with suppress(OSError):  # a full disk or a closed pipe must not end the work
            print(self.format(record), file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    """Sends this package's log messages, from INFO up, to the standard error."""
    log = logging.getLogger("rl_coach_lite")
    log.handlers = [_Stderr()]
    log.propagate = False
    log.setLevel(logging.INFO)


def main(descriptor: int, parent: int) -> None:
    """What a `Child` runs: it serves the connection, and dies when the parent does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    connection = Connection(descriptor)
    try:
        serve, code = connection.recv()
        serve(connection, *code.load())
    except (EOFError, BrokenPipeError, ConnectionResetError):
        pass  # the parent hung up
