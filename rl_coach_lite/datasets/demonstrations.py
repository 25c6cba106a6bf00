"""Reads and writes demonstrations, which are stored as Minari datasets."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError, NewerFormatError
from rl_coach_lite.core.spaces import assemble, choices, leaves, value_at_path
from rl_coach_lite.datasets import minari_sets
from rl_coach_lite.datasets.minari_sets import Leaves, stored_key, stored_path
from rl_coach_lite.environments.config import SUCCESS_KEYS
from rl_coach_lite.environments.info_goal import InfoGoalLayout
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.text_entries import without_text
from rl_coach_lite.snapshots.identity import describe_args

log = logging.getLogger(__name__)
HEADER = "rl_coach_lite"  # the key of our own format's version in Minari's metadata
_FILE_ERRORS = (OSError, ValueError, LookupError, TypeError, AssertionError, ImportError)


class Demonstration(NamedTuple):
    """One episode, as rows. There is one more observation than there are actions."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool
    success: bool


def read_demonstrations(source: str | os.PathLike[str], spec: Spec) -> list[Demonstration]:
    """The episodes of a dataset whose spaces are those of `spec`.

    Args:
        source: A dataset's folder, or the id of one in Minari's own folder.
        spec: The environment, or the level, that they must fit.
    """
    with _naming_the_dataset(source):
        dataset = _open(minari_sets.find_data_folder(source), spec)
        episodes = _convert_all(dataset, spec, infos_follow_actions=True)
        if episodes is None:
            episodes = _convert_all(dataset, spec, infos_follow_actions=False)
        if episodes is None:
            raise InputError(
                f"their infos have one {spec.mask_key!r} for each action, but it forbids some of "
                "the actions, whether it is taken for the mask before each or the one after."
            )
    if not episodes:
        raise InputError(f"The demonstrations {source} have no episodes.")
    return episodes


def require_one_player(spec: Spec) -> None:
    """Refuses to record a game of several players."""
    if spec.players:
        raise InputError(f"--record keeps one player's episodes, and {spec.name} has several.")


class DemonstrationWriter:
    """Adds episodes to a dataset, which it creates with the first if there is none.

    Args:
        folder: The dataset's folder.
        spec: The environment that the episodes are of.
        made_by: Who acts in them, such as "keyboard".
        args: The environment's arguments.
    """

    def __init__(
        self, folder: str | os.PathLike[str], spec: Spec, made_by: str, args: Mapping[str, Any]
    ) -> None:
        self.folder = minari_sets.folder_to_write(folder)
        self._spec = spec
        self._made_by = made_by
        self._args = describe_args(args)
        self._storage: Any = None
        with _naming_the_dataset(folder):
            if (self.folder / "data").exists():
                self._storage = self._open_storage()
            elif self.folder.exists() and any(self.folder.iterdir()):
                raise InputError("the folder holds other files. Name a new one.")
            self.folder.mkdir(parents=True, exist_ok=True)

    def add(self, episode: Demonstration) -> None:
        """Writes one episode."""
        from minari.data_collector import EpisodeBuffer

        spec = self._spec
        is_last = np.arange(len(episode.actions)) == len(episode.actions) - 1
        batch = spec.observations.decode(episode.observations)
        observations = _split(spec.observation_space, batch)
        steps = [_split(spec.action_space, spec.actions.decode(row)) for row in episode.actions]
        actions = {path: np.array([step[path] for step in steps]) for path in steps[0]}
        with _naming_the_dataset(self.folder):
            if self._storage is None:
                self._storage = self._create_storage()
            buffer = EpisodeBuffer(
                observations=_join(self._storage.observation_space, observations),
                actions=_join(self._storage.action_space, actions),
                rewards=episode.rewards.tolist(),
                terminations=(is_last & episode.terminated).tolist(),
                truncations=(is_last & (not episode.terminated)).tolist(),
                infos=self._infos(episode, is_last),
            )
            self._storage.update_episodes([buffer])

    def _infos(self, episode: Demonstration, is_last: np.ndarray) -> dict[str, Any]:
        """An entry for each observation, as Minari's own collector writes them."""
        spec = self._spec
        layout = spec.observations
        infos = {"is_success": np.append(False, is_last & episode.success)}
        masks = layout.mask(episode.observations)
        if masks is not None:
            infos[stored_key(spec.mask_key)] = masks.astype(np.int8)
        if spec.info_goal and isinstance(layout, InfoGoalLayout):
            infos[stored_key(spec.info_goal.key)] = layout.decode_goal(episode.observations)
        return infos

    def _open_storage(self) -> Any:
        dataset = _open(self.folder / "data", self._spec)
        if without_text(dataset.observation_space) != dataset.observation_space:
            raise InputError("they have text entries, which are not recorded. Name a new folder.")
        earlier_args = dataset.storage.metadata.get("env_args", self._args)
        if earlier_args != self._args:
            log.warning(
                "%s was recorded with (%s), not (%s).", self.folder, earlier_args, self._args
            )
        return dataset.storage

    def _create_storage(self) -> Any:
        spec = self._spec
        metadata = {
            "algorithm_name": self._made_by,
            "description": f"Episodes of {spec.name.rpartition(':')[2]}.",
            "env_args": self._args,
            HEADER: codec.header("demonstrations"),
        }
        return minari_sets.create_storage(
            self.folder, spec.observation_space, spec.action_space, metadata
        )


@contextmanager
def _naming_the_dataset(source: object) -> Iterator[None]:
    try:
        yield
    except (InputError, NewerFormatError) as error:
        raise InputError(f"The demonstrations {source} cannot be used: {error}") from None
    except _FILE_ERRORS as error:
        raise InputError(
            f"The demonstrations {source} cannot be opened: {type(error).__name__}: {error}"
        ) from None


def _open(data_folder: Path, spec: Spec) -> Any:
    """The dataset, if its format is known and its spaces are those of `spec`."""
    dataset = minari_sets.open_dataset(data_folder)
    if header := dataset.storage.metadata.get(HEADER):
        codec.check_header("demonstrations", header)
    stored = Spec("the dataset", without_text(dataset.observation_space), dataset.action_space)
    if _comparable_form(stored) != _comparable_form(spec):
        raise InputError(f"{stored} but {spec}.")
    return dataset


def _comparable_form(spec: Spec) -> dict[Any, Any]:
    """What must match. That is not the order of keys, nor the bounds of an observed box."""
    form: dict[Any, Any] = {}
    for role, space in {"observation": spec.observation_space, "action": spec.action_space}.items():
        for path, leaf in leaves(space):
            place = (role, stored_path(path))
            if not isinstance(leaf, Box):
                form[place] = (leaf.shape, np.ravel(choices(leaf)).tolist())
            elif role == "action":
                form[place] = np.array([leaf.low, leaf.high], np.float32).tolist()
            else:
                form[place] = (leaf.shape, leaf.dtype == np.uint8)
    return form


def _split(space: Space[Any], value: Any) -> Leaves:
    return {stored_path(path): value_at_path(value, path) for path, _ in leaves(space)}


def _join(space: Space[Any], values: Leaves) -> Any:
    ordered = (values[stored_path(path)] for path, _ in leaves(space))
    return assemble(space, ordered.__next__)


def _unstack(space: Space[Any], stacked: Leaves) -> list[Any]:
    """A value of `space` for each step."""
    steps = zip(*stacked.values(), strict=True)
    return [_join(space, dict(zip(stacked, step, strict=True))) for step in steps]


def _convert_all(
    dataset: Any, spec: Spec, infos_follow_actions: bool
) -> list[Demonstration] | None:
    """The dataset's episodes as rows. None if their masks cannot be aligned in this way.

    Minari's collector stores an info for each observation, but many sets have one for each action.
    That is the info which the action's step returned, or else the one that it was chosen under.
    """
    converted = []
    for episode in minari_sets.read_episodes(dataset):
        steps = len(episode["rewards"])
        if not steps:
            continue
        masks = _masks(episode, spec)
        is_per_action = len(masks) == steps
        if is_per_action:
            masks.insert(0 if infos_follow_actions else steps, None)
        demonstration = _convert(episode, masks, spec)
        if is_per_action and not _obeys_masks(demonstration, spec):
            return None
        converted.append(demonstration)
    return converted


def _convert(episode: dict[str, Any], masks: list[Any], spec: Spec) -> Demonstration:
    layout = spec.observations
    observations = _unstack(spec.observation_space, episode["observations"])
    actions = _unstack(spec.action_space, episode["actions"])
    rewards = np.asarray(episode["rewards"], np.float32).ravel()
    if not len(observations) - 1 == len(actions) == len(rewards):
        raise InputError(
            f"episode {episode['id']} has {len(observations)} observations for its actions."
        )
    rows = np.empty((len(observations), layout.width), layout.dtype)
    for index, goal_info in enumerate(_goal_infos(episode, spec)):
        layout.encode(observations[index], {spec.mask_key: masks[index], **goal_info}, rows[index])
    if not (np.isfinite(layout.numbers(rows)).all() and np.isfinite(rewards).all()):
        raise InputError(f"episode {episode['id']} has a NaN or an infinity.")
    infos = episode["infos"] or {}
    return Demonstration(
        observations=rows,
        actions=np.array([spec.actions.encode(action) for action in actions]),
        rewards=rewards,
        terminated=bool(episode["terminations"][-1]),
        success=any(np.any(infos.get(key, False)) for key in SUCCESS_KEYS),
    )


def _info_column(episode: dict[str, Any], key: str) -> Any:
    return (episode["infos"] or {}).get(stored_key(key))


def _check_count(episode: dict[str, Any], key: str, count: int) -> None:
    steps = len(episode["rewards"])
    if count not in (steps, steps + 1):
        raise InputError(
            f"the infos of episode {episode['id']} have {count} of {key!r} for its {steps} actions."
        )


def _masks(episode: dict[str, Any], spec: Spec) -> list[Any]:
    """One for each observation or for each action. None allows every choice."""
    column = _info_column(episode, spec.mask_key) if spec.mask_key else None
    if column is None:
        return [None] * (len(episode["rewards"]) + 1)
    _check_count(episode, spec.mask_key, len(column))
    return list(column)


def _goal_infos(episode: dict[str, Any], spec: Spec) -> list[dict[str, Any]]:
    """For each observation, an info with the goal in it, if the environment gives one so."""
    count = len(episode["rewards"]) + 1
    if spec.info_goal is None:
        return [{}] * count
    key = spec.info_goal.key
    column = _info_column(episode, key)
    if column is None:
        raise InputError(
            f"the infos of episode {episode['id']} lack the goal, {key!r}. To learn without "
            "seeing goals, set env.goal_key=None."
        )
    goals = _unstack(spec.info_goal.space, _split(spec.info_goal.space, column))
    _check_count(episode, key, len(goals))
    if len(goals) < count:
        goals.insert(0, goals[0])
    return [{key: goal} for goal in goals]


def _obeys_masks(episode: Demonstration, spec: Spec) -> bool:
    masks = spec.observations.mask(episode.observations[:-1])
    assert masks is not None
    shape = spec.actions.shape
    first_columns = np.cumsum([0, *shape.choices[:-1]])
    chosen = episode.actions[:, shape.continuous :].astype(int) + first_columns
    return bool(np.take_along_axis(masks, chosen, axis=1).all())
