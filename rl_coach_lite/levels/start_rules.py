"""Refuses a directive that is given where its rule's mask does not let it start."""

import numpy as np

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import ObservationSource
from rl_coach_lite.exploration.sampling import segments
from rl_coach_lite.levels.controllers import Controller


def check_starts(
    controller: Controller, world: ObservationSource, rows: np.ndarray, actions: np.ndarray
) -> None:
    """Raises `InputError` unless a level may start on the actions of the level above in `rows`."""
    observation = world.observation[rows]
    mask = controller.rule.mask(observation)
    if mask is None:
        return
    shape = ActionLayout(controller.rule.space).shape
    for column, part in enumerate(segments(shape.choices), shape.continuous):
        allowed = mask[:, part] != 0
        chosen = actions[:, column].astype(int)
        for index in np.flatnonzero(~allowed[np.arange(len(rows)), chosen]):
            if world.is_live(rows[index]):
                raise _refusal(controller, observation[index], allowed[index], chosen[index])


def _refusal(
    controller: Controller, observation: np.ndarray, allowed: np.ndarray, chosen: int
) -> InputError:
    seen = " ".join(str(controller.binding.spec.observations.decode(observation)).split())
    where = f"at the observation {seen:.300}"
    if not allowed.any():
        return InputError(
            f"No skill of level {controller.name!r} may start {where}. Let one start there, or "
            "leave one out of `starts`, so that it may start anywhere."
        )
    names = controller.rule.names or range(len(allowed))
    others = [names[number] for number in np.flatnonzero(allowed)]
    return InputError(
        f"Level {controller.name!r} was given the skill {names[chosen]!r}, which may not start "
        f"{where}. Those that may are {others}."
    )
