"""Finds the files that `--data` names, here or on S3, and reads them into one set of logs."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rl_coach_lite.core.errors import CoachError, FormatError, InputError
from rl_coach_lite.datasets import minari_sets
from rl_coach_lite.datasets.array_files import read_hdf5, read_npz
from rl_coach_lite.datasets.fitting import check_piece
from rl_coach_lite.datasets.logs import LogCollector, Piece, RawLogs
from rl_coach_lite.datasets.minari_logs import read_minari
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec

MINARI = "Minari"
FORMATS = {".npz": "npz", ".hdf5": "HDF5", ".h5": "HDF5", ".hdf": "HDF5"}
MINARI_METADATA = "metadata.json"
WHAT_IS_READ = "Data is a Minari dataset, an .npz or HDF5 file, or a folder of those."
_FILE_ERRORS = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AssertionError, RuntimeError),
    *(ImportError, zipfile.BadZipFile, zlib.error),
)


class _File(NamedTuple):
    """A file, or the `data` folder of a Minari dataset, that is on this machine for now."""

    name: str  # as the user knows it
    format: str
    path: Path


def read_logs(sources: Sequence[str], env: Env, spec: Spec | None = None) -> RawLogs:
    """Reads and checks every episode of the sources, in order.

    Args:
        sources: Files, folders, ids of Minari datasets, or addresses on S3.
        env: Names the keys of masks, goals and success in a Minari dataset's infos.
        spec: The environment that the episodes must fit, if there is one.

    Raises:
        InputError: A file cannot be used. The message names it, and the row.
    """
    collector = LogCollector()
    seen: set[Path] = set()
    for source in sources:
        files = _remote_files(source) if "://" in source else _local_files(source)
        for file in files:
            if file.path.resolve() in seen:
                continue
            seen.add(file.path.resolve())
            collector.begin_file(file.name, file.format)
            with _naming(file):
                for piece in _pieces(file, env):
                    if spec:
                        check_piece(piece, spec)
                    collector.add(piece)
    logs = collector.finish()
    if not logs.steps:
        raise InputError(
            f"The data {', '.join(sources)} has no step. An episode needs two observations, and "
            "'terminals' marks only its last row."
        )
    return logs


def holds_logs(source: str) -> bool:
    """Whether `source` is a folder or a Minari id with any file of logs."""
    try:
        if "://" in source:
            from rl_coach_lite.checkpoints.s3 import S3Store

            return bool(_remote_units(S3Store(source).all_keys()))
        return bool(_local_files(source))
    except CoachError:
        return False


def _pieces(file: _File, env: Env) -> Iterator[Piece]:
    if file.format == MINARI:
        return read_minari(file.path, env)
    return read_npz(file.path) if file.format == "npz" else read_hdf5(file.path)


@contextmanager
def _naming(file: _File) -> Iterator[None]:
    try:
        yield
    except (InputError, FormatError) as error:
        raise InputError(f"The data {file.name} cannot be used: {error}") from None
    except _FILE_ERRORS as error:
        raise InputError(
            f"The data {file.name} cannot be read as {file.format}: {type(error).__name__}: {error}"
        ) from None


def format_of(name: str) -> str | None:
    """The format of logs that a file's suffix stands for, if any."""
    return FORMATS.get(Path(name).suffix.lower())


def _local_files(source: str) -> list[_File]:
    path = Path(source).expanduser()
    if not source.strip():
        raise InputError(f"The name of the data is empty. {WHAT_IS_READ}")
    if not path.exists():
        try:
            return [_File(source, MINARI, minari_sets.find_data_folder(source))]
        except InputError:
            raise InputError(
                f"The data {source} is missing: there is no such file, folder or Minari dataset."
            ) from None
    is_part_of_minari = path.name in (MINARI_METADATA, "main_data.hdf5")
    if is_part_of_minari and _is_minari(path.parent):
        path = path.parent
    files = list(_walk(path))
    if not files:
        raise InputError(f"There is no data in {source}. {WHAT_IS_READ}")
    return files


def _is_minari(folder: Path) -> bool:
    """A folder of other logs may have a metadata.json too."""
    has_episodes = (folder / "main_data.hdf5").is_file() or (folder / "0").is_dir()
    return (folder / MINARI_METADATA).is_file() and has_episodes


def _walk(path: Path) -> Iterator[_File]:
    if not path.is_dir():
        if file_format := format_of(path.name):
            yield _File(str(path), file_format, path)
    elif _is_minari(path):
        yield _File(str(path.parent if path.name == "data" else path), MINARI, path)
    else:
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith("."):
                yield from _walk(entry)


def _remote_units(keys: Sequence[str]) -> list[list[str]]:
    """The keys that must be fetched together: those of one file, or of one Minari dataset."""
    keys = [key for key in keys if not any(part[:1] in ".\\" for part in key.split("/"))]
    folders = [
        key.removesuffix(MINARI_METADATA) for key in keys if Path(key).name == MINARI_METADATA
    ]
    datasets = [
        folder
        for folder in folders
        if any(key.startswith((f"{folder}main_data.hdf5", f"{folder}0/")) for key in keys)
    ]
    units: dict[str, list[str]] = {}
    for key in sorted(keys, key=lambda key: key.split("/")):
        dataset = next((folder for folder in datasets if key.startswith(folder)), None)
        if dataset is not None:
            units.setdefault(dataset, []).append(key)
        elif format_of(key):
            units[key] = [key]
    return list(units.values())


def _remote_files(url: str) -> Iterator[_File]:
    """Each file is on the disk only while it is read."""
    if not url.lower().startswith("s3://"):
        raise InputError(f"Data is read from this machine or from s3://, not from {url:.12}...")
    from rl_coach_lite.checkpoints.s3 import S3Store

    if format_of(url):
        prefix, _, name = url.rpartition("/")
        store = S3Store(prefix)
        units = [[name]] if name in store.names("") else []
    else:
        store = S3Store(url)
        units = _remote_units(store.all_keys())
    if not units:
        raise InputError(f"The data {url} is missing. {WHAT_IS_READ}")
    for keys in units:
        with tempfile.TemporaryDirectory(prefix="coach-data-") as folder:
            for key in keys:
                store.download(key, Path(folder, key))
            for file in _walk(Path(folder)):
                yield file._replace(name=store.url + file.name.removeprefix(folder))
