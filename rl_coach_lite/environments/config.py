"""Which environment a preset trains on, and how it is run."""

import copy
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from rl_coach_lite.core.config import Config, code_name
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.atari import Atari
from rl_coach_lite.environments.making import build

_ROW_BY_ROW = (
    *("preprocessing", "reset_on_success", "training_limit"),
    *("log_info", "own_process", "restarts"),
)


class PerSlot(Config):
    """An argument that differs between instances, such as a port.

    Instance i (slot * `Env.count` + row) gets `first + i * step`, or `values[i]`. The evaluation
    environment gets `evaluation`, which by default is `first - step`.
    """

    first: int | None = None
    step: int = 1
    values: tuple[Any, ...] = ()
    evaluation: Any = None

    def model_post_init(self, context: object) -> None:
        if (self.first is None) == (not self.values):
            raise ValueError("give either first or values")
        if self.values and self.evaluation is None:
            raise ValueError("with values, give the evaluation environment's too: evaluation=")

    def for_instance(self, instance: int) -> Any:
        if instance < 0 and self.evaluation is not None:
            return self.evaluation
        if self.first is not None:
            return self.first + instance * self.step
        if instance >= len(self.values):
            raise InputError(f"PerSlot has {len(self.values)} values, and the run needs more.")
        return self.values[instance]


class Env(Config):
    source: str | Callable[..., Any]
    """A Gymnasium or gym id, `module:Name`, `file.py:Name`, or a class or factory."""
    args: dict[str, Any] = {}  # noqa: RUF012  (pydantic copies defaults)
    """Its keyword arguments."""
    preprocessing: Atari | None = None
    count: PositiveInt = 1
    """Environments in each slot."""
    vector: bool = False
    """Train on the id's vector entry point, which steps all `count` in one call."""
    max_episode_steps: PositiveInt | None = None
    """A time limit, in place of the registered one."""
    evaluation_limit: PositiveInt = 10_000
    """Steps after which an evaluation's or a rollout's episode is cut off, lest it never end."""
    success_key: str | None = None
    """The `info` key that means success. By default `is_success` or `success`."""
    reset_on_success: bool = False
    """Truncate training episodes at their first success. Evaluations always run to the end."""
    training_limit: PositiveInt | None = None
    """Truncate training episodes after this many steps, to see more starts."""
    log_info: tuple[str, ...] = ()
    """`info` keys whose last value in each episode goes into episodes.csv."""
    mask_key: str = "action_mask"
    """The key of the action mask, in the observation or in `info`."""
    check_bounds: bool = True
    """Refuse an environment whose first observations lie outside their space's bounds."""
    snapshots: bool = True
    """Turn off for a simulator that does not repeat: a resume then starts new episodes."""
    own_process: bool = False
    """Run every instance in a process of its own. They then step at the same time."""
    restarts: NonNegativeInt = 0
    """Times in a row that a failed instance is rebuilt. Above 0, implies `own_process`."""
    timeout: PositiveFloat = 120
    """Seconds after which a call to an instance in its own process counts as hung."""

    def model_post_init(self, context: object) -> None:
        if not self.vector:
            return
        if not isinstance(self.source, str):
            raise ValueError("vector needs a registered id as the source")
        for name in _ROW_BY_ROW:
            if getattr(self, name):
                raise ValueError(f"{name} works on single environments, so vector must be off")
        self.require_alike("vector")

    @property
    def name(self) -> str:
        return self.source if isinstance(self.source, str) else code_name(self.source)

    @property
    def short_name(self) -> str:
        """Without the file or module, which may lie elsewhere on another machine."""
        return self.name.rpartition(":")[2]

    def require_alike(self, who: str) -> None:
        for key in [key for key, value in self.args.items() if isinstance(value, PerSlot)]:
            raise InputError(f"{who} needs copies that are alike, but {key!r} is a PerSlot.")

    def build(self, args: dict[str, Any]) -> gymnasium.Env[Any, Any]:
        make = self.preprocessing.build if self.preprocessing else build
        return make(self.source, args, self.max_episode_steps)

    def args_for(self, instance: int) -> dict[str, Any]:
        return {
            key: value.for_instance(instance) if isinstance(value, PerSlot) else _own(value)
            for key, value in self.args.items()
        }


def _own(value: Any) -> Any:
    """Each instance gets its own lists and arrays, which it may change in place."""
    return copy.deepcopy(value) if isinstance(value, list | dict | np.ndarray) else value
