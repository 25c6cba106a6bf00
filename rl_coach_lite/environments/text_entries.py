"""Leaves the text entries, such as MiniGrid's mission, out of an observation space.

Networks cannot read text. A layout looks up only the entries of its own space, so observations may
still have theirs.
"""

import logging
from collections.abc import Iterator
from typing import Any

from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.spaces import leaves

log = logging.getLogger(__name__)


def readable_space(space: Space[Any], env_name: str) -> Space[Any]:
    """`without_text`, with a notice of what is left out. Refuses a space that is all text."""
    labels = list(_text_labels(space, "observation"))
    if not labels:
        return space
    readable = without_text(space)
    if not list(leaves(readable)):
        raise InputError(
            f"{env_name} observes only text, which agents cannot read. Wrap it in something that "
            "turns the text into numbers, such as Gymnasium's TransformObservation."
        )
    log.warning("%s gives text in %s, which is left out.", env_name, " and ".join(labels))
    return readable


def without_text(space: Space[Any]) -> Space[Any]:
    """`space` without its text. In a Tuple, an empty Dict keeps the other entries' indices."""
    if _is_text(space):
        return spaces.Dict()
    if isinstance(space, spaces.Dict):
        kept = [(key, without_text(part)) for key, part in space.items() if not _is_text(part)]
        return spaces.Dict(kept)
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(without_text, space))
    return space


def _is_text(space: Space[Any]) -> bool:
    """Gymnasium's Text and MiniGrid's MissionSpace have only their dtype in common."""
    dtype = getattr(space, "dtype", None)
    return getattr(dtype, "kind", None) in ("U", "S")


def _text_labels(space: Space[Any], label: str) -> Iterator[str]:
    if _is_text(space):
        yield label
    elif isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from _text_labels(part, f"{label}[{key!r}]")
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space):
            yield from _text_labels(part, f"{label}[{index}]")
