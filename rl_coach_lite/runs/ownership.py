"""Which store a run's folder may write to, after the folder has been moved or copied.

A folder's config.json names its store, and so does the config.json of every copy. Only the
original may write there. The functions here only read.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rl_coach_lite.checkpoints.manifest import WRITERS
from rl_coach_lite.checkpoints.reader import checkpoints
from rl_coach_lite.checkpoints.stores import FolderStore, open_store
from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.reporting.tables import FILES
from rl_coach_lite.runs.folder import CONFIG, Record, find_record

RECORD_DELAY = 2.0  # seconds from a writer's start until it has written config.json


def locate_store(folder: Path, record: Record) -> str:
    """The store that `record` names, or its new place if it was moved or copied with `folder`."""
    if record.store is None:
        return str(folder)
    if "://" in record.store or _is_in_place(folder, record):
        return record.store
    if record.folder is not None:
        relative = os.path.relpath(record.store, record.folder)
        places = [Path(os.path.normpath(folder / relative))]
    elif _holds(Path(record.store), record.run) and not may_be_copy(folder, record, record.store):
        return record.store
    else:
        places = list(_possible_places(folder, Path(record.store)))
    for place in places:
        if _holds(place, record.run):
            return str(place)
    return record.store


def find_original(folder: Path, record: Record, store: str) -> Path | None:
    """The folder that `folder` is a copy of, if there is one that still writes to `store`.

    It is looked for where the record was written, and beside that place and `folder`.
    """
    if _is_in_place(folder, record):
        return None
    parents = {folder.parent}
    recorded = []
    if record.folder is not None:
        recorded.append(Path(record.folder))
        parents.add(Path(record.folder).parent)
    for other in [*recorded, *_subfolders(parents)]:
        other_record = find_record(other)
        if other_record is None or other_record.run != record.run or other.samefile(folder):
            continue
        same_store = locate_store(other, other_record) == store
        if same_store and _seniority(other, other_record) > _seniority(folder, record):
            return other
    return None


def may_be_copy(folder: Path, record: Record, store: str) -> bool:
    """Whether a folder whose record does not say where it was written may be a copy.

    That shows in its files, which are younger than the last write to `store`. A folder that was
    restored from a backup looks the same.
    """
    if record.folder is not None:
        return False
    opened = open_store(store)
    written_at = getattr(opened, "written_at", None)  # a user's store need not know
    found = checkpoints(opened)
    if written_at is None or not found:
        return False
    newest = found[0].name
    last_write = written_at(newest.key)
    for writer in opened.names(WRITERS):
        if writer.isdecimal() and int(writer) > newest.writer:  # it wrote no checkpoint
            last_write = max(last_write, written_at(f"{WRITERS}/{writer}") + RECORD_DELAY)
    return bool(_created_at(folder) > last_write)


def _is_in_place(folder: Path, record: Record) -> bool:
    return record.folder is not None and Path(record.folder).resolve() == folder.resolve()


def _seniority(folder: Path, record: Record) -> tuple[bool, bool, float]:
    """Of two folders of one run, the original has the higher one."""
    has_its_name = record.folder is not None and Path(record.folder).name == folder.name
    return _is_in_place(folder, record), has_its_name, -_created_at(folder)


def _created_at(folder: Path) -> float:
    """When its oldest file last changed. Renaming the folder keeps that time; no copy does."""
    paths = [folder / name for name in (CONFIG, *FILES)]
    return min(path.stat().st_ctime for path in paths if path.exists())


def _subfolders(parents: set[Path]) -> list[Path]:
    found: list[Path] = []
    for parent in sorted(parents):
        with suppress(OSError):
            found += sorted(parent.iterdir())
    return found


def _possible_places(folder: Path, old_store: Path) -> Iterator[Path]:
    """Where a store is if some folder above both it and `folder` has moved. Nearest first."""
    for ancestor in (folder, *folder.parents):
        for start in range(len(old_store.parts) - 1, 0, -1):
            yield ancestor.joinpath(*old_store.parts[start:])


def _holds(place: Path, run: str) -> bool:
    """Whether `place` is a store with a checkpoint of the run."""
    with suppress(CoachError):
        for checkpoint in checkpoints(FolderStore(place)):
            with suppress(CoachError):
                return checkpoint.manifest().run == run
    return False
