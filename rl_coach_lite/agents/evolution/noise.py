"""The table of noise. Processes map one file, so a machine holds it once."""

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.errors import CoachError

SEED = 2017  # runs differ in the slices that they draw


class NoiseTable(NamedTuple):
    values: np.ndarray
    sha256: str
    path: Path

    def slices(self, indices: np.ndarray, size: int) -> np.ndarray:
        return np.stack([self.values[index : index + size] for index in indices])


@functools.cache
def noise_table(size: int) -> NoiseTable:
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
