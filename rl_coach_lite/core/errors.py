"""The errors that the command reports as one message, without a traceback."""

import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class CoachError(Exception):
    """A failure while running, with a known cause."""

    exit_status = 1


class InputError(CoachError, ValueError):
    """Something that the user gave cannot be used."""

    exit_status = 2


class FormatError(CoachError):
    """Stored or received bytes are damaged or foreign."""


class NewerFormatError(FormatError):
    """A later release wrote them."""


class StoreError(CoachError):
    """A data store cannot be reached, or refuses a request."""


class AbandonedError(CoachError):
    """The other side has failed or is gone. The trainer's own state is still sound."""


class SupersededError(CoachError):
    """A newer process has taken over the run."""


class SnapshotError(CoachError):
    """An environment cannot be captured or restored exactly."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a name that does not exist, which suggests the nearest one that does."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5)
    if nearest:
        hint = f" Did you mean {by_lower[nearest[0]]!r}?"
    else:
        hint = f" Choose from: {', '.join(by_lower.values())}." if 0 < len(by_lower) <= 30 else ""
    return InputError(f"Unknown {what} {name!r}.{hint}")


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f"{what} needs the {extra!r} extra. Install it from the rl_coach_lite checkout with: "
        f'pip install ".[{extra}]"'
    )


class RemoteError(CoachError):
    """The user's code raised in another process. The message holds its traceback."""


def error_to_data(error: Exception) -> list[str]:
    if isinstance(error, CoachError):
        return [type(error).__name__, str(error)]
    return [RemoteError.__name__, "".join(traceback.format_exception(error)).rstrip()]


def error_from_data(data: list[str], origin: str) -> CoachError:
    kind = {known.__name__: known for known in CoachError.__subclasses__()}.get(data[0], CoachError)
    return kind(f"{origin} failed:\n{data[1]}" if kind is RemoteError else data[1])


def without_secrets(text: str) -> str:
    """Hides the passwords of any server addresses in `text`."""
    text = re.sub(r"\b(rediss?|unix|https?)://.*@", r"\1://***@", text)
    return re.sub(r"(password=)[^&\s]+", r"\1***", text)
