"""Demonstrations, as Minari datasets."""

import functools
import logging
import operator
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError, NewerFormatError
from rl_coach_lite.core.spaces import Leaf, assemble, choices, leaves
from rl_coach_lite.environments.simulator import SUCCESS_KEYS
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.snapshots.identity import describe_args

log = logging.getLogger(__name__)
HEADER = "rl_coach_lite"  # the key of our own format's version in Minari's metadata


class Demonstration(NamedTuple):
    """One episode, as rows. There is one more observation than there are actions."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool
    success: bool


def read_demonstrations(source: str | os.PathLike[str], spec: Spec) -> list[Demonstration]:
    """`source` is a dataset's folder, or the id of one in Minari's own."""
    with _naming(source):
        dataset = _open(_find(source), spec)
        found = [_rows(episode, spec) for episode in dataset if len(episode)]
    if not found:
        raise InputError(f"The demonstrations {source} have no episodes.")
    return found


class DemonstrationWriter:
    """Adds to the dataset in `folder`, which it makes with the first episode."""

    def __init__(
        self, folder: str | os.PathLike[str], spec: Spec, made_by: str, args: Mapping[str, Any]
    ) -> None:
        self.folder = Path(folder).expanduser().absolute()  # Minari cannot write to a relative path
        self._spec, self._made_by = spec, made_by
        self._storage = None
        self._args = describe_args(args)
        with _naming(folder):
            if (self.folder / "data").exists():
                self._storage = _open(self.folder / "data", spec).storage
                if (before := self._storage.metadata.get("env_args", self._args)) != self._args:
                    log.warning("%s was recorded with (%s), not (%s).", folder, before, self._args)
            elif self.folder.exists() and any(self.folder.iterdir()):
                raise InputError("the folder holds other files. Name a new one.")
            self.folder.mkdir(parents=True, exist_ok=True)

    def add(self, shown: Demonstration) -> None:
        from minari.data_collector import EpisodeBuffer

        spec, size = self._spec, len(shown.actions)
        last = np.arange(size) == size - 1
        infos = {"is_success": np.append(False, last & shown.success)}
        if (mask := spec.observations.mask(shown.observations)) is not None:
            infos[spec.mask_key] = mask.astype(np.int8)
        actions = [_leaves(spec.action_space, spec.actions.decode(row)) for row in shown.actions]
        episode = EpisodeBuffer(
            observations=spec.observations.decode(shown.observations),
            actions=assemble(spec.action_space, map(np.array, zip(*actions, strict=True)).__next__),
            rewards=shown.rewards.tolist(),
            terminations=(last & shown.terminated).tolist(),
            truncations=(last & (not shown.terminated)).tolist(),
            infos=infos,
        )
        with _naming(self.folder):
            self._storage = self._storage or self._create()
            self._storage.update_episodes([episode])

    def _create(self) -> Any:
        import minari
        from minari.dataset.minari_storage import MinariStorage

        spaces = self._spec.observation_space, self._spec.action_space
        storage = MinariStorage.new(self.folder / "data", *spaces, jpeg_encoding=False)
        name = re.sub(r"[^\w-]", "_", self.folder.name)
        storage.update_metadata(
            {
                "dataset_id": name if re.search(r"-v\d+$", name) else f"{name}-v0",
                "minari_version": minari.__version__,
                "algorithm_name": self._made_by,
                "description": f"Episodes of {self._spec.name.rpartition(':')[2]}.",
                "env_args": self._args,
                HEADER: codec.header("demonstrations"),
            }
        )
        return storage


@contextmanager
def _naming(source: object) -> Iterator[None]:
    try:
        yield
    except (InputError, NewerFormatError) as error:
        raise InputError(f"The demonstrations {source} cannot be used: {error}") from None
    except (OSError, ValueError, LookupError, TypeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The demonstrations {source} cannot be opened: {type(error).__name__}: {error}"
        ) from None


def _find(source: str | os.PathLike[str]) -> Path:
    given = Path(source).expanduser()
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    for folder in (given / "data", given, given.parent, root / source / "data"):
        if (folder / "metadata.json").is_file() and (folder != given.parent or given.is_file()):
            return folder
    raise InputError(f"there is no Minari dataset there, nor one of that id in {root}.")


def _open(folder: Path, spec: Spec) -> Any:
    from minari import MinariDataset
    from minari.dataset.minari_storage import MinariStorage

    metadata = MinariStorage.read_raw_metadata(folder)
    if not {"observation_space", "action_space"} <= metadata.keys():
        # Minari would find them by building whatever environment the file names.
        raise InputError("they do not state their spaces. Save them again with a newer Minari.")
    codec.check_header("demonstrations", metadata.get(HEADER, codec.header("demonstrations")))
    dataset = MinariDataset(folder)
    theirs = Spec("the dataset", dataset.observation_space, dataset.action_space)
    if _form(theirs) != _form(spec):
        raise InputError(f"{theirs} but {spec}.")
    return dataset


def _form(spec: Spec) -> list[dict[Any, Any]]:
    """What must match. That is not the order of keys, nor the bounds of an observed box."""

    def shape(leaf: Leaf, bounds: bool) -> Any:
        if not isinstance(leaf, Box):
            return leaf.shape, np.ravel(choices(leaf)).tolist()
        return (
            np.array([leaf.low, leaf.high], np.float32).tolist()
            if bounds
            else (leaf.shape, leaf.dtype == np.uint8)
        )

    both = (spec.observation_space, False), (spec.action_space, True)
    return [{path: shape(leaf, bounds) for path, leaf in leaves(space)} for space, bounds in both]


def _leaves(space: Space[Any], value: Any) -> list[Any]:
    return [functools.reduce(operator.getitem, path, value) for path, _ in leaves(space)]


def _each(space: Space[Any], stacked: Any) -> list[Any]:
    steps = zip(*_leaves(space, stacked), strict=True)
    return [assemble(space, iter(parts).__next__) for parts in steps]


def _rows(episode: Any, spec: Spec) -> Demonstration:
    layout, infos = spec.observations, episode.infos or {}
    assert isinstance(infos, Mapping)
    seen = _each(spec.observation_space, episode.observations)
    rows = np.empty((len(seen), layout.width), layout.dtype)
    masks = infos.get(spec.mask_key, [None] * len(seen))
    for row, observation, mask in zip(rows, seen, masks, strict=True):
        layout.encode(observation, {spec.mask_key: mask}, row)
    rewards = np.asarray(episode.rewards, np.float32).ravel()
    actions = np.array([spec.actions.encode(a) for a in _each(spec.action_space, episode.actions)])
    if not len(rows) - 1 == len(actions) == len(rewards):
        raise InputError(f"episode {episode.id} has {len(rows)} observations for its actions.")
    if not (np.isfinite(layout.numbers(rows)).all() and np.isfinite(rewards).all()):
        raise InputError(f"episode {episode.id} has a NaN or an infinity.")
    success = any(np.any(infos.get(key, False)) for key in SUCCESS_KEYS)
    return Demonstration(rows, actions, rewards, bool(episode.terminations[-1]), success)
