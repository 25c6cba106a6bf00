"""Runs one training command of ours or of a peer's, and times it from outside."""

import json
import os
import statistics
import subprocess
import sys
import time
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("PEERS", HERE.parent / "build" / "peers"))
LIBRARIES = {"rl_coach_lite": None, "SB3": "stable_baselines3", "SBX": "sbx"}


def install_peers():
    wanted, stamp = HERE / "peers" / "requirements.txt", PEERS / "installed.txt"
    if not (stamp.exists() and stamp.read_text() == wanted.read_text()):
        venv.create(PEERS, with_pip=True)
        subprocess.run([PEERS / "bin" / "pip", "install", "--quiet", "-r", wanted], check=True)
        stamp.write_text(wanted.read_text())


def preset_of(name):
    workload = HERE / "workloads" / f"{name}.py"
    return str(workload) if workload.exists() else name


def timed(command):
    """The JSON that it prints, with its start, its seconds and its peak memory."""
    began = time.time()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {process.args}")
    measured = {"began": began, "seconds": time.time() - began, "megabytes": usage.ru_maxrss / 1e3}
    return json.loads(output.splitlines()[-1]) | measured


def race(library, name, steps, *flags):
    """Both sides' scripts take the same flags, and print the same keys."""
    if module := LIBRARIES[library]:
        script = PEERS / "bin" / "python", HERE / "peers" / "train.py", module, name
    else:
        script = sys.executable, HERE / "ours.py", preset_of(name)
    run = timed([*script, "--steps", steps, *flags])
    (first, start), (last, end) = run["warm"], run["last"]
    return run | {
        "rate": (last - first) / (end - start),
        "start-up": start - run["began"],
        "trained": run["done"] - run["began"],
    }


def spread(values, digits=0):
    """The median, and the range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f}–{high:,.{digits}f})"  # noqa: RUF001


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
