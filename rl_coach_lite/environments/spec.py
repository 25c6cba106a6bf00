"""What a run needs to know about an environment without building it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gymnasium import Space
from gymnasium.spaces import Box

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.spaces import space_from_data, space_to_data


@dataclass(frozen=True)
class Spec:
    name: str
    observation_space: Space[Any]
    action_space: Space[Any]
    mask_key: str = ""  # empty if there is no action mask
    goal_radius: float | None = None  # where a goal task's sparse reward changes
    fps: float | None = None  # steps in a second of real time

    @cached_property
    def actions(self) -> ActionLayout:
        return ActionLayout(self.action_space)

    @cached_property
    def observations(self) -> ObservationLayout:
        return ObservationLayout(self.observation_space, self.mask_key, self.actions)

    def misfit(self, other: "Spec") -> str | None:
        """Why a policy for this environment cannot act in `other`, if it cannot."""

        def form(spec: Spec) -> list[Any]:
            fields = spec.observations.fields + spec.observations.images
            # A box may have other bounds, but one-hot inputs need the same choices.
            seen = [
                (f.path, f.space.shape if isinstance(f.space, Box) else f.space) for f in fields
            ]
            return [seen, len(spec.observations.images), spec.actions.shape, spec.mask_key]

        return None if form(self) == form(other) else f"{self} but {other}"

    def __str__(self) -> str:
        return (
            f"{self.name} has observations {self.observation_space} and actions "
            f"{self.action_space}{' with a mask' if self.mask_key else ''}"
        )

    def to_data(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "observation_space": space_to_data(self.observation_space),
            "action_space": space_to_data(self.action_space),
            "mask_key": self.mask_key,
            "goal_radius": self.goal_radius,
            "fps": self.fps,
        }

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Spec":
        spaces = {key: space_from_data(data[key]) for key in ("observation_space", "action_space")}
        return Spec(**{**data, **spaces})
