"""Derives the seeds of a run's parts from its one seed, so that every draw is repeatable."""

import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

EVALUATION_SEEDS = 2**30
"""The lowest seed of an evaluation's episode. Training's episodes have seeds below it."""


def derive(seed: int, *path: int | str) -> int:
    """An independent seed for the part of a run that `path` names, such as ("job", 0, 17)."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in path]
    sequence = np.random.SeedSequence(seed, spawn_key=key)
    return int(sequence.generate_state(1, np.uint64)[0])


def seed_globals(seed: int) -> None:
    """Seeds `random` and `np.random`, for environments that draw from them."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


@contextmanager
def preserved_global_generators() -> Iterator[None]:
    """Puts `random` and `np.random` back as they were on entry. Also works as a decorator.

    A run seeds both for its environments, which must not change the caller's own draws.
    """
    python_state = random.getstate()
    numpy_state = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
