"""The entry point: runs one command, and turns its outcome into output and an exit status."""

import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from rl_coach_lite.cli.commands import COMMANDS
from rl_coach_lite.cli.parser import parse
from rl_coach_lite.core.errors import CoachError, InputError, without_secrets
from rl_coach_lite.core.processes import log_to_stderr

NOT_IN_LIGHT_INSTALL = ("tensorflow", "keras", "tensorboard", "matplotlib", "jinja2", "onnx")


def main(argv: Sequence[str] | None = None) -> int:
    """An exception from the user's own code is left to Python, which shows its traceback."""
    words = sys.argv[1:] if argv is None else argv
    log_to_stderr()
    try:
        command, args = parse(words)
        args.words = list(words)
        with _stdout_to_stderr() if args.json else nullcontext():
            outcome = COMMANDS[command](args)
    except CoachError as error:
        print(f"coach: error: {without_secrets(str(error))}", file=sys.stderr)
        return error.exit_status
    except ModuleNotFoundError as error:
        if error.name not in NOT_IN_LIGHT_INSTALL:
            raise
        problem = f"This needs the full install, as {error.name} is missing"
        print(f"coach: error: {problem}. In the checkout, run: pip install .", file=sys.stderr)
        return InputError.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    if text := json.dumps(outcome.data) if args.json else outcome.text:
        _show(text)
    return outcome.status


def _show(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # A reader such as `head` has had enough. Python would flush, and fail, again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """By descriptor, so that it also holds for C libraries and child processes."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)
