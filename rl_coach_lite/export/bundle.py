"""The files of an exported policy."""

import json
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import numpy as np

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export import rules
from rl_coach_lite.export.graph import Unexportable
from rl_coach_lite.export.levels import decide, state_width
from rl_coach_lite.export.spaces import Observed, action_ports, decode, observation_ports
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.controllers import Controller

MANIFEST, RUNNER = "policy.json", "onnx_policy.py"


def bundle(
    levels: Mapping[str, Level],
    spec: Spec,
    weights: Sequence[Weights],
    only: Sequence[str] = (),
    **about: Any,
) -> dict[str, bytes]:
    """By name, with the manifest last. `only` picks levels; the manifest still lists them all."""
    for name in set(only) - set(levels):
        raise unknown("level", name, levels)
    controllers, files = bind_levels(levels, spec), dict[str, bytes]()
    entries, obstacles = [], {}
    for index, (controller, own) in enumerate(zip(controllers, weights, strict=True)):
        entry = _describe(controller)
        entries.append(entry)
        if only and controller.name not in only:
            continue
        try:
            graphs = _graphs(controller, own)
        except Unexportable as obstacle:
            obstacles[controller.name] = obstacle
            continue
        entry["state_width"] = state_width(controller)
        for role, graph in graphs.items():
            entry[role] = f"level{index}-{role}.onnx"
            files[entry[role]] = graph
    if obstacles:
        named = "; ".join(f"level {name!r}, for {why}" for name, why in obstacles.items())
        others = " ".join(f"--only {name}" for name in only or levels if name not in obstacles)
        advice = f" Export the rest with: {others}" if others else ""
        raise InputError(f"ONNX cannot hold {named}.{advice}")
    manifest = {
        **codec.header("export"),
        **about,
        "observation": [port._asdict() for port in observation_ports(spec.observations)],
        "action": [port._asdict() for port in action_ports(spec.actions)],
        "mask": {"key": spec.mask_key, "width": _mask_width(spec)} if _mask_width(spec) else None,
        "levels": entries,
    }
    files[RUNNER] = resources.files(__package__).joinpath(RUNNER).read_bytes()
    return files | {MANIFEST: f"{json.dumps(manifest, indent=2)}\n".encode()}


def _mask_width(spec: Spec) -> int:
    return sum(spec.actions.shape.choices) if spec.mask_key else 0


def _describe(controller: Controller) -> dict[str, Any]:
    directive = controller.level.directive
    return {
        "name": controller.name,
        "directive": directive and type(directive).__name__,
        "directive_width": controller.rule.width,
        "steps_limit": controller.steps_limit,
        **dict.fromkeys(("state_width", "accept", "decide", "check")),
    }


def _graphs(controller: Controller, weights: Weights) -> dict[str, bytes]:
    seat, rule, graphs = controller.seat, controller.rule, {}
    remembered = state_width(controller)
    controller.load(weights, 0)

    seen, is_bottom = Observed(seat.spec), seat.place.below is None
    directive = seen.graph.input("directive", (rule.width,))
    state = seen.graph.input("state", (remembered,))
    choices = _mask_width(seat.spec) * is_bottom
    mask = seen.graph.input("action_mask", (choices,)) if choices else None
    action, state = decide(controller, weights, seen, directive, state, mask)
    outputs = decode(seat.actions, action) if is_bottom else {"order": (action, np.float32)}
    graphs["decide"] = seen.graph.finish(
        outputs | ({"next_state": (state, np.float32)} if remembered else {})
    )
    if not rule.width:
        return graphs

    seen, kind = Observed(seat.spec), controller.level.directive
    ordered = (rule.space.shape or (1,)) if kind and kind.from_above else (0,)
    accepted = rules.accept(rule, seen.numbers, seen.graph.input("order", ordered))
    graphs["accept"] = seen.graph.finish({"directive": (accepted, np.float32)})

    seen = Observed(seat.spec)
    if done := rules.check(rule, seen.numbers, seen.graph.input("directive", (rule.width,))):
        graphs["check"] = seen.graph.finish({"done": (done.reshape(), bool)})
    return graphs
