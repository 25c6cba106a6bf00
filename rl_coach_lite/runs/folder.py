"""A run's folder: where it is, and its config.json."""

import json
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError, InputError, NewerFormatError
from rl_coach_lite.reporting.tables import EPISODES_FILE, FILES

log = logging.getLogger(__name__)
CONFIG = "config.json"


class Record(NamedTuple):
    """The content of a run's config.json."""

    run: str  # a random id, which tells this run's checkpoints from another's
    preset: str
    store: str | None  # None if the checkpoints are in the folder itself
    config: dict[str, Any]
    folder: str | None = None  # where the file was written; the first release left it out


def run_folder(experiment_path: str | os.PathLike[str], name: str | None, preset: str) -> Path:
    """The folder of the run `name` in `experiment_path`. By default the name is a new one.

    If `experiment_path` is itself a run's folder, that is the run.
    """
    parent = Path(experiment_path).expanduser().absolute()
    names_it_again = not name or Path(name).name == Path(os.path.abspath(parent)).name
    if names_it_again and find_record(parent) and not (name and (parent / name).exists()):
        return parent
    if not name:
        now = datetime.now()
        name = f"{preset}-{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}"
    return subfolder(parent, name)


def subfolder(experiment_path: str | os.PathLike[str], name: str) -> Path:
    """The folder of a named run or sweep. Refuses to make a new one in a run's folder."""
    given = Path(experiment_path).expanduser()
    folder = (given / name).absolute()
    if folder.exists():
        return folder
    normalized = Path(os.path.abspath(folder))
    for parent in (normalized.parent, Path(os.path.abspath(given))):
        if parent in normalized.parents and find_record(parent):
            raise InputError(
                f"{parent} is a run's folder, so {name!r} cannot be made in it. Leave out the name "
                f"(-e) to resume that run, or give {parent.parent} as the experiment path (-ep)."
            )
    return folder


def read_record(folder: Path) -> Record | None:
    """The folder's config.json, if it has one. Raises `InputError` if that is not a run's."""
    path = folder / CONFIG
    try:
        if not path.is_file():
            return None
        with codec.reading("config"):
            document = json.loads(path.read_bytes())
            codec.check_header("config", document)
            return Record(
                run=document["run"],
                preset=document["preset"],
                store=document["store"],
                config=document["config"],
                folder=document.get("folder"),
            )
    except NewerFormatError:
        raise
    except (FormatError, OSError) as error:
        raise InputError(f"{path} cannot be used. {error}") from None


def find_record(folder: Path) -> Record | None:
    """Like `read_record`, for a folder that may be anybody's: what cannot be read is None."""
    try:
        return read_record(folder)
    except (InputError, FormatError):
        return None


def write_record(folder: Path, record: Record) -> None:
    """Writes the folder's config.json, whole or not at all."""
    text = json.dumps({**codec.header("config"), **record._asdict()}, indent=2)
    FolderStore(folder).put(CONFIG, f"{text}\n".encode())


def check_unused(folder: Path) -> None:
    """Refuses a folder for a new run if the run's logs would overwrite files in it."""
    for name in FILES:
        if (folder / name).exists():
            raise InputError(
                f"{folder} is not a run's folder, and its {name} would be overwritten."
            )


def set_logs_aside(folder: Path, store_url: str) -> None:
    """Keeps any logs of a run that starts over because no checkpoint of it was found."""
    episodes = folder / EPISODES_FILE
    if not episodes.is_file() or episodes.read_bytes().count(b"\n") <= 1:
        return
    try:
        aside = Path(tempfile.mkdtemp(prefix="earlier-", dir=folder))
        for name in (*FILES, CONFIG):
            with suppress(FileNotFoundError):
                shutil.copy(folder / name, aside)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be used: {error.strerror}.") from None
    log.warning(
        "This run has no checkpoint in %s, so it starts over. Its logs are kept in %s. If its "
        "store has moved, stop it and give the new place with --store.",
        store_url,
        aside,
    )
