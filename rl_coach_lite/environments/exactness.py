"""Tries whether an environment's snapshots are exact, before a run counts on them."""

from contextlib import closing

import numpy as np

from rl_coach_lite.core.errors import InputError, SnapshotError
from rl_coach_lite.environments.batch import Batch, EpisodeStart, describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.goal_contract import NO_NEEDS
from rl_coach_lite.environments.masks import first_allowed
from rl_coach_lite.environments.spec import Spec

STEPS = 10  # at most, before the snapshot and after it


def check_exact_snapshots(env: Env, instance: int, who: str) -> None:
    """Refuses an environment that goes different ways from one snapshot.

    It forks an episode, and goes on from there once in the same instance and twice in a new one.

    Args:
        env: The environment's config.
        instance: The number of the instance that the check may open.
        who: What needs the snapshots, for the message.

    Raises:
        InputError: If it has no snapshots, or they are not exact.
    """
    env.require_alike(who)
    need = f"{who} branches from snapshots, so they must be exact."
    if not env.snapshots:
        raise InputError(f"{need} Here env.snapshots is off.")
    spec = describe(env, instance, NO_NEEDS)
    actions = _random_actions(spec)
    instances = range(instance, instance + 1)
    try:
        with closing(Batch(env, spec, instances, training=True)) as batch:
            length = len(_play(batch, spec, EpisodeStart(0), actions))
            _play(batch, spec, EpisodeStart(0), actions[: length // 2])
            fork = EpisodeStart(1, batch.fork(0))
            first = _play(batch, spec, fork, actions)
        with closing(Batch(env, spec, instances, training=True)) as batch:
            second = _play(batch, spec, fork, actions)
            third = _play(batch, spec, fork, actions)
    except SnapshotError as error:
        raise InputError(f"{need} {error}") from None
    if not first == second == third:
        raise InputError(
            f"{need} {env.name} went different ways from one snapshot, so it has state or noise "
            "that they miss. Give it get_state() and set_state(), or use TRPO."
        )


def _random_actions(spec: Spec) -> np.ndarray:
    rng = np.random.default_rng(0)
    shape = spec.actions.shape
    continuous = rng.uniform(-1, 1, (STEPS, shape.continuous))
    choices = rng.integers(np.array(shape.choices, int), size=(STEPS, len(shape.choices)))
    return np.hstack([continuous, choices]).astype(np.float32)


def _play(batch: Batch, spec: Spec, start: EpisodeStart, actions: np.ndarray) -> list[bytes]:
    """The reward and the observation of each step, as bytes. A mask overrides the choices."""
    shape = spec.actions.shape
    batch.play([start], STEPS + 1)
    outcomes = []
    for action in actions:
        if not batch.live:
            break
        rows = action[None].copy()
        mask = spec.observations.mask(batch.observation)
        if mask is not None:
            rows[0, shape.continuous :] = first_allowed(mask[0], shape.choices)
        batch.send(np.arange(1), rows, np.zeros(1, bool))
        outcomes.append(batch.receive(None).reward.tobytes() + batch.observation.tobytes())
    return outcomes
