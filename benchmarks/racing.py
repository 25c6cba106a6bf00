"""Runs one training command of ours or of a peer's, and times it from outside."""

import json
import os
import re
import select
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
    """Makes the peers' virtual environment, unless it has their requirements already."""
    wanted = HERE / "peers" / "requirements.txt"
    stamp = PEERS / "installed.txt"
    if not (stamp.exists() and stamp.read_text() == wanted.read_text()):
        venv.create(PEERS, with_pip=True)
        subprocess.run([PEERS / "bin" / "pip", "install", "--quiet", "-r", wanted], check=True)
        stamp.write_text(wanted.read_text())


def preset_of(name):
    """The file of the workload `name`, or else `name` itself, as a shipped preset's."""
    workload = HERE / "workloads" / f"{name}.py"
    return str(workload) if workload.exists() else name


def private_megabytes(process):
    """The memory that a process holds and that is not mapped from files, as libraries are."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    found = re.search(r"RssAnon:\s*(\d+)", status)
    return int(found[1]) / 1e3 if found else 0  # an ended process has none


def timed(command):
    """Runs `command`. Returns the JSON that it prints, its start, seconds and peak memory."""
    began = time.time()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    private = 0
    while not select.select([process.stdout], [], [], 0.1)[0]:
        private = max(private, private_megabytes(process))
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {process.args}")
    measured = {"began": began, "seconds": time.time() - began, "megabytes": usage.ru_maxrss / 1e3}
    return json.loads(output.splitlines()[-1]) | measured | {"private": private}


def race(library, name, steps, *flags):
    """Trains `name` with one library, and times it. All sides take the same flags."""
    if module := LIBRARIES[library]:
        script = PEERS / "bin" / "python", HERE / "peers" / "train.py", module, name
    else:
        script = sys.executable, HERE / "ours.py", preset_of(name)
    run = timed([*script, "--steps", steps, *flags])
    warm_steps, warm_time = run["warm"]
    last_steps, last_time = run["last"]
    return run | {
        "rate": (last_steps - warm_steps) / (last_time - warm_time),
        "start-up": warm_time - run["began"],
        "trained": run["done"] - run["began"],
    }


def spread(values, digits=0):
    """The median and the range of `values`, as text."""
    low = min(values)
    middle = statistics.median(values)
    high = max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f}–{high:,.{digits}f})"  # noqa: RUF001


def row(*cells):
    """Prints a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
