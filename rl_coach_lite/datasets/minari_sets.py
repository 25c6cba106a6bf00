"""Finds, opens and creates Minari datasets, and works around what Minari cannot store."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.spaces import leaves, value_at_path
from rl_coach_lite.environments.text_entries import without_text

log = logging.getLogger(__name__)
EPISODES_PER_OPENING = 50  # while a file is open, HDF5 caches tens of kB for each episode read
Leaves = dict[tuple[str, ...], Any]
"""The values of a space's leaves, by `stored_path`."""


def find_data_folder(source: str | os.PathLike[str]) -> Path:
    """The `data` folder of the dataset that a path, or an id in Minari's own folder, names."""
    given = Path(source).expanduser()
    by_id = _minari_root() / source
    candidates = [given / "data", given]
    if given.is_file():
        candidates.append(given.parent)
    candidates += [by_id / "data", _listable(given) / "data", _listable(by_id) / "data"]
    for folder in candidates:
        if (folder / "metadata.json").is_file():
            return folder
    raise InputError(f"there is no Minari dataset there, nor one of that id in {_minari_root()}.")


def folder_to_write(name: str | os.PathLike[str]) -> Path:
    """Where a dataset goes that the user wants in the folder `name`."""
    folder = Path(name).expanduser().absolute()  # Minari cannot write to a relative path
    listable = _listable(folder)
    if listable == folder:
        return folder
    if (folder / "data").exists():
        log.warning("Minari cannot list its datasets until %s is renamed %s.", folder, listable)
        return folder
    log.warning("The episodes go into %s, since Minari's own folder needs such names.", listable)
    return listable


def open_dataset(data_folder: Path) -> Any:
    """A `MinariDataset`. Opening it runs no code that the files name."""
    from minari import MinariDataset
    from minari.dataset.minari_storage import MinariStorage

    try:
        metadata = MinariStorage.read_raw_metadata(data_folder)
        if {"observation_space", "action_space"} <= metadata.keys():
            return MinariDataset(data_folder)
    except (ValueError, TypeError, AssertionError) as error:
        raise InputError(f"Minari cannot open it with this metadata.json: {error!r}") from None
    # Minari would find the spaces by building whatever environment the file names.
    raise InputError("they do not state their spaces. Save them again with a newer Minari.")


def create_storage(
    folder: Path, observation_space: Space[Any], action_space: Space[Any], metadata: dict[str, Any]
) -> Any:
    """The `MinariStorage` of a new, empty dataset in `folder`."""
    import minari
    from minari.dataset.minari_storage import MinariStorage

    storage = MinariStorage.new(
        folder / "data",
        _with_stored_keys(observation_space),
        _with_stored_keys(action_space),
        jpeg_encoding=False,
    )
    required = {
        "dataset_id": _dataset_id(folder),
        "minari_version": minari.__version__,
        "dataset_size": 0.0,
    }
    storage.update_metadata(required | metadata)
    return storage


def read_episodes(dataset: Any) -> Iterator[dict[str, Any]]:
    """Each episode as Minari's dict, but with `Leaves` as its observations and its actions."""
    storage = dataset.storage
    is_hdf5 = storage.FORMAT == "hdf5"
    if is_hdf5:
        # HDF5 has made nested groups of the keys with "/", where Minari does not look for them.
        storage = type(storage)(
            storage.data_path,
            _nested_at_slashes(dataset.observation_space),
            _nested_at_slashes(dataset.action_space),
            storage.metadata.get("jpeg_encoding", True),
        )

    def read_leaves(space: Space[Any], stacked: Any) -> Leaves:
        return {
            stored_path(path): value_at_path(stacked, _split_at_slashes(path) if is_hdf5 else path)
            for path, _ in leaves(without_text(space))
        }

    numbers = range(dataset.total_episodes)
    for first in numbers[::EPISODES_PER_OPENING]:
        for episode in storage.get_episodes(numbers[first : first + EPISODES_PER_OPENING]):
            episode["observations"] = read_leaves(
                dataset.observation_space, episode["observations"]
            )
            episode["actions"] = read_leaves(dataset.action_space, episode["actions"])
            yield episode


def stored_key(key: Any) -> str:
    """The name under which a Dict's key is written. HDF5 would take a "/" for a path's."""
    return str(key).replace("/", "%2F")


def stored_path(path: tuple[Any, ...]) -> tuple[str, ...]:
    """What tells a leaf from the others, alike in an environment's space and in a dataset's."""
    return tuple(map(stored_key, path))


def _minari_root() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()


def _path_in_root(folder: Path) -> tuple[str, ...]:
    """The parts of the path from Minari's own folder. Empty for a folder elsewhere."""
    root = _minari_root().resolve()
    folder = folder.resolve()
    return folder.relative_to(root).parts if folder.is_relative_to(root) else ()


def _dataset_id(folder: Path) -> str:
    """The nearest id of Minari's form, `namespace/name-v0`."""
    *namespace, name = (
        re.sub(r"[^\w-]", "_", part) for part in _path_in_root(folder) or [folder.name]
    )
    if not re.search(r".-v\d+$", name):
        name += "-v0"
    if len("/".join(namespace)) == 1:  # too short for Minari
        namespace[0] += "_"
    return "/".join([*namespace, name])


def _listable(folder: Path) -> Path:
    """One dataset in Minari's own folder whose path is no id makes `minari list local` crash."""
    path = "/".join(_path_in_root(folder))
    if not path or path == _dataset_id(folder):
        return folder
    return _minari_root().absolute() / _dataset_id(folder)


def _with_stored_keys(space: Space[Any]) -> Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict(
            [(stored_key(key), _with_stored_keys(part)) for key, part in space.items()]
        )
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_with_stored_keys, space))
    return space


def _nested_at_slashes(space: Space[Any]) -> Space[Any]:
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_nested_at_slashes, space))
    if not isinstance(space, spaces.Dict):
        return space
    nested = spaces.Dict()
    for key, part in space.items():
        *groups, name = key.split("/")
        holder: Any = nested
        for group in groups:
            holder = holder.spaces.setdefault(group, spaces.Dict())
        holder[name] = _nested_at_slashes(part)
    return nested


def _split_at_slashes(path: tuple[Any, ...]) -> tuple[Any, ...]:
    keys: list[Any] = []
    for key in path:
        keys += key.split("/") if isinstance(key, str) else [key]
    return tuple(keys)
