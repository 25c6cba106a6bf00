"""Observations and actions at a graph's edge, where each leaf of a space is one named tensor."""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.spaces import Leaf, Path, assemble, leaves
from rl_coach_lite.environments.info_goal import InfoGoalLayout
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export.tracing.array import Recording


class Port(NamedTuple):
    """An input or output of a graph, as `policy.json` lists it."""

    name: str
    path: Path  # the keys and indices that lead to the leaf
    shape: tuple[int, ...]  # without the batch
    dtype: str


def describe_ports(spec: Spec) -> dict[str, Any]:
    """The entries of `policy.json` that say what the environment gives and takes."""
    entries: dict[str, Any] = {
        "observation": [port._asdict() for port in _ports("observation", spec.observation_space)],
        "action": [port._asdict() for port in _action_ports(spec)],
        "mask": None,
    }
    if _mask_width(spec):
        entries["mask"] = {"key": spec.mask_key, "width": _mask_width(spec)}
    if spec.info_goal:
        tensors = [port._asdict() for port in _ports("goal", _goal_space(spec))]
        entries["goal"] = {"key": spec.info_goal.key, "tensors": tensors}
    return entries


def observation_input(recording: Recording, spec: Spec) -> Any:
    """Adds the inputs that every graph starts with, and gives the observation row they make."""
    layout = spec.observations
    observation = _input(recording, "observation", spec.observation_space)
    if isinstance(layout, InfoGoalLayout):
        observation = layout.with_goal(observation, _input(recording, "goal", _goal_space(spec)))
    values = {
        path: functools.reduce(operator.getitem, path, observation)
        for path, _ in leaves(layout.space)
    }
    rows: Any = recording.array(np.zeros((1, layout.width), layout.dtype))
    layout.write_leaves(values, rows)
    return rows


def add_mask_input(recording: Recording, spec: Spec, rows: Any) -> None:
    """Adds the action mask as an input, if there is one, and puts it in the observation row."""
    if _mask_width(spec):
        mask: Any = spec.observations.mask(rows)
        mask[...] = recording.input("action_mask", (_mask_width(spec),)) != 0


def action_outputs(spec: Spec, rows: Any) -> dict[str, Any]:
    """The outputs of the bottom level's decision, from its action row."""
    pairs = zip(_action_ports(spec), spec.actions.decode_leaves(rows), strict=True)
    return {port.name: value.astype(port.dtype) for port, value in pairs}


def _input(recording: Recording, root: str, space: Space[Any]) -> Any:
    """One value of `space`, whose leaves are inputs of the graph."""
    inputs = {
        port.path: recording.input(port.name, port.shape, port.dtype)[0]
        for port in _ports(root, space)
    }
    in_order = (inputs[path] for path, _ in leaves(space))
    return assemble(space, in_order.__next__)


def _ports(root: str, space: Space[Any]) -> list[Port]:
    """Those of something that is observed: its numbers, then its images of bytes."""
    layout = ObservationLayout(space)
    numbers = [_port(root, field.path, field.space) for field in layout.fields]
    images = [_port(root, field.path, field.space) for field in layout.images]
    return numbers + [port._replace(dtype="uint8") for port in images]


def _action_ports(spec: Spec) -> list[Port]:
    return [_port("action", path, leaf) for path, leaf in leaves(spec.action_space)]


def _port(root: str, path: Path, leaf: Leaf) -> Port:
    name = ".".join(map(str, [root, *path]))
    shape = tuple(map(int, leaf.shape or ()))
    dtype = "float32" if np.dtype(leaf.dtype).kind == "f" else "int64"
    return Port(name, path, shape, dtype)


def _mask_width(spec: Spec) -> int:
    return sum(spec.actions.shape.choices) if spec.mask_key else 0


def _goal_space(spec: Spec) -> Space[Any]:
    """That of the goal as the environment's `info` holds it."""
    assert spec.info_goal
    return spec.observation_space if spec.info_goal.is_observation else spec.info_goal.space
