"""`Spec`: what a run needs to know about an environment without building it."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from gymnasium import Space
from gymnasium.spaces import Box

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.kept_info import KeptValue
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.spaces import space_from_data, space_to_data
from rl_coach_lite.environments.goal_contract import (
    FrozenModel,
    GoalContract,
    GoalFindings,
    GoalRegion,
    Judge,
)
from rl_coach_lite.environments.info_goal import InfoGoal, InfoGoalLayout

_SPACES = ("observation_space", "action_space")
_RECORDS: dict[str, type[FrozenModel]] = {"goal_contract": GoalContract, "goal_region": GoalRegion}


@dataclass(frozen=True)
class Spec:
    """An environment's spaces, and what one trial step has shown of it. Checkpoints store it."""

    name: str
    """The environment's name, for messages."""
    observation_space: Space[Any]
    """As the environment has it."""
    action_space: Space[Any]
    """As the environment has it."""
    mask_key: str = ""
    """Where the action mask is in the observation or in `info`. Empty if there is no mask."""
    goal_radius: float | None = None
    """The distance along the first axis at which a goal environment's reward drops."""
    fps: float | None = None
    """Steps in a second of real time."""
    wrapper_statistics: tuple[str, ...] = ()
    """The names of the running statistics that its wrappers keep."""
    info_goal: InfoGoal | None = None
    """How it gives its goal, if that is in `info` and not in the observation."""
    goal_contract: GoalContract | None = None
    """How to call its `compute_reward`, if a level needs that."""
    goal_region: GoalRegion | None = None
    """Where its `compute_reward` counts a goal as reached."""
    goal_info: tuple[KeptValue, ...] = ()
    """The values of `info` that rows keep, because its `compute_reward` reads `info`."""
    players: "dict[str, Spec]" = field(default_factory=dict)
    """In a game of several players, the spec of each by its name. The rest is the first one's."""
    judge: Judge | None = field(default=None, compare=False, repr=False)
    """Calls `compute_reward`, in a process that learns. It alone is not stored."""

    @property
    def goal_findings(self) -> GoalFindings:
        """All that probing its `compute_reward` has shown."""
        return GoalFindings(self.goal_contract, self.goal_region, self.goal_radius, self.goal_info)

    def with_goals(self, findings: GoalFindings) -> "Spec":
        """This spec with `findings` as its `goal_findings`."""
        return replace(self, **findings._asdict())

    @cached_property
    def actions(self) -> ActionLayout:
        """How an action is laid out in a row."""
        return ActionLayout(self.action_space)

    @cached_property
    def observations(self) -> ObservationLayout:
        """How an observation, with its action mask and any goal from `info`, lies in a row."""
        if self.info_goal:
            space = self.observation_space
            return InfoGoalLayout(space, self.mask_key, self.actions, self.info_goal)
        return ObservationLayout(
            self.observation_space, self.mask_key, self.actions, self.goal_info
        )

    def mismatch(self, other: "Spec", may_gain_mask: bool = False) -> str | None:
        """Why what was learned in this environment does not fit `other`, or None if it does.

        A policy can obey a mask that it was not trained with, but stored transitions have no room
        for one. `may_gain_mask` says that only the policy is used.
        """
        for name, own in self.players.items():
            if name in other.players and (why := own.mismatch(other.players[name], may_gain_mask)):
                return why
        if self._network_form() != other._network_form():
            return f"{self} but {other}"
        if self.mask_key and not other.mask_key:
            return (
                f"it was trained with an action mask, which {other.name} does not give. Put one in "
                f"info[{self.mask_key!r}] from the reset on, or add the method action_masks()"
            )
        if self.mask_key != other.mask_key and not may_gain_mask:
            return f"{self} but {other}"
        return None

    def _network_form(self) -> tuple[Any, ...]:
        """What the shapes of networks depend on."""
        layout = self.observations
        leaves = []
        for leaf in layout.fields + layout.images:
            # A box may have other bounds, but one-hot inputs need the same choices.
            form = leaf.space.shape if isinstance(leaf.space, Box) else leaf.space
            leaves.append((leaf.path, form))
        return leaves, len(layout.images), self.actions.shape

    def __str__(self) -> str:
        goal = f", a goal in info[{self.info_goal.key!r}]" if self.info_goal else ""
        return (
            f"{self.name} has observations {self.observation_space}{goal} and actions "
            f"{self.action_space}{' with a mask' if self.mask_key else ''}"
        )

    def to_data(self) -> dict[str, Any]:
        """The spec as plain data, for a checkpoint or a message."""
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        del data["judge"], data["players"]
        if self.players:
            data["players"] = [[name, own.to_data()] for name, own in self.players.items()]
        for name in _SPACES:
            data[name] = space_to_data(data[name])
        if self.info_goal:
            data["info_goal"] = self.info_goal.to_data()
        for name in _RECORDS:
            if data[name]:
                data[name] = data[name].model_dump()
        data["goal_info"] = [value.model_dump() for value in self.goal_info]
        return data

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Spec":
        """The spec that `to_data` stored. Fields that `data` lacks get their defaults."""
        values = dict(data)
        for name in _SPACES:
            values[name] = space_from_data(data[name])
        values["wrapper_statistics"] = tuple(data.get("wrapper_statistics", ()))
        if data.get("info_goal"):
            values["info_goal"] = InfoGoal.from_data(data["info_goal"])
        for name, kind in _RECORDS.items():
            if data.get(name):
                values[name] = kind.model_validate(data[name])
        values["goal_info"] = tuple(map(KeptValue.model_validate, data.get("goal_info", ())))
        values["players"] = {name: Spec.from_data(own) for name, own in data.get("players", ())}
        return Spec(**values)
