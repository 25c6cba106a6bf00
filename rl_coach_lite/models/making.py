"""Builds and checks a world model of an environment."""

from contextlib import closing

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import EVALUATION, Weights
from rl_coach_lite.environments.config import Env
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.models.environments import LearnedEnv, ModelEnv
from rl_coach_lite.snapshots import Snapshotting


def build_model(config: WorldModel, env: Env, seed: int) -> ModelEnv:
    """The model that `config` describes, on a new copy of `env`."""
    env.require_alike("A model")
    args = env.args_for(EVALUATION)
    real = Snapshotting(env.build(args), env.short_name, args)
    if config.learns:
        return LearnedEnv(real, config, seed)
    return ModelEnv(real, config, seed)


def check_world_model(config: WorldModel, env: Env, needs_horizon: bool = False) -> None:
    """Builds a world model once, so that one that cannot work is refused before training.

    Args:
        config: The model.
        env: The real environment.
        needs_horizon: Nothing else limits the length of its episodes, so it must know a time limit.

    Raises:
        InputError: If the environment lacks what the model needs.
    """
    with closing(build_model(config, env, 0)) as model:
        if model.factors:
            with closing(build_model(config, env, 0)) as second:
                model.bias.require_unshared(second.bias)
        if needs_horizon and isinstance(model, LearnedEnv) and not model.horizon:
            raise InputError(
                f"A learned model cannot tell when {env.name} truncates an episode. Give "
                "--max-episode-steps, or the oracle's Rollouts a length."
            )
        model.reset()


def world_model_env(config: WorldModel, seed: int, weights: Weights, env: Env) -> Env:
    """Returns an environment config whose instances are a world model, in the job's own process.

    Args:
        config: The model.
        seed: Of an inaccurate model's errors.
        weights: A learned model's, from `WorldModelLearner.weights`.
        env: The real environment.
    """

    def build() -> ModelEnv:
        model = build_model(config, env, seed)
        if isinstance(model, LearnedEnv):
            model.load(weights)
        return model

    build.__qualname__ = f"the model of {env.name}"
    return Env(
        source=build,
        snapshots=False,
        # A learned model does not move the real copy inside it, whose mask would be out of date.
        mask_method=None if config.learns else env.mask_method,
        success_key=env.success_key,
        reset_on_success=env.reset_on_success,
        training_limit=env.training_limit,
        evaluation_limit=max(env.evaluation_limit, env.max_episode_steps or 0),
    )
