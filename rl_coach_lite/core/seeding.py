"""Every random draw of a run derives from its seed."""

import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# Training episodes are seeded below this number and evaluations above it, so none is shared.
EVALUATION_SEEDS = 2**30


def derive(seed: int, *path: int | str) -> int:
    """An independent seed for the part of a run that `path` names."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in path]
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1, np.uint64)[0])


def seed_globals(seed: int) -> None:
    """For environments that draw from `random` or `np.random` themselves."""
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
