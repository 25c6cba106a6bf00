"""Records `fixtures/` with the released code. Never run it with a later version.

    git worktree add ../release ec7555e
    make -C ../release install
    ../release/.venv/bin/python tests/release/record.py

`stored.tar.xz` gets what the release stored, the programs that made it, and in `expected.json`
what the release itself gave when it opened, evaluated and resumed each. `surface.json` gets the
release's names, arguments, flags and keys.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import release_probes as probes
import release_surface

import rl_coach_lite as coach

RELEASE = "ec7555e"
CHECKOUT = Path(coach.__file__).parent.parent
MORE_STEPS = 64


def main():
    head = subprocess.check_output(["git", "-C", CHECKOUT, "rev-parse", "HEAD"], text=True)
    if not head.startswith(RELEASE):
        sys.exit(f"This Python runs {CHECKOUT}, which is not at the release, {RELEASE}.")
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "stored")
        copy_programs(stored)
        with chdir(stored):
            expected = {"runs": record_runs(), "snapshots": record_snapshots()}
            expected["sweep"] = record_sweep()
            for name in probes.EXPORTED_RUNS:
                probes.command("export", f"runs/{name}", "-o", f"bundles/{name}")
        # Resuming changes a run, so the release resumes copies.
        with chdir(shutil.copytree(stored, Path(scratch, "resumed"))):
            for name, run in expected["runs"].items():
                run["resumed"] = resume(name, run["inspect"]["steps"] + MORE_STEPS)
            surface = release_surface.surface()
        (stored / "expected.json").write_text(json.dumps(expected))
        pack(stored)
    probes.SURFACE.write_text(json.dumps(surface, indent=1, sort_keys=True) + "\n")


def copy_programs(folder):
    """A run holds the hash of its environment's file, so the archive keeps the exact programs."""
    shutil.copytree(probes.HERE / "programs", folder)
    manual = (CHECKOUT / "docs" / "extending.md").read_text(encoding="utf-8")
    agent, directive, _ = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (folder / "linear_q.py").write_text(agent, encoding="utf-8")
    (folder / "latent.py").write_text(directive, encoding="utf-8")


def record_runs():
    expected = {}
    for name in probes.RUNS:
        print(name, flush=True)
        probes.train(name)
        if name == "sac":
            coach.evaluate(
                "runs/sac", preset=probes.RUNS[name], episodes=3, record="demonstrations"
            )
        expected[name] = {
            "inspect": probes.inspect(name),
            "actions": probes.policy_actions(name),
            "evaluation": probes.evaluate(name),
        }
        if expected[name]["inspect"]["best"] is not None:
            expected[name]["best actions"] = probes.policy_actions(name, f"runs/{name}@best")
    return expected


def resume(name, steps):
    probes.train(name, steps=steps)
    found = probes.inspect(name)
    return {
        "budget": steps,
        "steps": found["steps"],
        "updates": [level["updates"] for level in found["levels"]],
        "logs": probes.logs(name),
        "actions": probes.policy_actions(name),
    }


def record_snapshots():
    Path("snapshots").mkdir()
    expected = {}
    for name, (source, args) in probes.SNAPSHOTS.items():
        env = coach.make_env(source, **args)
        env.reset(seed=3)
        env.action_space.seed(3)
        for _ in range(4):
            _, _, terminated, truncated, _ = env.step(env.action_space.sample())
            if terminated or truncated:
                env.reset()
        Path("snapshots", name).write_bytes(env.snapshot())
        expected[name] = probes.play_on(env)
        env.close()
    return expected


def record_sweep():
    """The files that name the sweep's own folder are made to name it by a relative path."""
    output = probes.command(*probes.SWEEP, *probes.GRID)
    folder = Path(output["sweep"])
    (folder / "report.html").unlink()  # large, and never read
    for path in [folder / "results.csv", *folder.glob("*.log")]:
        path.write_bytes(path.read_bytes().replace(f"{Path.cwd()}/".encode(), b""))
    return {
        "name": folder.name,
        "keys": release_surface.keys(output),
        "results": probes.read_csv(folder / "results.csv"),
    }


def pack(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    for path in files:
        for private in (folder.parent, CHECKOUT, Path(sys.modules["numpy"].__file__).parents[1]):
            if str(private).encode() in path.read_bytes():
                sys.exit(f"{path} holds a path of this machine, {private}.")
    probes.ARCHIVE.parent.mkdir(exist_ok=True)
    with tarfile.open(probes.ARCHIVE, "w:xz") as archive:
        for path in sorted(files):
            entry = tarfile.TarInfo(path.relative_to(folder).as_posix())  # without owner or time
            entry.size = path.stat().st_size
            with path.open("rb") as content:
                archive.addfile(entry, content)


if __name__ == "__main__":
    main()
