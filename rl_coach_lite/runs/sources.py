"""Finds the checkpoints that a SOURCE names: a run's folder or a store, with @STEP or @best."""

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
from rl_coach_lite.runs.result import LiveParts, TrainResult, live_parts

log = logging.getLogger(__name__)
Location = str | os.PathLike[str] | DataStore
RunSource = Location | TrainResult


class Source(NamedTuple):
    """The checkpoints that a SOURCE may mean. The first one that is not damaged is taken."""

    candidates: list[Checkpoint]  # newest first
    best: bool  # the weights of the best evaluation are wanted, in place of the last ones


class StoredPolicy(NamedTuple):
    """The weights that each level acts with, their step, and the checkpoint that had them."""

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
    """The checkpoints of one run's stores, starting with the store that has come furthest.

    A run's folder can be ahead of its store, with a checkpoint that was kept in an outage.
    """
    with first_contact():
        per_store = [found for found in map(checkpoints, stores) if found]
    per_store.sort(key=lambda found: found[0].name.progress, reverse=True)
    return [checkpoint for found in per_store for checkpoint in found]


def open_source(source: RunSource) -> Source:
    """Lists the checkpoints that `source` names. Raises `InputError` if there is none."""
    if not isinstance(source, str | os.PathLike | DataStore | TrainResult):
        raise InputError(
            "A source is the result of `train`, a run's folder, a store's URL or a DataStore, "
            f"not {source!r:.80}."
        )
    location, suffix = _split_suffix(source)
    main_store, *others = _stores_at(location, live_parts(source))
    try:
        found = newest_first([main_store, *others])
    except (InputError, StoreOutageError) as error:
        found = newest_first(others)
        if not found:
            raise
        log.warning("%s Using the checkpoint in the run's folder.", error)
    if not found:
        raise InputError(f"There is no checkpoint in {main_store.url}.")
    if suffix is None or suffix == "best":
        return Source(found, best=suffix == "best")

    steps = parse_count(suffix)
    chosen = [checkpoint for checkpoint in found if checkpoint.name.steps == steps]
    if not chosen:
        available = sorted({checkpoint.name.steps for checkpoint in found})
        raise InputError(
            f"{main_store.url} has no checkpoint at step {suffix}. It has: "
            f"{', '.join(map(str, available))}."
        )
    return Source(chosen, best=False)


def _split_suffix(source: RunSource) -> tuple[Location, str | None]:
    """The place, and what follows its "@". A folder whose own name has an "@" is left whole."""
    if isinstance(source, DataStore):
        return source, None
    text = source.source if isinstance(source, TrainResult) else os.fspath(source)
    match = re.fullmatch(r"(.+)@(best|\d[\d_.e]*[kKmM]?)/?", text)
    if match and not Path(text).expanduser().exists():
        return match[1], match[2]
    return text, None


def _stores_at(location: Location, live: LiveParts | None) -> list[DataStore]:
    """The store at `location`. If that is a run's folder, the store that it names comes first."""
    store = open_store(location)
    if not isinstance(store, FolderStore):
        return [store]
    folder = Path(store.url)
    record = read_record(folder)
    if record is None or record.store is None:
        return [store]
    if live:  # a DataStore of the user's own cannot be opened from its URL
        return [open_store(live.store), store]
    return [open_store(locate_store(folder, record)), store]


def level_paths(manifest: Manifest, saver: str) -> list[str]:
    """The path of each level's saver of that name, top first."""
    return [f"level/{index}/{saver}" for index in range(len(manifest.levels))]


def fetch_policy(source: Source, networks: bool = False) -> StoredPolicy:
    """Reads only what acting needs, and with `networks` the critics and targets too."""

    def paths(manifest: Manifest) -> list[str]:
        if source.best:
            policy_paths = ["best"]
            network_paths = ["best/networks"]
        else:
            policy_paths = level_paths(manifest, "policy")
            network_paths = level_paths(manifest, "networks")
        if networks:
            return ["environment", *policy_paths, *network_paths]
        return ["environment", *policy_paths]

    loaded = load_newest(source.candidates, paths)
    if not source.best:
        weights = [loaded.states[path] for path in level_paths(loaded.manifest, "policy")]
        return StoredPolicy(loaded, loaded.manifest.steps, weights)
    best = loaded.states["best"]
    if not best:
        raise InputError("This run has had no periodic evaluation, so it has no @best.")
    return StoredPolicy(loaded, best["steps"], best["weights"])


def stored_networks(source: Source, loaded: Loaded) -> list[State]:
    """All networks of each level, from what `fetch_policy(source, networks=True)` loaded."""
    if source.best:
        return loaded.states["best/networks"]["levels"]
    return [loaded.states[path] for path in level_paths(loaded.manifest, "networks")]
