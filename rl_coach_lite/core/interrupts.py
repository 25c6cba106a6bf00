"""Ctrl-C, SIGTERM and SIGHUP: a request to stop, which can cut slow work short.

Python runs a signal's handler on the main thread, and only between two Python statements. So a
thread also listens, for the times when the main thread is held up in a native call.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from types import FrameType
from typing import NamedTuple

from rl_coach_lite.core import watchdog

RESCUE_AFTER = 11.0  # seconds after a request; longer than any block's patience
QUIT_AFTER = 1.0  # seconds after a second Ctrl-C, in which the main thread can tidy up
_END_OF_SIGNALS = 0  # no signal has this number


class Interrupted(BaseException):
    """Leaves work that is no longer wanted. A user's `except Exception` does not catch it."""


class Quit(KeyboardInterrupt):
    """A second Ctrl-C: the run ends at once, without waiting for a checkpoint."""


class _Pipe(NamedTuple):
    """Carries the numbers of signals from Python's C handler to the listening thread."""

    read_end: int
    write_end: int


@dataclass
class _Process:
    """What the stop requests of one process share."""

    is_command: bool = False
    watchdog_pipe: _Pipe | None = None
    has_listener: bool = False


_process = _Process()


def is_command() -> bool:
    """Whether the process is the `coach` command, and not a user's program."""
    return _process.is_command


@contextmanager
def running_as_command(with_watchdog: bool) -> Iterator[None]:
    """Declares that the process is the `coach` command, so a stop may end it abruptly.

    Args:
        with_watchdog: Whether it runs environments, whose native code may hold Python's lock.
    """
    with ExitStack() as cleanup:
        _process.is_command = True
        cleanup.callback(setattr, _process, "is_command", False)
        if with_watchdog:
            command = [sys.executable, "-I", "-S", watchdog.__file__, str(os.getpid())]
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
            cleanup.enter_context(child)
            cleanup.callback(child.kill)
            assert child.stdin and child.stdout
            _process.watchdog_pipe = _Pipe(child.stdout.fileno(), child.stdin.fileno())
            cleanup.callback(setattr, _process, "watchdog_pipe", None)
        yield


@dataclass
class _RaisingHandler:
    """A signal handler that raises the exception that `error` makes of the signal's number."""

    error: Callable[[int], BaseException]

    def __call__(self, number: int, frame: FrameType | None) -> None:
        raise self.error(number)


@contextmanager
def fatal_signals_raising(error: Callable[[int], BaseException]) -> Iterator[None]:
    """Within the block, SIGTERM and SIGHUP raise `error(signal)` in place of killing the process.

    A signal that the user handles or ignores is left alone.
    """
    handler = _RaisingHandler(error)

    def restore(number: int) -> None:
        if signal.getsignal(number) is handler:  # or else the user has set one meanwhile
            signal.signal(number, signal.SIG_DFL)

    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, handler)
                    cleanup.callback(restore, number)
        yield


class StopRequest:
    """Whether a signal has asked the work to stop. The work looks between its steps.

    Attributes:
        signal: The number of the first signal, or None.
        time: When it came, on the monotonic clock.
        rescue: Saves what it can without the main thread, and returns a message that says what.
            It is called on another thread if it is still set `RESCUE_AFTER` seconds after a signal.
    """

    def __init__(self) -> None:
        self.signal: int | None = None
        self.time = 0.0
        self.rescue: Callable[[], str] | None = None
        self._patience: float | None = None  # of the innermost interruptible block
        self._ctrl_c = watchdog.CtrlCCounter()
        self._has_quit = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Handles the signals within the block. A second Ctrl-C raises `Quit` wherever it is."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        numbers = [signal.SIGINT, signal.SIGTERM]
        # `nohup` has SIGHUP ignored, and a program may have a use of its own for it.
        on_hangup = signal.getsignal(signal.SIGHUP)
        if on_hangup == signal.SIG_DFL or isinstance(on_hangup, _RaisingHandler):
            numbers.append(signal.SIGHUP)
        self._ctrl_c = watchdog.CtrlCCounter()
        self._has_quit = False
        with ExitStack() as cleanup:
            for number in numbers:
                cleanup.callback(signal.signal, number, signal.signal(number, self._on_signal))
            cleanup.enter_context(self._listening_on_a_thread(numbers))
            yield

    def check(self) -> None:
        """Raises `Interrupted` if a stop has been requested."""
        if self.signal:
            raise Interrupted

    @contextmanager
    def interruptible(self, patience: float, may_begin: bool = False) -> Iterator[None]:
        """Raises `Interrupted` in the block if it still runs `patience` seconds after a request.

        Args:
            patience: Seconds for which the block may try to finish.
            may_begin: Whether the block is entered even if a stop has already been requested.
        """
        if not may_begin:
            self.check()
        outer_patience = self._patience
        try:
            self._patience = patience
            self._set_alarm()
            yield
        finally:
            self._patience = outer_patience
            self._set_alarm()

    def _note(self, number: int) -> None:
        if self.signal is None:
            self.time = time.monotonic()
            self.signal = number

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._ctrl_c.is_second(number):
            self._has_quit = True
            raise Quit
        self._note(number)
        self._set_alarm()

    def _set_alarm(self) -> None:
        if self.signal is None or threading.current_thread() is not threading.main_thread():
            return
        if self._patience is None:
            signal.setitimer(signal.ITIMER_REAL, 0)
            return
        remaining = self.time + self._patience - time.monotonic()
        signal.signal(signal.SIGALRM, self._on_alarm)
        signal.setitimer(signal.ITIMER_REAL, max(remaining, 1e-3))

    def _on_alarm(self, number: int, frame: FrameType | None) -> None:
        if self._patience is not None:
            raise Interrupted

    @contextmanager
    def _listening_on_a_thread(self, numbers: list[signal.Signals]) -> Iterator[None]:
        with ExitStack() as cleanup:
            pipe = _process.watchdog_pipe
            if pipe is None:
                pipe = _Pipe(*os.pipe())
                cleanup.callback(os.close, pipe.read_end)
                cleanup.callback(os.close, pipe.write_end)
            os.set_blocking(pipe.write_end, False)
            earlier_pipe = signal.set_wakeup_fd(pipe.write_end, warn_on_full_buffer=False)
            if earlier_pipe != -1:  # an event loop needs it, and there can be only one
                signal.set_wakeup_fd(earlier_pipe)
                yield
                return
            thread = threading.Thread(target=self._listen, args=(pipe, numbers), daemon=True)
            thread.start()
            _process.has_listener = True
            try:
                yield
            finally:
                _forget_listener()
                with suppress(BrokenPipeError):
                    os.write(pipe.write_end, bytes([_END_OF_SIGNALS]))
                thread.join()

    def _listen(self, pipe: _Pipe, numbers: list[signal.Signals]) -> None:
        ctrl_c = watchdog.CtrlCCounter()
        rescue_timer = None
        quit_timer = None
        while (received := os.read(pipe.read_end, 1)) and received[0] != _END_OF_SIGNALS:
            number = received[0]
            if number not in numbers:
                continue
            self._note(number)
            if rescue_timer is None:
                rescue_timer = _call_later(RESCUE_AFTER, self._rescue)
            if ctrl_c.is_second(number) and quit_timer is None:
                quit_timer = _call_later(QUIT_AFTER, self._quit_abruptly, _process.is_command)
        if rescue_timer:
            rescue_timer.cancel()
        if quit_timer and not _process.is_command:  # the command's exit may hang too
            quit_timer.cancel()

    def _rescue(self) -> None:
        rescue = self.rescue
        number = self.signal
        if rescue is None or number is None:
            return
        message = rescue()
        if self.rescue is None:
            return  # the main thread is back, and sees to the rest
        watchdog.say_last_words(message)
        if _process.is_command:
            os._exit(128 + number)

    def _quit_abruptly(self, is_command: bool) -> None:
        is_interactive = hasattr(sys, "ps1") or sys.flags.interactive or "ipykernel" in sys.modules
        if not is_command and (is_interactive or self._has_quit):
            return  # a notebook's kernel must live on, and a script may be handling `Quit`
        has_said_so = is_command and not _process.is_command  # the command is over but for its exit
        if not has_said_so:
            watchdog.say_last_words(watchdog.QUIT_MESSAGE)
        os._exit(128 + signal.SIGINT)


def _call_later(seconds: float, function: Callable[..., None], *args: object) -> threading.Timer:
    timer = threading.Timer(seconds, function, args)
    timer.daemon = True
    timer.start()
    return timer


def _forget_listener() -> None:
    if _process.has_listener:
        _process.has_listener = False
        signal.set_wakeup_fd(-1)


# The signals of a process that an environment forks are not this one's.
os.register_at_fork(after_in_child=_forget_listener)
