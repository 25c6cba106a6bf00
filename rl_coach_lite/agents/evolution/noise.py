"""The table of Gaussian noise from which evolution strategies take their perturbations.

All processes map one file, so a machine holds the table once.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl_coach_lite.extending import CoachError

SEED = 2017  # runs differ in the slices that they draw


class NoiseTable(NamedTuple):
    """Standard normal numbers, with the hash by which processes check that they agree."""

    values: np.ndarray
    sha256: str
    path: Path

    def slices(self, indices: np.ndarray, size: int) -> np.ndarray:
        """Returns a row of `size` numbers from each of the places `indices`."""
        return np.stack([self.values[index : index + size] for index in indices])


@functools.cache
def noise_table(size: int) -> NoiseTable:
    """Returns the table of this size, and writes its file if no process has yet."""
    name = f"rl_coach_lite-{os.getuid()}-noise-{size}-numpy{np.__version__}.float32"
    path = Path(tempfile.gettempdir(), name)
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as file:
            np.random.default_rng(SEED).standard_normal(size, np.float32).tofile(file)
            file.flush()
            # A link, unlike a rename, leaves the file that a faster process has mapped.
            with contextlib.suppress(FileExistsError):
                os.link(file.name, path)
    if path.stat().st_uid != os.getuid() or path.stat().st_size != 4 * size:
        raise CoachError(f"{path} is not this user's table of noise. Delete it, or set TMPDIR.")
    values = np.memmap(path, np.float32, "r")
    return NoiseTable(np.asarray(values), hashlib.sha256(values.data).hexdigest(), path)
