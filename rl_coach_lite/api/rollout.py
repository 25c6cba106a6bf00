"""Rollouts of a trained policy, and models of an environment. Neither imports TensorFlow."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from rl_coach_lite.agents.common.rollout_requests import Rollouts
from rl_coach_lite.collection.rollouts import SlotRollouts
from rl_coach_lite.config.lookup import EnvSource, PresetSource
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Phase
from rl_coach_lite.core.seeding import derive, seed_globals
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.runs.sources import Location
from rl_coach_lite.runs.trained import Trained


class Trajectory(NamedTuple):
    observations: Any  # stacked, for a Dict per key; one more than there are steps
    actions: list[Any]  # as the environment got them
    rewards: np.ndarray
    terminated: bool


def rollout(
    source: Location,
    amount: Rollouts,
    *,
    seed: int = 0,
    deterministic: bool = False,
    preset: PresetSource | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> list[Trajectory]:
    """Episodes of a checkpoint's policy, on as many environments at once as it trained on."""
    if not isinstance(amount, Rollouts):
        raise InputError(f"rollout needs Rollouts, such as Rollouts(episodes=5), not {amount!r}.")
    trained = Trained(source, preset)
    world = trained.world(env, env_args, None)
    spec, rng = trained.spec_in(world), np.random.default_rng(derive(seed, "rollout"))
    controllers = bind_levels(trained.config.stack, spec)
    for controller, weights in zip(controllers, trained.weights, strict=True):
        controller.load(weights, trained.steps)
    batch = Batch(world, spec, range(world.count), training=False)
    with closing(batch), threadpool_limits(1, "blas"):
        seed_globals(derive(seed, "globals"))
        phase = Phase.TEST if deterministic else Phase.TRAIN
        runs = amount.collect(
            SlotRollouts(world, spec, batch, controllers, rng, phase, level=-1), rng
        )
    handed_down = controllers[-1].handed_down
    return [
        Trajectory(
            spec.observations.decode(np.vstack([run.observation, run.next_observation[-1:]])),
            list(map(spec.actions.decode, handed_down(run.observation, run.directive, run.action))),
            run.reward,
            bool(run.end[-1] & End.TERMINATED),
        )
        for run in runs
    ]
