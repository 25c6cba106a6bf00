"""Builds and runs the images with buildah, which needs root but no engine and no registry."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from processes import ROOT, output_of

STAND_IN = "localhost/rl-coach-lite-stand-in"
# Debian's pip installs into /usr/local, as the real base image's does, once it is allowed to.
PIP_SETTINGS = """\
[global]
no-index = true
find-links = /wheels
break-system-packages = true
"""


def buildah(*words: str | Path) -> str:
    """Runs a buildah command, and returns what it printed."""
    return subprocess.check_output(["buildah", *words], text=True).strip()


def make_stand_in(debian: Path) -> None:
    """Makes the image `STAND_IN`: Debian 12 with its own Python 3.11, and an offline pip.

    Args:
        debian: A folder that debootstrap has filled, or that it is to fill.
    """
    if STAND_IN in buildah("images", "--format={{.Name}}").split():
        return  # a new one would make buildah build every layer again
    if not debian.exists():
        packages = "--include=python3,python3-pip,python3-venv"
        command = ["debootstrap", "--variant=minbase", packages, "bookworm", debian]
        subprocess.run(command, check=True)
    container = buildah("from", "scratch")
    try:
        root = Path(buildah("mount", container))
        subprocess.run(["cp", "--archive", f"{debian}/.", root], check=True)
        shutil.rmtree(root / "var/cache/apt")
        shutil.rmtree(root / "var/lib/apt/lists")
        (root / "usr/local/bin/python").symlink_to("/usr/bin/python3")
        (root / "etc/pip.conf").write_text(PIP_SETTINGS)
        path = "PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
        buildah("config", "--env", path, "--env", "LANG=C.UTF-8", container)
        buildah("commit", "--quiet", container, STAND_IN)
    finally:
        buildah("rm", container)


def fetch_wheels(folder: Path, extras: str) -> None:
    """Puts all that a build on the stand-in installs into `folder`."""
    # redis-py needs async-timeout before Python 3.11.3, and Debian 12 has 3.11.2.
    wanted = [f"{ROOT}[{extras}]" if extras else str(ROOT), "setuptools", "async-timeout"]
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "-c", str(ROOT / "constraints.txt")]
    subprocess.run([*pip, "--wheel-dir", folder, "--find-links", folder, *wanted], check=True)


def build(target: str, tag: str, extras: str, wheels: Path | None) -> None:
    """Builds a target of the Dockerfile: on the stand-in if `wheels` is given."""
    command = ["buildah", "build", "--layers", "--isolation=chroot", "--format=docker"]
    if wheels:
        command += ["--pull-never", f"--build-arg=BASE={STAND_IN}", f"--volume={wheels}:/wheels:ro"]
    command += ["--file=docker/Dockerfile", f"--target={target}", f"--build-arg=EXTRAS={extras}"]
    subprocess.run([*command, f"--tag={tag}", "."], cwd=ROOT, check=True)


def image_id(tag: str) -> str:
    """The id of the image that has `tag` now."""
    return buildah("inspect", "--type=image", "--format={{.FromImageID}}", tag)


def process_inside(pid: int) -> int:
    """The id of the `coach` that a `buildah run` has started, through its chain of helpers."""
    name = ""
    while name != "coach":
        child = output_of(["ps", "-o", "pid=,comm=", "--ppid", str(pid)])
        number, name = child.split(maxsplit=1)
        pid = int(number)
    return pid


class Container:
    """An image's files with a private layer on top, in which commands run as the image's user.

    The commands share the host's process ids, and the network of whoever starts them.

    Attributes:
        home: Where the host sees the user's home folder.
    """

    def __init__(self, image: str) -> None:
        self._name = f"coach-{os.urandom(6).hex()}"
        buildah("from", "--pull-never", f"--name={self._name}", image)
        self.home = Path(buildah("mount", self._name), "home/coach")

    def command(
        self, words: Sequence[str], variables: Mapping[str, str], runs: Path | None = None
    ) -> list[str]:
        """The host's command that runs `words` inside.

        Args:
            words: A program and its arguments.
            variables: Added to the image's environment.
            runs: A folder of the host to mount as `experiments`.
        """
        options = [f"--env={name}={value}" for name, value in variables.items()]
        if runs:
            options.append(f"--volume={runs}:/home/coach/experiments")
        return ["buildah", "run", "--isolation=chroot", *options, self._name, "--", *words]

    def remove(self) -> None:
        """Deletes the private layer."""
        buildah("rm", self._name)
