"""`make_env` and `make_model`: environments and models for use outside a run."""

from typing import Any

from rl_coach_lite.config.lookup import EnvSource, with_environment
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.environments.config import Env
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.models.environments import ModelEnv
from rl_coach_lite.models.making import build_model, check_model
from rl_coach_lite.snapshots import Snapshotting


def make_env(
    env: EnvSource | Env, /, max_episode_steps: int | None = None, **args: Any
) -> Snapshotting:
    """A `gymnasium.Env` with `snapshot()` and `restore(blob)`."""
    config = env if isinstance(env, Env) else Env(source=env)
    config = with_environment(config, None, args, max_episode_steps)
    args = config.args_for(EVALUATION)
    return Snapshotting(config.build(args), config.short_name, args)


def make_model(
    env: EnvSource | Env, model: WorldModel, /, max_episode_steps: int | None = None, **args: Any
) -> ModelEnv:
    """A `gymnasium.Env` with `state`, `set_state`, and `reward` and `terminated` over batches."""
    if not isinstance(model, WorldModel):
        raise InputError(
            f"make_model needs a WorldModel, such as WorldModel(kind='true'), not {model!r}."
        )
    config = env if isinstance(env, Env) else Env(source=env)
    config = with_environment(config, None, args, max_episode_steps)
    check_model(model, config)
    return build_model(model, config, model.seed or 0)
