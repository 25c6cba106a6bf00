"""Builds both images, runs them, and prints their sizes.

It uses Docker if an engine answers, and buildah otherwise. A trainer in `full` learns from a worker
in `worker` through a Redis on 127.0.0.1, and is stopped with SIGTERM. It needs Linux and
redis-server.
"""

import argparse
import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import buildah
from processes import PATIENCE, ROOT, expect, free_port, output_of, started

FULL = "rl-coach-lite:check"
WORKER = "rl-coach-lite-worker:check"
WORKER_WITH_EXTRA = "rl-coach-lite-worker:check-extra"
USER = "10001"
EXTRA = "box2d"
EXTRA_TASK = "LunarLander-v3"
GRACE = 60  # seconds from SIGTERM to the exit, as in the Compose file and the manifests
RUN = "experiments/check"
# By then both levels have compiled their updates. A stop does not wait for a slow compilation.
TRAINED_STEPS = 5000
SHOW_INSTALL = """
import importlib.util, os
print(os.getuid(), importlib.util.find_spec("tensorflow") is not None)
"""
STEP_EXTRA_TASK = f"""
import rl_coach_lite as coach
env = coach.make_env("{EXTRA_TASK}")
env.reset(seed=0)
env.step(0)
"""


class Engine(Protocol):
    """A program that builds images and runs commands in them."""

    def build(self, target: str, tag: str, extras: str) -> None:
        """Builds a target of the Dockerfile."""

    def size(self, image: str) -> int:
        """The bytes of an image's layers, unpacked."""

    def command(self, image: str, words: Sequence[str], runs: Path) -> list[str]:
        """The host's command that runs `words` in a new container, on the host's network.

        The folder `runs` is the container's `experiments`.
        """

    def terminate(self, process: subprocess.Popen[bytes]) -> None:
        """Sends SIGTERM to the `coach` in the container that `process` runs."""


class Docker:
    """The `Engine` of a machine with Docker."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup

    @staticmethod
    def answers() -> bool:
        """Whether there is an engine, and not just its client."""
        if not shutil.which("docker"):
            return False
        return subprocess.run(["docker", "info"], capture_output=True).returncode == 0

    def build(self, target: str, tag: str, extras: str) -> None:
        """Builds a target of the Dockerfile."""
        options = [f"--target={target}", f"--build-arg=EXTRAS={extras}", f"--tag={tag}"]
        command = ["docker", "build", "--file=docker/Dockerfile", *options, "."]
        subprocess.run(command, cwd=ROOT, check=True)

    def size(self, image: str) -> int:
        """The bytes of an image's layers, unpacked."""
        return int(output_of(["docker", "image", "inspect", "--format={{.Size}}", image]))

    def command(self, image: str, words: Sequence[str], runs: Path) -> list[str]:
        """The host's command that runs `words` in a new container."""
        name = f"coach-{secrets.token_hex(6)}"
        remove = ["docker", "rm", "--force", name]
        self._cleanup.callback(subprocess.run, remove, capture_output=True)
        options = [f"--name={name}", "--network=host", f"--volume={runs}:/home/coach/experiments"]
        return ["docker", "run", *options, f"--entrypoint={words[0]}", image, *words[1:]]

    def terminate(self, process: subprocess.Popen[bytes]) -> None:
        """Sends SIGTERM to the `coach` in the container that `process` runs."""
        process.terminate()  # docker run passes it on


class Buildah:
    """The `Engine` of a machine without Docker. With `wheels`, it builds on the stand-in base."""

    def __init__(self, cleanup: ExitStack, wheels: Path | None) -> None:
        self._cleanup = cleanup
        self._wheels = wheels

    def build(self, target: str, tag: str, extras: str) -> None:
        """Builds a target of the Dockerfile."""
        buildah.build(target, tag, extras, self._wheels)

    def size(self, image: str) -> int:
        """The bytes of an image's layers, unpacked."""
        description = json.loads(buildah.buildah("inspect", "--type=image", image))
        return sum(layer["size"] for layer in json.loads(description["Manifest"])["layers"])

    def command(self, image: str, words: Sequence[str], runs: Path) -> list[str]:
        """The host's command that runs `words` in a new container."""
        container = buildah.Container(image)
        self._cleanup.callback(container.remove)
        return container.command(words, variables={}, runs=runs)

    def terminate(self, process: subprocess.Popen[bytes]) -> None:
        """Sends SIGTERM to the `coach` in the container that `process` runs."""
        # buildah itself would turn it into SIGKILL.
        os.kill(buildah.process_inside(process.pid), signal.SIGTERM)


def check_installs(engine: Engine, runs: Path) -> None:
    """Each image runs as its own user, and holds what it should."""

    def python(image: str, code: str) -> str:
        return output_of(engine.command(image, ["python", "-c", code], runs))

    expect(python(FULL, SHOW_INSTALL) == f"{USER} True", f"full runs as {USER}, with TensorFlow")
    expect(python(WORKER, SHOW_INSTALL) == f"{USER} False", f"worker runs as {USER}, without it")
    python(WORKER_WITH_EXTRA, STEP_EXTRA_TASK)
    print(f"ok: worker with EXTRAS={EXTRA} steps {EXTRA_TASK}")


def check_training(engine: Engine, runs: Path, workers_runs: Path) -> None:
    """`full` learns from `worker`, SIGTERM leaves a checkpoint, and `worker` can evaluate that."""
    port = str(free_port())
    meeting = ["--redis", f"redis://127.0.0.1:{port}/0", "-e", "check"]
    # No checkpoint falls due by itself, so one that exists comes from the signal.
    train = "coach trainer -p FourRooms_HAC -n 1 --steps 10000000 --checkpoint-save-secs 100000"
    with (
        started(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]),
        started(engine.command(FULL, [*train.split(), *meeting], runs)) as trainer,
        started(
            engine.command(WORKER, ["coach", "rollout-worker", *meeting], workers_runs)
        ) as worker,
    ):
        deadline = time.monotonic() + PATIENCE
        while published_steps(runs) < TRAINED_STEPS and time.monotonic() < deadline:
            if trainer.poll() is not None or worker.poll() is not None:
                break
            time.sleep(0.5)
        steps = published_steps(runs)
        expect(steps >= TRAINED_STEPS, "full trains on what worker collects")
        for name, process in (("worker", worker), ("trainer", trainer)):
            engine.terminate(process)
            expect(process.wait(GRACE) == 128 + signal.SIGTERM, f"the {name} exits 143 on SIGTERM")

    stored = json.loads(
        output_of(engine.command(WORKER, ["coach", "inspect", RUN, "--json"], runs))
    )
    has_learned = all(level["updates"] for level in stored["levels"])
    is_whole = stored["steps"] >= steps and not stored["damaged"]
    expect(has_learned and is_whole, f"it left a whole checkpoint at step {stored['steps']}")
    output_of(engine.command(WORKER, ["coach", "evaluate", RUN, "--episodes", "1"], runs))
    print("ok: worker evaluates it")


def published_steps(runs: Path) -> int:
    """How far the trainer is, by the status in its folder."""
    try:
        return json.loads((runs / "check/status.json").read_text())["steps"] or 0
    except FileNotFoundError:
        return 0


def new_volume(engine: Engine, cleanup: ExitStack) -> Path:
    """A temporary folder that the images' user may write to."""
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    folder.chmod(0o777)
    # What that user has written, only that user or root can delete.
    empty = engine.command(WORKER, ["rm", "-rf", RUN], folder)
    cleanup.callback(subprocess.run, empty)
    return folder


def main() -> None:
    """Builds, checks and measures the images."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--stand-in",
        type=Path,
        metavar="FOLDER",
        help="for buildah without an image registry: build on a base made by debootstrap, and keep "
        "that and the wheels in FOLDER",
    )
    args = parser.parse_args()
    with ExitStack() as cleanup:
        engine: Engine
        if args.stand_in:
            wheels = args.stand_in.resolve() / "wheels"
            buildah.fetch_wheels(wheels, EXTRA)
            buildah.make_stand_in(args.stand_in / "root")
            engine = Buildah(cleanup, wheels)
        elif Docker.answers():
            engine = Docker(cleanup)
        else:
            engine = Buildah(cleanup, wheels=None)
        engine.build("worker", WORKER, extras="")
        engine.build("full", FULL, extras="")
        engine.build("worker", WORKER_WITH_EXTRA, extras=EXTRA)

        runs = new_volume(engine, cleanup)
        check_installs(engine, runs)
        check_training(engine, runs, workers_runs=new_volume(engine, cleanup))
        for image in (FULL, WORKER, WORKER_WITH_EXTRA):
            print(f"{image}: {engine.size(image) / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
