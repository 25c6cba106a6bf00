"""`Env`: which environment a preset trains on, and how it is run."""

import copy
from collections.abc import Callable
from typing import Annotated, Any, Literal

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.config_data import code_name, to_data
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume
from rl_coach_lite.environments.atari import Atari
from rl_coach_lite.environments.games import library_game
from rl_coach_lite.environments.instances import OPEN, InUseError
from rl_coach_lite.environments.layers import layers
from rl_coach_lite.environments.making import build, full_id
from rl_coach_lite.environments.masks import MASK_METHOD

SUCCESS_KEYS = ("is_success", "success")
# Settings that act on one environment at a time, which a vector entry point does not allow.
_NOT_FOR_VECTORS = (
    "preprocessing",
    "success_on_termination",
    "reset_on_success",
    "training_limit",
    "log_info",
    "own_process",
    "restarts",
    "single_instance",
    "action_bounds",
)
_SHAPES_OBSERVATIONS = FixedOnResume("it shapes the stored observations")
_SHAPES_SLOTS = FixedOnResume("the stored episodes were played with it", weights_still_fit=True)


def short_name_of(source: str) -> str:
    """An environment's name without its file or module. A PettingZoo game's is that of the game."""
    return library_game(source) or source.rpartition(":")[2]


class PerSlot(Config):
    """An argument of the environment that differs between its instances, such as a port.

    The training instances are numbered from 0, as slot * `Env.count` + row.

    Example:
        ```python
        Env(source=Simulator, args={"port": PerSlot(first=9000)}, count=4)
        ```
    """

    first: int | None = None
    """Instance i gets `first + i * step`."""
    step: int = 1
    """The difference between the values of two neighbouring instances."""
    values: tuple[Any, ...] = ()
    """In place of `first`: instance i gets `values[i]`."""
    evaluation: Any = None
    """What the evaluation environment gets. By default `first - step`."""

    def model_post_init(self, context: object) -> None:
        """Checks that the settings give every instance a value."""
        if (self.first is None) == (not self.values):
            raise ValueError("give either first or values")
        if self.values and self.evaluation is None:
            raise ValueError("with values, give the evaluation environment's too: evaluation=")

    def for_instance(self, instance: int) -> Any:
        """The argument's value for one instance.

        Args:
            instance: Its number, or -1 for the evaluation environment.
        """
        if instance < 0 and self.evaluation is not None:
            return self.evaluation
        if self.first is not None:
            return self.first + instance * self.step
        if instance >= len(self.values):
            raise InputError(f"PerSlot has {len(self.values)} values, and the run needs more.")
        return self.values[instance]


class Env(Config):
    """The environment of a preset, with the settings of how it is built and run.

    Example:
        ```python
        Env(source="Pendulum-v1", args={"g": 9.81}, count=8, max_episode_steps=100)
        ```
    """

    source: Annotated[
        str | Callable[..., Any],
        FixedOnResume("a run's logs are those of one environment", new_run_may_change=True),
    ] = ""
    """A Gymnasium or gym id, `module:Name`, `file.py:Name`, or a class or factory, which may make a
    PettingZoo game; or one of RL Coach's level names, such as `hopper`. A run that learns from data
    alone needs none."""
    args: dict[str, Any] = {}  # noqa: RUF012  (pydantic copies defaults)
    """Its keyword arguments."""
    preprocessing: Annotated[
        Atari | None, FixedOnResume("it shapes the stored observations", whole=False)
    ] = None
    """`Atari()` for the usual grey, skipped and stacked frames."""
    count: Annotated[PositiveInt, _SHAPES_SLOTS] = 1
    """Environments in each slot."""
    vector: Annotated[bool, _SHAPES_SLOTS] = False
    """Train on the id's vector entry point, which steps all `count` in one call."""
    max_episode_steps: PositiveInt | None = None
    """A time limit, in place of the registered one."""
    evaluation_limit: PositiveInt = 10_000
    """Steps after which an evaluation's or a rollout's episode is cut off, lest it never end."""
    evaluation_count: PositiveInt | None = None
    """Copies that play a greedy evaluation's episodes side by side. By default 25 where that is
    known to give the same episodes, and elsewhere 1."""
    success_key: str | None = None
    """The `info` key that means success. By default `is_success` or `success`."""
    success_on_termination: bool = False
    """An episode succeeds if it terminates, for a task like MountainCar whose `info` is silent."""
    reset_on_success: bool = False
    """Truncate training episodes at their first success. Evaluations always run to the end."""
    training_limit: PositiveInt | None = None
    """Truncate training episodes after this many steps, to see more starts."""
    log_info: Annotated[
        tuple[str, ...],
        FixedOnResume("it names the columns of episodes.csv", new_run_may_change=True),
    ] = ()
    """`info` keys whose last value in each episode goes into episodes.csv."""
    mask_key: str = "action_mask"
    """The key of the action mask, in the observation or in `info`."""
    mask_method: Annotated[str | None, AbsentMeans(None)] = MASK_METHOD
    """The method that gives the action mask where `mask_key` does not. None calls no method."""
    goal_key: Annotated[str | None, AbsentMeans(None), _SHAPES_OBSERVATIONS] = "goal"
    """The `info` key in which a reset may give the episode's goal. Levels then see the goal as the
    observation's `desired_goal`. None looks for no goal there."""
    goal_entries: Annotated[
        tuple[NonNegativeInt, PositiveInt] | Literal["all"] | None, _SHAPES_OBSERVATIONS
    ] = None
    """The start and stop of the observation's entries that such a goal is about. By default they
    are the position in OGBench's mazes, and elsewhere the first as many as the goal has. With
    "all", a goal that is an observation counts whole, in those mazes too."""
    action_bounds: Annotated[
        tuple[tuple[float, ...], tuple[float, ...]] | None,
        FixedOnResume("it gives the stored networks' actions their meaning"),
    ] = None
    """The lowest and the highest value of each entry of a Box action, in place of the space's. A
    run without an environment sets it to the range of the logged actions."""
    check_bounds: bool = True
    """Refuse an environment whose first observations lie outside their space's bounds."""
    snapshots: bool = True
    """Turn off for a simulator that does not repeat: a resume then starts new episodes."""
    single_instance: bool = False
    """It exists only once, as a robot does. It is opened once, training and evaluation take turns
    on it, and it has no snapshots."""
    own_process: bool = False
    """Run every instance in a process of its own. They then step at the same time."""
    restarts: NonNegativeInt = 0
    """Times in a row that a failed instance is rebuilt. Above 0, implies `own_process`."""
    timeout: PositiveFloat = 120
    """Seconds after which a call to an instance in its own process counts as hung."""

    @field_validator("source")
    @classmethod
    def _as_full_id(cls, source: Any) -> Any:
        """Runs record the id, so `hopper` and `Hopper-v5` are one environment."""
        return full_id(source) if isinstance(source, str) else source

    def model_post_init(self, context: object) -> None:
        """Refuses settings that exclude each other."""
        if self.single_instance and (self.count > 1 or self.per_slot_arguments):
            raise ValueError("with single_instance, count must be 1 and no argument a PerSlot")
        if self.evaluation_count and self.evaluation_count > 1:
            self.require_alike("evaluation_count")
        if not self.vector:
            return
        if not isinstance(self.source, str):
            raise ValueError("vector needs a registered id as the source")
        for name in _NOT_FOR_VECTORS:
            if getattr(self, name):
                raise ValueError(f"{name} works on single environments, so vector must be off")
        self.require_alike("vector")

    @property
    def is_given(self) -> bool:
        """Whether there is an environment at all."""
        return self.source != ""

    @property
    def name(self) -> str:
        """The id, or the name of the class or factory."""
        return self.source if isinstance(self.source, str) else code_name(self.source)

    @property
    def short_name(self) -> str:
        """The name without its file or module, which may lie elsewhere on another machine."""
        return short_name_of(self.name)

    @property
    def success_keys(self) -> tuple[str, ...]:
        """The `info` keys that may mean success. The first that a step gives counts."""
        return (self.success_key,) if self.success_key else SUCCESS_KEYS

    @property
    def takes_snapshots(self) -> bool:
        """False for a single instance too: setting its attributes would not move a robot."""
        return self.snapshots and not self.single_instance

    @property
    def per_slot_arguments(self) -> list[str]:
        """The names of the arguments that differ between instances."""
        return [key for key, value in self.args.items() if isinstance(value, PerSlot)]

    def bounded(self, space: gymnasium.Space[Any]) -> gymnasium.Space[Any]:
        """An action space with any `action_bounds` in place of its own.

        Args:
            space: The environment's.
        """
        if self.action_bounds is None:
            return space
        low, high = self.action_bounds
        if not (isinstance(space, Box) and space.low.size == len(low) == len(high)):
            raise InputError(
                f"The run's actions are a Box of {len(low)} entries (env.action_bounds), but "
                f"those of {self.name or 'the data'} are {space}."
            )
        bounds = np.array([low, high], space.dtype).reshape(2, *space.shape)
        return Box(bounds[0], bounds[1], dtype=bounds.dtype.type)

    def require_alike(self, who: str) -> None:
        """Refuses an environment that cannot be built several times with the same arguments.

        Args:
            who: What needs the copies, for the message.
        """
        if self.single_instance:
            raise InputError(f"{who} needs copies of {self.name}, which has a single instance.")
        if keys := self.per_slot_arguments:
            raise InputError(f"{who} needs copies that are alike, but {keys[0]!r} is a PerSlot.")

    def same_as(self, other: "Env") -> bool:
        """Whether two configs differ in nothing but `render_mode`.

        Args:
            other: The config to compare with.
        """
        settings = to_data(self.replace(args={}))
        return self._builds_same(other) and settings == to_data(other.replace(args={}))

    def require_free(self) -> None:
        """Raises `InUseError` if this environment is known to exist once, and is open."""
        for instance in OPEN:
            if (instance.exists_once or self.single_instance) and self._builds_same(
                instance.config
            ):
                raise InUseError(instance)

    def build(self, args: dict[str, Any]) -> gymnasium.Env[Any, Any]:
        """A new environment, with its preprocessing and its time limit.

        Args:
            args: Its keyword arguments, from `args_for`.

        Raises:
            InputError: There is none, or it exists only once and is open already.
        """
        if not self.is_given:
            raise InputError("This run has no environment. Name one with -lvl ENV, or env=.")
        self.require_free()
        make = self.preprocessing.build if self.preprocessing else build
        env = make(self.source, args, self.max_episode_steps)
        innermost = layers(env)[-1]
        for instance in OPEN:
            if instance.innermost is innermost:
                raise InUseError(instance)
        return env

    def args_for(self, instance: int) -> dict[str, Any]:
        """The keyword arguments of one instance.

        Args:
            instance: Its number, or -1 for the evaluation environment.
        """
        args = {}
        for key, value in self.args.items():
            if isinstance(value, PerSlot):
                args[key] = value.for_instance(instance)
            elif isinstance(value, list | dict | np.ndarray):
                args[key] = copy.deepcopy(value)  # the instance may change it in place
            else:
                args[key] = value
        return args

    def _builds_same(self, other: "Env") -> bool:
        if self.source != other.source:
            return False
        ours = to_data({**self.args, "render_mode": None})
        return bool(ours == to_data({**other.args, "render_mode": None}))
