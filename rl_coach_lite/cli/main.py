"""The entry point: runs one command, and turns its outcome into output and an exit status."""

import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from rl_coach_lite.cli.commands import COMMANDS, parse
from rl_coach_lite.cli.outcome import signal_status
from rl_coach_lite.core.errors import (
    CoachError,
    InputError,
    exits_as_errors,
    full_message,
    without_secrets,
)
from rl_coach_lite.core.interrupts import Quit, running_as_command
from rl_coach_lite.core.processes import log_to_stderr
from rl_coach_lite.core.streams import discard, forgiving_stderr
from rl_coach_lite.core.watchdog import QUIT_MESSAGE

NOT_IN_LIGHT_INSTALL = ("tensorflow", "keras", "tensorboard", "matplotlib", "jinja2", "onnx")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line `argv`, by default the process's own, and returns the exit status.

    An exception from the user's own code is left to Python, which shows its traceback.
    """
    words = sys.argv[1:] if argv is None else argv
    log_to_stderr()
    with forgiving_stderr():
        return _run(words)


def _run(words: Sequence[str]) -> int:
    try:
        command, args = parse(words)
        args.words = list(words)
        runs_environments = command == "train" and not args.num_workers
        with (
            _stdout_to_stderr() if args.json else nullcontext(),
            running_as_command(with_watchdog=runs_environments),
            exits_as_errors(),
        ):
            outcome = COMMANDS[command].run(args)
        if args.json:
            _show(json.dumps(outcome.data))
        elif outcome.text:
            _show(outcome.text)
    except CoachError as error:
        print(f"coach: error: {without_secrets(full_message(error))}", file=sys.stderr)
        return error.exit_status
    except ModuleNotFoundError as error:
        if error.name not in NOT_IN_LIGHT_INSTALL:
            raise
        problem = f"This needs the full install, as {error.name} is missing"
        print(f"coach: error: {problem}. In the checkout, run: pip install .", file=sys.stderr)
        return InputError.exit_status
    except KeyboardInterrupt as error:
        message = QUIT_MESSAGE if isinstance(error, Quit) else full_message(error).strip()
        if message:
            print(message, file=sys.stderr)
        return signal_status(signal.SIGINT)
    return outcome.status


def _show(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        discard(sys.stdout)  # a reader such as `head` has had enough
    except OSError as error:
        discard(sys.stdout)
        raise CoachError(f"The output cannot be written: {error.strerror}.\n{text}") from None


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Redirects the descriptor, so that it also holds for C libraries and child processes."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            discard(sys.stdout)
        os.dup2(original, 1)
        os.close(original)
