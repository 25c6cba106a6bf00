"""Finds the runs that a report names, and reads their logs from folders or stores."""

import glob
import logging
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from rl_coach_lite.checkpoints.manifest import LARGEST_PART
from rl_coach_lite.checkpoints.reader import checkpoints, load_newest
from rl_coach_lite.checkpoints.stores import DataStore, open_store
from rl_coach_lite.config.settings import flatten
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.reporting.logs import stored_text
from rl_coach_lite.reporting.runs import Group, Run, by_settings
from rl_coach_lite.reporting.tables import (
    EVALUATIONS_FILE,
    FILES,
    MEASURES_FILE,
    SIDES_FILE,
    SKILLS_FILE,
    read_table,
)
from rl_coach_lite.runs.folder import read_record
from rl_coach_lite.runs.sources import first_contact, open_source

log = logging.getLogger(__name__)


def find_groups(names: Sequence[str]) -> list[Group]:
    """Reads the runs that `names` stand for, and sorts them into the groups of a report.

    Each name is a run, a folder of runs or a glob. `LABEL=` before it names its group. Runs
    without a label are grouped by their settings.
    """
    runs_by_label: dict[str, dict[str, Run]] = {}
    for name in names:
        label, urls = _label_and_urls(name)
        runs = runs_by_label.setdefault(label, {})
        for url in urls:
            runs[url] = read_run(url)
    unlabelled = runs_by_label.pop("", {})
    groups = [Group(label, list(runs.values())) for label, runs in runs_by_label.items()]
    return groups + by_settings(unlabelled.values())


def read_run(url: str) -> Run:
    """Reads a run's logs and settings.

    A run's folder is up to date. A store has the logs as of its newest checkpoint.
    """
    store = open_store(url)
    with first_contact():
        present = [name for name in store.names("") if name in FILES]
        files = {name: store.get(name, LARGEST_PART) for name in present}
    if EVALUATIONS_FILE not in files:
        return _read_checkpointed_run(url, store)

    record = None
    if "://" not in url:
        try:
            record = read_record(Path(url))
        except InputError as error:  # another library's, perhaps
            log.warning("%s Its settings are left out.", error)
    tables = {}
    for name, data in files.items():
        try:
            tables[name] = read_table(data, name, url)
        except InputError as error:
            if name not in (MEASURES_FILE, SKILLS_FILE, SIDES_FILE):
                raise
            log.warning("%s It is left out.", error)  # another library may use the name too
    if record is None:
        return Run(url, tables)
    return Run(url, tables, record.preset, flatten(record.config))


def _read_checkpointed_run(url: str, store: DataStore) -> Run:
    loaded = load_newest(open_source(store).candidates, lambda manifest: ["logs"])
    tables = {
        name: read_table(stored_text(state), name, url)
        for name, state in loaded.states["logs"].items()
    }
    return Run(url, tables, loaded.manifest.preset, flatten(loaded.manifest.config))


def _label_and_urls(name: str) -> tuple[str, list[str]]:
    """Splits `LABEL=PATTERN`. Both may hold "=", so the longest pattern that has runs wins."""
    starts = [0, *(index + 1 for index, letter in enumerate(name) if letter == "=")]
    for start in starts:
        pattern = name[start:]
        scheme, separator, _ = pattern.partition("://")
        if not pattern or (separator and "=" in scheme):
            continue
        with first_contact():
            places = _matching_prefixes(pattern) if separator else _matching_folders(pattern)
            urls = [url for place in places for url in _runs_at(place)]
        if urls:
            return name[:start].removesuffix("=").strip(), urls
    raise InputError(f"There is no run at {name!r}: no {EVALUATIONS_FILE}, and no checkpoint.")


def _matching_folders(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)
    paths = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
    folders = []
    for match in paths:
        path = Path(os.path.abspath(match))
        if path.name == EVALUATIONS_FILE:
            path = path.parent
        if path.is_dir():
            folders.append(str(path))
    return folders


def _matching_prefixes(pattern: str) -> list[str]:
    """Expands the wildcards of an S3 address, one part of the path at a time."""
    bucket, *parts = open_store(pattern).url.removeprefix("s3://").split("/")
    urls = [f"s3://{bucket}"]
    for part in parts:
        if set(part) & set("*?["):
            urls = [
                f"{url}/{name}"
                for url in urls
                for name in _subfolders(url)
                if name == part or fnmatchcase(name, part)
            ]
        else:
            urls = [f"{url}/{part}" for url in urls]
    return urls


def _subfolders(url: str) -> list[str]:
    if "://" not in url:
        return sorted(path.name for path in Path(url).iterdir() if path.is_dir())
    from rl_coach_lite.checkpoints.s3 import S3Store

    return S3Store(url).folders()


def _runs_at(url: str) -> list[str]:
    """The run there, or else those directly below."""
    if _is_run(url):
        return [url]
    below = [f"{url}/{name}" for name in _subfolders(url)]
    return [place for place in below if _is_run(place)]


def _is_run(url: str) -> bool:
    store = open_store(url)
    return EVALUATIONS_FILE in store.names("") or bool(checkpoints(store))
