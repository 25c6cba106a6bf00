"""A run's folder, and its config.json."""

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
from rl_coach_lite.reporting.logs import FILES

log = logging.getLogger(__name__)
CONFIG = "config.json"


class Record(NamedTuple):
    run: str  # tells this run's checkpoints from another's
    preset: str
    store: str | None  # if it is not the folder itself
    config: dict[str, Any]


def run_folder(path: str | os.PathLike[str], name: str | None, preset: str) -> Path:
    name = name or f"{preset}-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3]
    return (Path(path).expanduser() / name).absolute()


def read_record(folder: Path) -> Record | None:
    path = folder / CONFIG
    if not path.is_file():
        return None
    try:
        with codec.reading("config"):
            document = json.loads(path.read_bytes())
            codec.check_header("config", document)
            return Record(*(document[field] for field in Record._fields))
    except NewerFormatError:
        raise
    except FormatError as error:
        raise InputError(f"{path} cannot be used. {error}") from None


def check_unused(folder: Path) -> None:
    for name in FILES:
        if (folder / name).exists():
            raise InputError(
                f"{folder} is not a run's folder, and its {name} would be overwritten."
            )


def set_logs_aside(folder: Path) -> None:
    """For a run that starts over because no checkpoint of it was found."""
    episodes = folder / FILES[0]
    if episodes.is_file() and episodes.read_bytes().count(b"\n") > 1:
        aside = Path(tempfile.mkdtemp(prefix="earlier-", dir=folder))
        for name in (*FILES, CONFIG):
            with suppress(FileNotFoundError):
                shutil.copy(folder / name, aside)
        log.warning(
            "This run has no checkpoint, so it starts over. Its logs are kept in %s.", aside
        )


def write_record(folder: Path, record: Record) -> None:
    text = json.dumps({**codec.header("config"), **record._asdict()}, indent=2)
    FolderStore(folder).put(CONFIG, f"{text}\n".encode())
