"""Reads a Minari dataset as logs, an episode at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End
from rl_coach_lite.datasets import minari_sets
from rl_coach_lite.datasets.demonstrations import HEADER
from rl_coach_lite.datasets.logs import (
    ACTIONS,
    GOALS,
    MASKS,
    OBSERVATIONS,
    REWARDS,
    Key,
    Piece,
    StatedSpaces,
    label,
)
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.text_entries import without_text


def read_minari(data_folder: Path, env: Env) -> Iterator[Piece]:
    """A piece for each episode. `env` names the keys of masks, goals and success in the infos."""
    dataset = minari_sets.open_dataset(data_folder)
    if header := dataset.storage.metadata.get(HEADER):
        codec.check_header("demonstrations", header)
    spaces = StatedSpaces(without_text(dataset.observation_space), dataset.action_space)
    for episode in minari_sets.read_episodes(dataset):
        if len(episode["rewards"]):
            yield _piece(episode, env, spaces)


def _piece(episode: dict[str, Any], env: Env, spaces: StatedSpaces) -> Piece:
    steps = len(episode["rewards"])
    columns: dict[Key, np.ndarray] = {REWARDS: np.asarray(episode["rewards"], float).ravel()}
    for role in (OBSERVATIONS, ACTIONS):
        for path, values in episode[role].items():
            columns[role, *path] = np.asarray(values)
    for key, values in columns.items():
        expected = steps + 1 if key[0] == OBSERVATIONS else steps
        if len(values) != expected:
            raise InputError(
                f"episode {episode['id']} has {len(values)} rows of {label(key)} for its {steps} "
                f"rewards, so its row {min(len(values), expected)} is not whole."
            )
        if key[0] != OBSERVATIONS:
            columns[key] = np.concatenate([values, values[-1:]])

    infos = episode["infos"] or {}
    goals = _info_rows(infos, env.goal_key, steps)
    if goals is not None:
        columns[GOALS] = goals if len(goals) > steps else np.concatenate([goals[:1], goals])
    masks = _info_rows(infos, env.mask_key, steps)
    if masks is not None:
        columns[MASKS] = _mask_for_each_row(masks != 0, columns.get((ACTIONS,)), steps)

    ends = np.zeros(steps + 1, np.uint8)
    ends[-1] = End.TERMINATED if episode["terminations"][-1] else End.TRUNCATED
    if any(np.any(infos.get(key, False)) for key in env.success_keys):
        ends[-1] |= End.SUCCEEDED
    return Piece(columns, ends, np.arange(steps + 1), str(episode["id"]), spaces)


def _info_rows(infos: dict[str, Any], key: str | None, steps: int) -> np.ndarray | None:
    """A value of the infos, if it is an array of numbers for each observation or each action."""
    values = infos.get(minari_sets.stored_key(key))
    if not isinstance(values, np.ndarray) or values.ndim < 2 or values.dtype.kind not in "fiub":
        return None
    return values if len(values) in (steps, steps + 1) else None


def _mask_for_each_row(masks: np.ndarray, actions: np.ndarray | None, steps: int) -> np.ndarray:
    """A mask for each action is the one that its step returned, unless the actions belie that."""
    if len(masks) > steps:
        return masks
    anything = np.ones_like(masks[:1])
    if actions is not None and actions.ndim == 1:
        chosen = actions[1:steps].astype(int).clip(0, masks.shape[1] - 1)
        if not masks[np.arange(steps - 1), chosen].all():
            return np.concatenate([masks, anything])
    return np.concatenate([anything, masks])
