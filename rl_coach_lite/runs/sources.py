"""SOURCE: a run's folder or a store, with @STEP or @best."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rl_coach_lite.checkpoints.manifest import Manifest
from rl_coach_lite.checkpoints.reader import Checkpoint, Loaded, checkpoints, load_newest
from rl_coach_lite.checkpoints.stores import DataStore, FolderStore, StoreOutageError, open_store
from rl_coach_lite.config.values import parse_count
from rl_coach_lite.core.errors import InputError, StoreError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import State
from rl_coach_lite.runs.folder import read_record
from rl_coach_lite.runs.ownership import locate_store
from rl_coach_lite.runs.result import TrainResult, live_parts

log = logging.getLogger(__name__)
Location = str | os.PathLike[str] | DataStore
RunSource = Location | TrainResult


class Source(NamedTuple):
    candidates: list[Checkpoint]  # newest first
    best: bool


class StoredPolicy(NamedTuple):
    loaded: Loaded
    steps: int
    weights: list[Weights]


@contextmanager
def first_contact() -> Iterator[None]:
    """A store that fails before anything has run is bad input, unless it has an outage."""
    try:
        yield
    except StoreOutageError:
        raise
    except StoreError as error:
        raise InputError(str(error)) from None


def newest_first(stores: Sequence[DataStore]) -> list[Checkpoint]:
    """A run's folder can be ahead of its store, with a checkpoint that was kept in an outage."""
    with first_contact():
        lists = sorted(map(checkpoints, stores), key=lambda f: -f[0].name.steps if f else 1)
    return [checkpoint for found in lists for checkpoint in found]


def open_source(source: RunSource) -> Source:
    if not isinstance(source, str | os.PathLike | DataStore | TrainResult):
        raise InputError(
            "A source is the result of `train`, a run's folder, a store's URL or a DataStore, "
            f"not {source!r:.80}."
        )
    live = live_parts(source)
    if isinstance(source, TrainResult):
        source = source.source
    which = None
    if not isinstance(source, DataStore):
        source = os.fspath(source)
        match = re.fullmatch(r"(.+)@(best|\d[\d_.e]*[kKmM]?)/?", source)
        if match and not Path(source).expanduser().exists():
            source, which = match.groups()
    stores = [open_store(source)]
    if isinstance(stores[0], FolderStore):
        record = read_record(Path(stores[0].url))
        if record and record.store:
            # A DataStore of the user's own cannot be opened from its URL.
            location = live.store if live else locate_store(Path(stores[0].url), record)
            stores.insert(0, open_store(location))
    try:
        found = newest_first(stores)
    except (InputError, StoreOutageError) as error:
        if not (found := newest_first(stores[1:])):
            raise
        log.warning("%s Using the checkpoint in the run's folder.", error)
    if not found:
        raise InputError(f"There is no checkpoint in {stores[0].url}.")
    if which in (None, "best"):
        return Source(found, which == "best")
    chosen = [c for c in found if c.name.steps == parse_count(str(which))]
    if not chosen:
        steps = ", ".join(map(str, sorted({c.name.steps for c in found})))
        raise InputError(f"{stores[0].url} has no checkpoint at step {which}. It has: {steps}.")
    return Source(chosen, False)


def level_paths(manifest: Manifest, saver: str) -> list[str]:
    return [f"level/{index}/{saver}" for index in range(len(manifest.levels))]


def fetch_policy(source: Source, networks: bool = False) -> StoredPolicy:
    """Reads only what acting needs, and with `networks` the critics and targets too."""

    def paths(manifest: Manifest) -> list[str]:
        if source.best:
            return ["environment", "best", *["best/networks"] * networks]
        others = level_paths(manifest, "networks") if networks else []
        return ["environment", *level_paths(manifest, "policy"), *others]

    loaded = load_newest(source.candidates, paths)
    if not source.best:
        weights = [loaded.states[path] for path in level_paths(loaded.manifest, "policy")]
        return StoredPolicy(loaded, loaded.manifest.steps, weights)
    best = loaded.states["best"]
    if not best:
        raise InputError("This run has had no periodic evaluation, so it has no @best.")
    return StoredPolicy(loaded, best["steps"], best["weights"])


def stored_networks(source: Source, loaded: Loaded) -> list[State]:
    """Each level's, of what `fetch_policy(source, networks=True)` loaded."""
    if source.best:
        return loaded.states["best/networks"]["levels"]
    return [loaded.states[path] for path in level_paths(loaded.manifest, "networks")]
