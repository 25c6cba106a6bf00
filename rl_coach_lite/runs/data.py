"""Gives a run its logged episodes, and sees that a resume has the same ones."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.dataset import Dataset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.spaces import leaves
from rl_coach_lite.datasets.fitting import space_of
from rl_coach_lite.datasets.logs import ACTIONS, GOALS, MASKS, OBSERVATIONS, RawLogs
from rl_coach_lite.datasets.reading import read_logs
from rl_coach_lite.datasets.rows import as_dataset, has_goals
from rl_coach_lite.environments.goal_contract import ACHIEVED, DESIRED
from rl_coach_lite.environments.goal_discovery import goal_like
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.levels.binding import naming
from rl_coach_lite.runs.sources import first_contact

log = logging.getLogger(__name__)
SAVER = "data"  # the path of what a checkpoint records of the data
MEASURED_STEPS = 10_000  # from which the length of a step is estimated


class RunData(NamedTuple):
    """A run's logs, with its preset and spec as they are once the logs are known."""

    dataset: Dataset
    preset: Preset
    spec: Spec

    def record(self) -> State:
        """What a checkpoint holds in place of the data."""
        return {
            "sha256": self.dataset.sha256,
            "episodes": self.dataset.episodes,
            "steps": self.dataset.steps,
            "sources": list(self.preset.data),
        }


def check_sources_of_experience(preset: Preset, needs_environment: bool) -> None:
    """Refuses a run that has nothing to learn from, or nowhere to take its steps."""
    if not preset.data and (preset.steps == 0 or not preset.env.is_given):
        reason = "steps=0" if preset.env.is_given else "no environment"
        raise InputError(
            f"With {reason}, a run learns from logged episodes alone. Name them with --data SOURCE."
        )
    if preset.data and preset.steps == 0 and preset.updates == 0:
        raise InputError("With steps=0 and updates=0, the run has nothing to do.")
    if not preset.env.is_given and (preset.steps or needs_environment):
        what = f"its {preset.steps:,} steps" if preset.steps else "workers, pictures or -asc"
        raise InputError(f"The run has no environment for {what}. Name one with -lvl ENV.")


def open_data(preset: Preset, spec: Spec | None) -> RunData:
    """Reads the preset's data. `spec` is that of its environment, if it has one."""
    if spec and spec.players:
        raise InputError(f"Logged data is one player's, and {spec.name} has several.")
    with first_contact():
        logs = read_logs(preset.data, preset.env, spec)
    log.info(
        "The data has %s steps in %s episodes (sha256 %.12s).",
        f"{logs.steps:,}",
        f"{len(logs.last_rows):,}",
        logs.sha256,
    )
    if spec is None:
        preset, spec = _without_environment(preset, logs)
    goal = spec.info_goal
    if goal and not has_goals(logs, spec):
        can_be_reached = goal.entries is not None or goal.is_observation
        if not (can_be_reached and _seeks_goals(preset)):
            raise InputError(
                f"The data {logs.lacking.get(GOALS, logs.files[0].name)} lacks the goal that "
                f"{spec.name} gives in info[{goal.key!r}]. Use a preset whose top level seeks "
                "goals, or learn without seeing them: -cp env.goal_key=None."
            )
    return RunData(as_dataset(logs, spec), preset, spec)


def share_data(levels: Sequence[LevelTrainer], dataset: Dataset) -> None:
    """Gives every level the logs. Refuses a run in which nothing can learn from them."""
    takers = []
    for level in levels:
        with naming(f"Level {level.name!r}", needed=len(levels) > 1):
            takers.append(level.use_data(dataset))
    left_out = [
        f"{type(agent).__name__} (level {level.name!r})"
        for level, names in zip(levels, takers, strict=True)
        for agent in level.controller.learners()
        if not names
    ]
    if not any(takers):
        raise InputError(
            f"{', '.join(left_out) or 'This preset'} cannot learn from logged data. Agents with a "
            "replay memory can, such as IQL, and so can BehaviorCloning."
        )
    for name in left_out:
        log.warning("%s cannot learn from logged data, and will learn only from steps.", name)


def check_same_data(stored: State | None, present: State | None, same_run: bool) -> None:
    """Refuses to go on from a checkpoint with other data than it has learned from.

    Both are results of `RunData.record`, or None for a run without data.
    """
    if (stored and stored["sha256"]) == (present and present["sha256"]):
        return
    anew = "start a new run (-e NAME) from its networks, with -crd SOURCE --weights-only"
    if not same_run:
        anew = "add --weights-only"
    if stored is None:
        raise InputError(f"The stored run had no data. Leave out --data, or {anew}.")
    problem = "no data is given" if present is None else f"this is other data: {_named(present)}"
    raise InputError(
        f"The stored run learns from the data {_named(stored)}, and {problem}. Give the same "
        f"data with --data, or {anew}."
    )


def _named(record: State) -> str:
    sources = ", ".join(record["sources"][:3]) + (", ..." if len(record["sources"]) > 3 else "")
    return f"{sources} ({record['steps']:,} steps, sha256 {record['sha256']:.12})"


def _seeks_goals(preset: Preset) -> bool:
    """Whether the top level reads a goal from the observation."""
    directive = next(iter(preset.stack.values())).settled().directive
    return directive is not None and getattr(directive, "desired", DESIRED) == DESIRED


def _without_environment(preset: Preset, logs: RawLogs) -> tuple[Preset, Spec]:
    """The spec of the logs. The preset records what a later environment must do to agree."""
    env = preset.env
    observation_space = space_of(logs, OBSERVATIONS)
    action_space = space_of(logs, ACTIONS)
    if isinstance(action_space, spaces.Box) and not (logs.spaces or env.action_bounds):
        low = tuple(action_space.low.ravel().tolist())
        high = tuple(action_space.high.ravel().tolist())
        env = env.replace(action_bounds=(low, high))
    spec = Spec("the data", observation_space, env.bounded(action_space))
    has_masks = MASKS in logs.columns or (OBSERVATIONS, env.mask_key) in logs.columns
    if has_masks and spec.actions.shape.choices:
        spec = replace(spec, mask_key=env.mask_key)

    observes_goal = any(DESIRED in path for path, _ in leaves(observation_space))
    wants_goal = GOALS in logs.columns or _seeks_goals(preset)
    if env.goal_key and wants_goal and not observes_goal:
        env = env.replace(goal_entries=env.goal_entries or "all")
        logged_goal = logs.columns[GOALS][0] if GOALS in logs.columns else None
        spec = replace(spec, info_goal=goal_like(env, None, observation_space, logged_goal))
    spec = replace(spec, goal_radius=_step_length(as_dataset(logs, spec), spec))
    return preset.replace(env=env), spec


def _step_length(data: Dataset, spec: Spec) -> float | None:
    """The median distance that the achieved goal moves in a step in which it moves at all."""
    layout = spec.observations
    if not any(field.is_under(ACHIEVED) for field in layout.fields):
        return None
    columns = layout.columns([ACHIEVED])
    count = min(MEASURED_STEPS, math.ceil(2**24 / layout.width))
    rows = data.row_of_step(np.linspace(0, data.steps - 1, count).astype(int))
    before = layout.numbers(data.observations(rows))[:, columns]
    after = layout.numbers(data.observations(rows + 1))[:, columns]
    lengths = np.linalg.norm(after - before, axis=1)
    if not lengths.any():
        return None
    return float(f"{np.median(lengths[lengths > 0]):.2g}")
