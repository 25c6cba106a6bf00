"""Measures the time and the memory that it takes to load logs, in each format and at two sizes.

    python benchmarks/data_loading.py [ROWS ...]

The rows are as small as any, with two float32 observations and two actions, so that overheads show.
The raw size is that of the arrays in the file. The memory is the growth of a new process's peak
resident size, from after its imports until a run has its data set.
"""

import json
import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import h5py
import numpy as np
from minari.data_collector import EpisodeBuffer

import rl_coach_lite as coach
from rl_coach_lite.datasets.minari_sets import create_storage
from rl_coach_lite.runs.data import open_data

EPISODE_ROWS = 2000


def write(folder, rows):
    """Yields each format's path and raw size."""
    rng = np.random.default_rng(0)
    arrays = {
        "observations": rng.random((rows, 2), np.float32),
        "actions": rng.random((rows, 2), np.float32),
        "terminals": np.arange(rows) % EPISODE_ROWS == EPISODE_ROWS - 1,
    }
    np.savez(folder / "logs.npz", **arrays)
    yield folder / "logs.npz", sum(array.nbytes for array in arrays.values())

    arrays["rewards"] = rng.random(rows, np.float32)
    arrays["timeouts"] = np.zeros(rows, bool)
    with h5py.File(folder / "logs.hdf5", "w") as file:
        file.update(arrays)
    raw_bytes = sum(array.nbytes for array in arrays.values())
    yield folder / "logs.hdf5", raw_bytes

    box = gymnasium.spaces.Box(0, 1, (2,))
    (folder / "minari-v0").mkdir()
    storage = create_storage(folder / "minari-v0", box, box, {})
    storage.update_episodes(
        EpisodeBuffer(
            observations=arrays["observations"][start : start + EPISODE_ROWS],
            actions=arrays["actions"][start + 1 : start + EPISODE_ROWS],
            rewards=arrays["rewards"][start + 1 : start + EPISODE_ROWS],
            terminations=arrays["terminals"][start + 1 : start + EPISODE_ROWS],
            truncations=arrays["timeouts"][start + 1 : start + EPISODE_ROWS],
        )
        for start in range(0, rows, EPISODE_ROWS)
    )
    yield folder / "minari-v0", raw_bytes


def memory(field):
    """A field of this process's status, in bytes."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def load(path):
    """The CPU seconds that loading takes, and the bytes that it adds at its peak."""
    preset = coach.Preset(agent=coach.IQL(), steps=0, data=path)
    before = memory("VmRSS")
    began = time.process_time()
    open_data(preset, None)
    return time.process_time() - began, memory("VmHWM") - before


def main():
    """Prints a line for each format and size."""
    for rows in [int(float(word)) for word in sys.argv[1:]] or [2_000_000, 10_000_000]:
        with tempfile.TemporaryDirectory() as scratch:
            for path, raw_bytes in write(Path(scratch), rows):
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    seconds, peak = pool.apply(load, [path])
                result = {
                    "file": path.name,
                    "rows": rows,
                    "cpu_seconds": round(seconds, 2),
                    "raw_mb": round(raw_bytes / 1e6),
                    "peak_per_raw": round(peak / raw_bytes, 2),
                }
                print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
