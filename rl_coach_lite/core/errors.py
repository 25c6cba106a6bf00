"""The errors that the command reports as one message, without a traceback."""

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MOST_CHOICES = 30  # that a message lists


class CoachError(Exception):
    """A failure while running, with a known cause. It is the base of this package's errors.

    Attributes:
        exit_status: What the command exits with.
    """

    exit_status = 1


class InputError(CoachError, ValueError):
    """Something that the user gave cannot be used."""

    exit_status = 2


class FormatError(CoachError):
    """Stored or received bytes are damaged, or are not this package's."""


class NewerFormatError(FormatError):
    """Stored or received bytes were written by a later release."""


class StoreError(CoachError):
    """A data store cannot be reached, or refuses a request."""


class AbandonedError(CoachError):
    """A trainer's workers, or a worker's trainer, have failed or are gone."""


class SupersededError(CoachError):
    """A newer process has taken over the run."""


class SnapshotError(CoachError):
    """An environment cannot be captured or restored exactly."""


class NotFiniteError(CoachError):
    """An observation, a reward, a loss or a weight is NaN or infinite."""


class RemoteError(CoachError):
    """The user's code raised in another process. The message holds its traceback."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist. It suggests the nearest one that does."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.5)
    message = f"Unknown {what} {name!r}."
    if nearest:
        message += f" Did you mean {by_lower_case[nearest[0]]!r}?"
    elif 0 < len(by_lower_case) <= MOST_CHOICES:
        message += f" Choose from: {', '.join(by_lower_case.values())}."
    return InputError(message)


def missing_extra(what: str, extra: str) -> InputError:
    """The error for a feature whose optional packages are not installed."""
    return InputError(
        f"{what} needs the {extra!r} extra. Install it from the rl_coach_lite checkout with: "
        f'pip install ".[{extra}]"'
    )


@contextmanager
def exits_as_errors() -> Iterator[None]:
    """Turns a `sys.exit()` in the block into a `CoachError`: unfinished work is no success."""
    try:
        yield
    except SystemExit as request:
        raise CoachError(_describe_exit(request)) from None


def _describe_exit(request: SystemExit) -> str:
    caller = traceback.extract_tb(request.__traceback__)[-1]
    code = "" if request.code is None else repr(request.code)
    return (
        f"sys.exit({code}) was called in {caller.name} ({caller.filename}, line {caller.lineno})."
    )


def full_message(error: BaseException) -> str:
    """An error's message, followed by the notes that were added to it."""
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def error_to_data(error: Exception | SystemExit) -> list[str]:
    """An error as the name of its class and its text, for sending to another process."""
    if isinstance(error, CoachError):
        return [type(error).__name__, str(error)]
    if isinstance(error, SystemExit):
        return [RemoteError.__name__, _describe_exit(error)]
    return [RemoteError.__name__, "".join(traceback.format_exception(error)).rstrip()]


def error_from_data(data: list[str], origin: str) -> CoachError:
    """The error that `error_to_data` described. `origin` names the process that it came from."""
    class_name, text = data
    if class_name == RemoteError.__name__:
        return RemoteError(f"{origin} failed:\n{text}")
    classes = {known.__name__: known for known in CoachError.__subclasses__()}
    return classes.get(class_name, CoachError)(text)


def without_secrets(text: str) -> str:
    """Hides the passwords of any server addresses in `text`."""
    text = re.sub(r"\b(rediss?|unix|https?)://.*@", r"\1://***@", text)
    return re.sub(r"(password=)[^&\s]+", r"\1***", text)
