"""Tries whether an environment's snapshots are exact, before a run counts on them."""

from contextlib import closing

import numpy as np

from rl_coach_lite.core.errors import InputError, SnapshotError
from rl_coach_lite.environments.batch import Batch, EpisodeStart, describe
from rl_coach_lite.environments.config import Env

STEPS = 10  # before the snapshot, and after it


def check_exact(env: Env, instance: int, who: str) -> None:
    """Forks an episode, and goes on from there twice in a second copy and once in the first."""
    env.require_alike(who)
    need = f"{who} branches from snapshots, so they must be exact."
    if not env.snapshots:
        raise InputError(f"{need} Here env.snapshots is off.")
    spec, rng = describe(env, instance), np.random.default_rng(0)
    shape = spec.actions.shape

    def go(batch: Batch, start: EpisodeStart, actions: np.ndarray) -> list[bytes]:
        batch.play([start], STEPS + 1)
        seen = []
        for action in actions:
            if not batch.live:
                break
            action, mask = action.copy(), spec.observations.mask(batch.observation)
            if mask is not None:
                parts = np.split(mask[0], np.cumsum(shape.choices)[:-1])
                action[0, shape.continuous :] = [part.argmax() for part in parts]
            batch.send(action, action, action)
            seen.append(batch.receive(None).reward.tobytes() + batch.observation.tobytes())
        return seen

    actions = np.hstack(
        [
            rng.uniform(-1, 1, (STEPS, shape.continuous)),
            rng.integers(np.array(shape.choices, int), size=(STEPS, len(shape.choices))),
        ]
    ).astype(np.float32)[:, None]
    instances = range(instance, instance + 1)
    try:
        with closing(Batch(env, spec, instances, training=True)) as batch:
            lived = len(go(batch, EpisodeStart(0), actions))
            go(batch, EpisodeStart(0), actions[: lived // 2])
            fork = EpisodeStart(1, batch.fork(0))
            branches = [go(batch, fork, actions)]
        with closing(Batch(env, spec, instances, training=True)) as batch:
            branches += [go(batch, fork, actions) for _ in range(2)]
    except SnapshotError as error:
        raise InputError(f"{need} {error}") from None
    if not branches[0] == branches[1] == branches[2]:
        raise InputError(
            f"{need} {env.name} went different ways from one snapshot, so it has state or noise "
            "that they miss. Give it get_state() and set_state(), or use TRPO."
        )
