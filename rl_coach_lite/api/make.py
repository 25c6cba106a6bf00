"""`make_env` and `make_model`: environments and models of them, for use outside a run."""

from typing import Any

from rl_coach_lite.config.lookup import EnvSource, with_environment
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.core.seeding import preserved_global_generators
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.games import GameEnv
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.models.environments import ModelEnv
from rl_coach_lite.models.making import build_model, check_world_model
from rl_coach_lite.snapshots import Snapshotting


@preserved_global_generators()
def make_env(
    env: EnvSource | Env, /, max_episode_steps: int | None = None, **args: Any
) -> Snapshotting:
    """Builds an environment as a run would.

    Args:
        env: An id, "module:Name", "file.py:Name", a class or a factory; or an `Env`.
        max_episode_steps: A time limit, in place of the environment's.
        **args: Keyword arguments for the environment.

    Returns:
        A `gymnasium.Env` that also has `snapshot()` and `restore(blob)`.

    Raises:
        InputError: There is no such environment, or it does not take these arguments.
    """
    config = _config(env, args, max_episode_steps)
    own_args = config.args_for(EVALUATION)
    built = config.build(own_args)
    if isinstance(built, GameEnv):
        built.close()
        raise InputError(f"{config.name} is a game of several players, and this needs one.")
    return Snapshotting(built, config.short_name, own_args)


@preserved_global_generators()
def make_model(
    env: EnvSource | Env, model: WorldModel, /, max_episode_steps: int | None = None, **args: Any
) -> ModelEnv:
    """Builds a model of an environment: a true, an inaccurate or a learned copy.

    Args:
        env: The environment, in any form that `make_env` takes.
        model: The kind of copy, such as `WorldModel(kind="true")`.
        max_episode_steps: A time limit, in place of the environment's.
        **args: Keyword arguments for the environment.

    Returns:
        A `gymnasium.Env` that also has `state`, `set_state`, and `reward` and `terminated` over
        batches.

    Raises:
        InputError: No such model can be made of this environment.
    """
    if not isinstance(model, WorldModel):
        raise InputError(
            f"make_model needs a WorldModel, such as WorldModel(kind='true'), not {model!r}."
        )
    config = _config(env, args, max_episode_steps)
    check_world_model(model, config)
    return build_model(model, config, seed=0 if model.seed is None else model.seed)


def _config(env: EnvSource | Env, args: dict[str, Any], max_episode_steps: int | None) -> Env:
    if not isinstance(env, Env):
        env = Env(source=env)
    return with_environment(env, None, args, max_episode_steps)
