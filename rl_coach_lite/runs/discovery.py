"""Finds the runs that a report names, and reads their logs from folders or stores."""

import glob
import logging
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from rl_coach_lite.checkpoints.manifest import LARGEST_PART
from rl_coach_lite.checkpoints.reader import checkpoints, load_newest
from rl_coach_lite.checkpoints.stores import open_store
from rl_coach_lite.config.settings import flatten
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.reporting.runs import Group, Run, by_settings
from rl_coach_lite.reporting.tables import MEASURES, read_table
from rl_coach_lite.runs.folder import read_record
from rl_coach_lite.runs.sources import first_contact, open_source

log = logging.getLogger(__name__)
EVALUATIONS = "evaluations.csv"


def find_groups(names: Sequence[str]) -> list[Group]:
    """Each name is a run, a folder of runs or a glob, with `LABEL=` before it to name a group."""
    found: dict[str, dict[str, Run]] = {}
    for name in names:
        label, urls = _labelled(name)
        found.setdefault(label, {}).update({url: read_run(url) for url in urls})
    unlabelled = by_settings(found.pop("", {}).values())
    return [Group(label, list(runs.values())) for label, runs in found.items()] + unlabelled


def _labelled(name: str) -> tuple[str, list[str]]:
    """Both a label and a path may hold "=", so the longest path that has runs wins."""
    starts = [0, *(index + 1 for index, letter in enumerate(name) if letter == "=")]
    for start in starts:
        pattern = name[start:]
        scheme, remote, _ = pattern.partition("://")
        if not pattern or (remote and "=" in scheme):
            continue
        with first_contact():
            urls = [url for place in _matches(pattern) for url in _runs_at(place)]
        if urls:
            return name[:start].removesuffix("=").strip(), urls
    raise InputError(f"There is no run at {name!r}: no {EVALUATIONS}, and no checkpoint.")


def _matches(pattern: str) -> list[str]:
    if "://" not in pattern:
        path = os.path.expanduser(pattern)
        paths = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
        folders = [os.path.dirname(p) if os.path.basename(p) == EVALUATIONS else p for p in paths]
        return [os.path.abspath(folder) for folder in folders if os.path.isdir(folder or ".")]
    bucket, *parts = open_store(pattern).url.removeprefix("s3://").split("/")
    urls = [f"s3://{bucket}"]
    for part in parts:
        urls = [
            f"{url}/{name}"
            for url in urls
            for name in (_folders(url) if set(part) & set("*?[") else [part])
            if name == part or fnmatchcase(name, part)
        ]
    return urls


def _folders(url: str) -> list[str]:
    if "://" not in url:
        return sorted(path.name for path in Path(url).iterdir() if path.is_dir())
    from rl_coach_lite.checkpoints.s3 import S3Store

    return S3Store(url).folders()


def _runs_at(url: str) -> list[str]:
    """The run there, or else those directly below."""

    def is_run(place: str) -> bool:
        store = open_store(place)
        return EVALUATIONS in store.names("") or bool(checkpoints(store))

    return [url] if is_run(url) else [*filter(is_run, (f"{url}/{n}" for n in _folders(url)))]


def read_run(url: str) -> Run:
    """A run's folder is up to date. A store has the logs as of its newest checkpoint."""
    store = open_store(url)
    with first_contact():
        present = MEASURES.keys() & store.names("")
        files = {name: store.get(name, LARGEST_PART) for name in present}
    preset, config = "", None
    if EVALUATIONS not in files:
        loaded = load_newest(open_source(store).candidates, lambda manifest: ["logs"])
        preset, config = loaded.manifest.preset, loaded.manifest.config
        for name in MEASURES:
            table = loaded.states["logs"][name]
            files[name] = b"".join([*(c.data["text"] for c in table["chunks"]), table["tail"]])
    elif "://" not in url:
        try:
            if record := read_record(Path(url)):
                preset, config = record.preset, record.config
        except InputError as error:  # another library's, perhaps
            log.warning("%s Its settings are left out.", error)
    tables = {name: read_table(data, name, url) for name, data in files.items()}
    return Run(url, tables, preset, flatten(config) if config else {})
