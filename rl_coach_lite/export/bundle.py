"""The files of an exported policy: each level's graphs, a manifest, and a script that runs them."""

import json
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export.levels import export_level
from rl_coach_lite.export.ports import describe_ports
from rl_coach_lite.export.tracing.graph import Unexportable
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.controllers import Controller

MANIFEST = "policy.json"
SCRIPT = "onnx_policy.py"


def bundle(
    levels: Mapping[str, Level],
    spec: Spec,
    weights: Sequence[Weights],
    only: Sequence[str] = (),
    **about: Any,
) -> dict[str, bytes]:
    """The contents of an export's files by name, with the manifest last.

    Args:
        levels: The policy's levels, top first.
        spec: The environment that they were trained in.
        weights: Each level's.
        only: The levels whose graphs are wanted, or none for all. The manifest lists every level.
        **about: Further entries of the manifest.

    Raises:
        InputError: It names each wanted level that cannot be exported, and why.
    """
    for name in only:
        if name not in levels:
            raise unknown("level", name, levels)
    wanted = list(only or levels)
    controllers = bind_levels(levels, spec)
    # A level may act with the helper networks of another, such as its driver's goal space.
    for controller, level_weights in zip(controllers, weights, strict=True):
        controller.binding.helpers.load(level_weights)
    entries = [_manifest_entry(controller) for controller in controllers]
    files: dict[str, bytes] = {}
    obstacles: dict[str, Unexportable] = {}
    for index, controller in enumerate(controllers):
        if controller.name not in wanted:
            continue
        try:
            graphs = export_level(controller, weights[index], spec, controller is controllers[-1])
        except Unexportable as obstacle:
            obstacles[controller.name] = obstacle
            continue
        entries[index]["state_width"] = graphs.state_width
        for role, content in graphs.files.items():
            file_name = f"level{index}-{role}.onnx"
            entries[index][role] = file_name
            files[file_name] = content
    if obstacles:
        raise _refusal(obstacles, wanted)

    manifest = {
        **codec.header("export"),
        **about,
        **describe_ports(spec),
        "levels": entries,
    }
    files[SCRIPT] = resources.files(__package__).joinpath(SCRIPT).read_bytes()
    files[MANIFEST] = f"{json.dumps(manifest, indent=2)}\n".encode()
    return files


def _manifest_entry(controller: Controller) -> dict[str, Any]:
    """What the manifest says of a level whose graphs are not exported."""
    directive = controller.level.directive
    entry: dict[str, Any] = {
        "name": controller.name,
        "directive": None if directive is None else type(directive).__name__,
        "directive_width": controller.rule.width,
        "steps_limit": controller.steps_limit,
        "state_width": None,
        "accept": None,
        "decide": None,
        "check": None,
    }
    if controller.rule.names:
        entry["skills"] = list(controller.rule.names)
    return entry


def _refusal(obstacles: Mapping[str, Unexportable], wanted: Sequence[str]) -> InputError:
    reasons = "; ".join(f"level {name!r}, for {why}" for name, why in obstacles.items())
    message = f"ONNX cannot hold {reasons}."
    flags = [f"--only {name}" for name in wanted if name not in obstacles]
    if flags:
        message += f" Export the rest with: {' '.join(flags)}"
    return InputError(message)
