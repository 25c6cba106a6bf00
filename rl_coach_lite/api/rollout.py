"""`rollout`: whole episodes of a policy, as arrays. It does not import TensorFlow."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from rl_coach_lite.agents.common.rollout_requests import Rollouts
from rl_coach_lite.collection.rollouts import SlotRollouts
from rl_coach_lite.config.lookup import EnvSource, PresetSource
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Phase
from rl_coach_lite.core.seeding import derive, preserved_global_generators, seed_globals
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.environments.opening import kept_open
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.levels.policy import load_levels
from rl_coach_lite.runs.trained import PolicySource, open_policy


class Trajectory(NamedTuple):
    """The primitive steps of one episode."""

    observations: Any
    """Stacked, for a Dict key by key. There is one more than there are steps."""
    actions: list[Any]
    """As the environment got them."""
    rewards: np.ndarray
    """The environment's."""
    terminated: bool
    """False if the episode was truncated."""


@preserved_global_generators()
def rollout(
    source: PolicySource,
    amount: Rollouts,
    *,
    seed: int = 0,
    deterministic: bool = False,
    preset: PresetSource | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> list[Trajectory]:
    """Collects episodes of a policy.

    A trained policy plays on as many environments at once as it trained on. A function plays one
    episode after another.

    Args:
        source: What `load` takes; or a policy that it gave; or a function from an observation to
            an action, with `env` or `preset`.
        amount: How many episodes or steps, such as `Rollouts(episodes=5)`.
        seed: Decides the episodes and the exploration, and seeds `random` and `np.random` for as
            long as the call lasts.
        deterministic: Act greedily. Otherwise explore, as in training.
        preset: The run's preset, if it uses your own code. A function acts in its `env`.
        env: Another environment than the run's, or your own named again.
        env_args: Keyword arguments for the environment.

    Returns:
        A `Trajectory` for each episode.

    Raises:
        InputError: The source cannot be opened, or its actions do not fit the environment.

    Example:
        ```python
        def lean(observation):
            return int(observation[2] > 0)

        episodes = coach.rollout(lean, coach.Rollouts(episodes=5), env="CartPole-v1")
        ```
    """
    if not isinstance(amount, Rollouts):
        raise InputError(f"rollout needs Rollouts, such as Rollouts(episodes=5), not {amount!r}.")
    policy = open_policy(source, preset, env)
    environment = policy.environment(env, env_args, None)
    rng = np.random.default_rng(derive(seed, "rollout"))
    phase = Phase.TEST if deterministic else Phase.TRAIN
    with kept_open(environment), ExitStack() as cleanup, threadpool_limits(1, "blas"):
        spec = policy.spec_in(environment)
        if spec.players:
            raise InputError(f"rollout gives one player's episodes, and {spec.name} has several.")
        controllers = load_levels(policy.config.stack, spec, policy.weights, policy.steps)
        batch = Batch(environment, spec, range(environment.count), training=False)
        cleanup.callback(batch.close)
        batch.load_statistics(policy.weights[0])
        seed_globals(derive(seed, "globals"))
        service = SlotRollouts(environment, spec, batch, controllers, rng, phase, level=-1)
        episodes = amount.collect(service, rng)
    return [_trajectory(episode, spec, controllers[-1]) for episode in episodes]


def _trajectory(episode: Transitions, spec: Spec, bottom: Controller) -> Trajectory:
    observations = np.vstack([episode.observation, episode.next_observation[-1:]])
    actions = bottom.handed_down(episode.observation, episode.directive, episode.action)
    return Trajectory(
        observations=spec.observations.decode(observations),
        actions=[spec.actions.decode(action) for action in actions],
        rewards=episode.reward,
        terminated=bool(episode.end[-1] & End.TERMINATED),
    )
