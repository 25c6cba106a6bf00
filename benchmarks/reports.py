"""Times the report of ten made-up runs of 100,000 episodes: to write it, and to open it.

python benchmarks/reports.py
"""

import resource
import subprocess
import time
from pathlib import Path

import numpy as np
from harness import scratch, support

RUNS = 10
EPISODES = 100_000
REPEATS = 5


def make_run(folder, seed):
    """Writes the logs of a made-up run, whose success rises steadily."""
    rng = np.random.default_rng(seed)
    length = rng.integers(10, 200, EPISODES)
    steps = length.cumsum()
    number = np.arange(EPISODES)
    success = rng.random(EPISODES) < number / EPISODES
    reward = success + rng.normal(size=EPISODES)
    seconds = steps / rng.uniform(4000, 5000)
    tables = {
        "episodes.csv": {"episode": number, "slot": 0 * number, "return": reward}
        | {"length": length, "success": success},
        "evaluations.csv": {"mean_return": reward, "success_rate": success},
    }
    folder.mkdir()
    for (name, columns), every in zip(tables.items(), (1, 100), strict=True):
        columns = {"steps": steps, "seconds": seconds, **columns}
        rows = np.column_stack(list(columns.values()))[::every]
        np.savetxt(folder / name, rows, "%.9g", ",", header=",".join(columns), comments="")


def main():
    """Prints how long the page takes to write, and to open in Chromium."""
    from browser import chromium  # on the path that harness sets

    with scratch():
        for seed in range(RUNS):
            make_run(Path(f"run-{seed}"), seed)
        began = time.monotonic()
        subprocess.run([support.COACH, "report", "A=run-[0-4]", "B=run-[5-9]"], check=True)
        elapsed = time.monotonic() - began
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        page = Path("report.html").absolute()
        times = []
        print(f"Written in {elapsed:.1f} s ({used.ru_utime + used.ru_stime:.1f} s of CPU)")
        with chromium() as browser:
            for _ in range(REPEATS):
                browser.get("about:blank")
                began = time.monotonic()
                browser.get(page.as_uri())
                browser.get_screenshot_as_png()  # so that it has been painted
                times.append(time.monotonic() - began)
        print(
            f"{page.stat().st_size / 1e3:.0f} kB, opened in {min(times):.2f} to {max(times):.2f} s"
        )


if __name__ == "__main__":
    main()
