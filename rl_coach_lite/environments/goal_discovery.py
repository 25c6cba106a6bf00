"""Works out, from one trial reset, what the goal in an environment's `info` is about."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.spaces import leaves
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.info_goal import InfoGoal, box_of_entries

log = logging.getLogger(__name__)
RADIUS_SHARE = 0.05  # of the task's size, for a radius that has to be guessed


def find_info_goal(
    config: Env, task: Any, space: Space[Any], info: Mapping[str, Any]
) -> InfoGoal | None:
    """The goal that a reset's `info` holds. None if it has none, or the observation has it too.

    Args:
        config: The environment's settings.
        task: The unwrapped environment.
        space: Its observation space.
        info: What its reset gave.
    """
    key = config.goal_key
    if key is None or info.get(key) is None:
        return None
    if any(part in ("desired_goal", key) for path, _ in leaves(space) for part in path):
        return None
    return goal_like(config, task, space, info[key])


def goal_like(config: Env, task: Any, space: Space[Any], goal: Any) -> InfoGoal | None:
    """How goals like `goal` relate to the observation. None stands for any observation."""
    assert config.goal_key
    is_observation = goal is None or _is_observation(goal, space)
    goal_space = space if is_observation else _space_of_array(goal)
    if goal_space is None:
        return None
    entries = _achieved_entries(config, task, space, goal_space, is_observation)
    if entries and is_observation:
        goal_space = box_of_entries(space, entries)
    return InfoGoal(config.goal_key, goal_space, entries, is_observation)


def info_goal_radius(
    config: Env,
    goal: InfoGoal,
    task: Any,
    first_row: np.ndarray,
    layout: ObservationLayout,
    has_success: bool,
) -> float | None:
    """The default tolerance of goals in this environment. Logs how its goal is read.

    A radius is guessed only if the environment judges success itself, so that no score rests on it.
    """
    notice = f"The goal in info[{goal.key!r}] is added to the observation as 'desired_goal'."
    if goal.entries is None:
        log.info("%s", notice)
        return None
    start, stop = goal.entries
    is_whole = config.goal_entries == "all" and goal.is_observation
    if is_whole:
        notice += " The whole observation is the 'achieved_goal'."
    else:
        notice += f" Entries {start} to {stop - 1} of the observation are the 'achieved_goal'."
    if _is_ogbench_maze(task):
        log.info("%s", notice)
        return float(task._goal_tol)
    guesses_entries = not is_whole and config.goal_entries != goal.entries
    if guesses_entries:
        notice += " If they are not, set env.goal_entries."
    radius = _guess_radius(first_row, layout) if has_success else None
    if radius and is_whole:
        # The directives that are made for whole observations take no radius, so this is no warning.
        notice += f" If a goal level needs a tolerance and has none, it guesses {radius:g}."
    elif radius:
        notice += f" A goal level without a tolerance takes {radius:g}, which is a guess."
    is_doubtful = not is_whole and (guesses_entries or radius)
    log.log(logging.WARNING if is_doubtful else logging.INFO, "%s", notice)
    return radius


def _is_observation(goal: Any, space: Space[Any]) -> bool:
    if isinstance(goal, bool | np.bool_):  # a flag, such as for "a goal was scored"
        return False
    layout = ObservationLayout(space)
    row = np.zeros(layout.width, layout.dtype)
    try:
        layout.encode(goal, {}, row)
        layout.check_bounds(row)
    except InputError:
        return False
    return True


def _space_of_array(goal: Any) -> spaces.Box | None:
    """None for what is no array of numbers, such as a goal's name or its number in a list."""
    try:
        array = np.asarray(goal)
    except ValueError:
        return None
    if array.dtype.kind not in "fiub" or not array.ndim or not array.size:
        return None
    if array.dtype == np.uint8:
        return spaces.Box(0, 255, array.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, array.shape)


def _achieved_entries(
    config: Env, task: Any, space: Space[Any], goal_space: Space[Any], is_observation: bool
) -> tuple[int, int] | None:
    """As the settings say, or as OGBench has it, or else the first as many as the goal has."""
    size = _flat_size(space)
    goal_size = _flat_size(goal_space)
    if config.goal_entries == "all" and is_observation and size:
        return 0, size
    if isinstance(config.goal_entries, tuple):
        start, stop = config.goal_entries
        if not (start < stop <= size and (is_observation or stop - start == goal_size)):
            raise InputError(
                f"env.goal_entries is {config.goal_entries}, which does not fit the observation "
                f"{space} and the goal {goal_space}."
            )
        return config.goal_entries
    if not 0 < goal_size <= size:
        return None
    if not _is_ogbench_maze(task):
        return 0, goal_size
    if hasattr(task, "get_agent_ball_xy"):  # the ball's 7 coordinates come last
        return task.model.nq - 7, task.model.nq - 5
    return 0, 2


def _flat_size(space: Space[Any]) -> int:
    """The length of a flat Box. 0 for any other space."""
    if isinstance(space, spaces.Box) and len(space.shape) == 1:
        return space.shape[0]
    return 0


def _is_ogbench_maze(task: Any) -> bool:
    return type(task).__module__ == "ogbench.locomaze.maze"


def _guess_radius(first_row: np.ndarray, layout: ObservationLayout) -> float | None:
    """A share of the goals' range or, if that is less, of the way to the first goal."""
    achieved = layout.columns(["achieved_goal"])
    desired = layout.columns(["desired_goal"])
    numbers = layout.numbers(first_row)
    low, high = layout.bounds()
    sizes = [np.max((high - low)[achieved]), np.linalg.norm(numbers[desired] - numbers[achieved])]
    usable = [size for size in sizes if 0 < size < np.inf]
    if not usable:
        return None
    return float(f"{RADIUS_SHARE * min(usable):.2g}")
