"""A level's ONNX graphs. Each is traced from the very calls with which the level acts."""

from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export.ports import action_outputs, add_mask_input, observation_input
from rl_coach_lite.export.tracing.array import Recording
from rl_coach_lite.export.tracing.graph import Unexportable
from rl_coach_lite.export.tracing.tracer import trace
from rl_coach_lite.levels.config import Scripted
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.networks.parts import KerasModel

# The parts of a level that are not NumPy over a batch, and so cannot be traced.
UNTRACEABLE = {
    Scripted: "its Scripted function",
    KerasModel: "its KerasModel",
}


class LevelGraphs(NamedTuple):
    """What an export holds of one level."""

    files: dict[str, bytes]  # by role: "decide", and "accept" and "check" where they are needed
    state_width: int


def export_level(
    controller: Controller, weights: Weights, spec: Spec, is_bottom: bool
) -> LevelGraphs:
    """The graphs of a level that acts greedily with these weights.

    Raises:
        Unexportable: It names the part of the level that ONNX cannot hold.
    """
    _refuse_untraceable(controller.level.agent)
    controller.load(weights, 0)
    decide, state_width = _decide_graph(controller, spec, is_bottom)
    files = {"decide": decide}
    if controller.rule.width:
        files["accept"] = _accept_graph(controller, spec)
        check = _check_graph(controller, spec)
        if check:
            files["check"] = check
    return LevelGraphs(files, state_width)


def _decide_graph(controller: Controller, spec: Spec, is_bottom: bool) -> tuple[bytes, int]:
    """The graph of a greedy decision, and the width of the state that it needs."""

    def decide(recording: Recording) -> dict[str, Any]:
        observation = observation_input(recording, spec)
        directive: Any = recording.input("directive", (controller.rule.width,))
        state: Any = recording.input("state", (controller.state,))
        if is_bottom:
            add_mask_input(recording, spec, observation)

        decision = controller.decide(observation, directive, state, None)
        action = controller.handed_down(observation, directive, decision.action)

        action = np.asarray(action, np.float32, like=observation)
        outputs = action_outputs(spec, action) if is_bottom else {"order": action}
        if controller.state:
            next_state = state if decision.state is None else decision.state
            outputs["next_state"] = next_state.astype(np.float32)
        return outputs

    graph, outputs = trace(decide)
    actions = {name: tensor for name, tensor in outputs.items() if name != "next_state"}
    if controller.state and "state" not in graph.needed_for(actions.values()):
        # The state serves exploration alone, as correlated noise does.
        graph.remove_input("state")
        return graph.to_bytes(actions), 0
    return graph.to_bytes(outputs), controller.state


def _accept_graph(controller: Controller, spec: Spec) -> bytes:
    """The graph that turns an action of the level above into this level's directive.

    If the directive has start rules, the graph also gives their mask.
    """
    rule = controller.rule
    kind = controller.level.directive
    order_width = ActionLayout(rule.space).shape.width if kind and kind.from_above else 0

    def accept(recording: Recording) -> dict[str, Any]:
        observation = observation_input(recording, spec)
        order: Any = recording.input("order", (order_width,))
        outputs = {"directive": rule.accept(observation, order).astype(np.float32)}
        mask = rule.mask(observation)
        if mask is not None:
            outputs["may_start"] = mask
        return outputs

    graph, outputs = trace(accept)
    return graph.to_bytes(outputs)


def _check_graph(controller: Controller, spec: Spec) -> bytes | None:
    """The graph that says whether the level hands back, or None if its directive never says so."""
    can_end = False

    def check(recording: Recording) -> dict[str, Any]:
        nonlocal can_end
        observation = observation_input(recording, spec)
        directive: Any = recording.input("directive", (controller.rule.width,))
        flags = controller.rule.check(observation, directive)
        if flags is None:
            return {"done": [False]}
        can_end = True
        return {"done": flags != 0}

    graph, outputs = trace(check)
    return graph.to_bytes(outputs) if can_end else None


def _refuse_untraceable(setting: Any) -> None:
    for kind, name in UNTRACEABLE.items():
        if isinstance(setting, kind):
            raise Unexportable(name)
    if isinstance(setting, Agent) and not setting.exportable:
        raise Unexportable(f"its {type(setting).__name__} agent")
    if isinstance(setting, Config | dict):
        for part in dict(setting).values():
            _refuse_untraceable(part)
