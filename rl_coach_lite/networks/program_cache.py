"""Keeps the programs that XLA has compiled, so that a later run need not compile them again.

TensorFlow can keep them in a folder. But it checks no file for damage, and does not ask for which
CPU one was made. So it gets a temporary folder of this process alone, and the cache proper is a
ZIP file for each program: written whole, with checksums, under a name that covers the machine.
"""

import hashlib
import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.core.cpus import cpu_identity
from rl_coach_lite.core.errors import StoreError
from rl_coach_lite.networks.lazy import tf

FOLDER_VARIABLE = "COACH_CACHE"
FORMAT_VERSION = 1
MOST_PROGRAMS = 500
# TensorFlow fails the call when it cannot write a program.
LEAST_FREE_BYTES = 200_000_000

_staging: tempfile.TemporaryDirectory[str] | None = None


def folder() -> Path | None:
    """Where the programs are kept. None if the user has turned the cache off."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = os.environ.get(FOLDER_VARIABLE, os.path.join(home, "rl_coach_lite"))
    return Path(chosen, "programs") if chosen else None


def enable() -> None:
    """Tells TensorFlow of the temporary folder. Call it before TensorFlow is imported."""
    global _staging
    if folder() is None or shutil.disk_usage(tempfile.gettempdir()).free < LEAST_FREE_BYTES:
        return
    _staging = tempfile.TemporaryDirectory(prefix="coach-xla-", ignore_cleanup_errors=True)
    flags = [
        os.environ.get("TF_XLA_FLAGS", ""),
        f'--tf_xla_persistent_cache_directory="{_staging.name}"',
        "--tf_xla_persistent_cache_device_types=CPU",
    ]
    os.environ["TF_XLA_FLAGS"] = " ".join(flags)


@contextmanager
def kept(program: str | None) -> Iterator[None]:
    """Surrounds the first call of a program: fetches its compilation, or keeps a new one."""
    cache = folder()
    if program is None or cache is None or _staging is None:
        yield
        return
    staging = Path(_staging.name)
    entry = cache / f"{_key(program)}.zip"
    fetched = _fetch(entry, staging)
    try:
        yield
        files = set(staging.glob("*.pb"))
        if files - fetched:
            with suppress(OSError, StoreError):
                _keep(entry, files)
    finally:
        for file in staging.glob("*.pb"):
            file.unlink(missing_ok=True)


def _key(program: str) -> str:
    """A hash of all that the machine code depends on."""
    # A child process has its parent's flags, and then the same again.
    flags = list(dict.fromkeys(os.environ.get("XLA_FLAGS", "").split()))
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    release = [tf.__version__, tf.version.GIT_VERSION]
    facts = [FORMAT_VERSION, program, release, flags, threads, cpu_identity()]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _fetch(entry: Path, staging: Path) -> set[Path]:
    """Unpacks an entry, and returns its files. One that is missing or damaged has none."""
    try:
        with zipfile.ZipFile(entry) as archive:
            # All are read, and so checked, before any is written.
            files = {staging / Path(name).name: archive.read(name) for name in archive.namelist()}
    except Exception:  # damage to an archive shows as many kinds of error
        return set()
    for path, data in files.items():
        FolderStore(staging).put(path.name, data)
    with suppress(OSError):
        os.utime(entry)
    return set(files)


def _keep(entry: Path, files: set[Path]) -> None:
    """Writes an entry, and deletes those that have gone unused the longest."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file in files:
            archive.write(file, file.name)
    # Whoever can write here can have code run.
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    FolderStore(entry.parent).put(entry.name, packed.getvalue())
    by_use = sorted(entry.parent.glob("*.zip"), key=os.path.getmtime)
    for unused in by_use[:-MOST_PROGRAMS]:
        unused.unlink(missing_ok=True)
