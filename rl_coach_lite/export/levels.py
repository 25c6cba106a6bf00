"""A level's decision, from the raw observation to the action. It mirrors its `Controller`."""

import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.export import rules
from rl_coach_lite.export.graph import Expression, Unexportable, join, turn
from rl_coach_lite.export.networks import CHOICES, forward, network_of
from rl_coach_lite.export.spaces import Observed
from rl_coach_lite.filters.filters import BodyFrame, Filter, FourierFeatures, NormalizeObservation
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.levels.composite import CompositeController, SkillsController, member_weights
from rl_coach_lite.levels.controllers import AgentController, Controller
from rl_coach_lite.levels.task import INPUTS


def state_width(controller: Controller) -> int:
    """Of what greedy acting remembers, which leaves out exploration noise."""
    if isinstance(controller, CompositeController):
        return sum(map(state_width, controller.members.values()))
    if not isinstance(controller, AgentController):
        raise Unexportable("its Scripted function")
    return network_of(controller).state


def decide(
    controller: Controller,
    weights: Weights,
    seen: Observed,
    directive: Expression,
    state: Expression,
    mask: Expression | None,
) -> tuple[Expression, Expression]:
    """The action as it is handed down, and the next state."""
    rules.require_known(controller.rule)
    if isinstance(controller, CompositeController):
        return _together(controller, weights, seen, directive, state, mask)
    assert isinstance(controller, AgentController)
    task, selection, numbers = controller.task, controller.task.selection, seen.numbers
    vector = numbers if selection.plain is None else numbers[selection.plain]
    if selection.scales is not None:
        vector *= selection.scales
    hot = numbers[selection.hot].equals(selection.values)
    vector = join(vector, hot, rules.show(task.rule, numbers, directive))
    for filter_ in task.level.filters:
        vector = _filtered(filter_, vector, task.seen[INPUTS])
    inputs = [vector, *map(seen.image, selection.image_fields)]
    outputs, state = forward(network_of(controller), weights, inputs, state)
    if mask is not None:
        mask = mask[controller.seat.actions.choice_columns] if task.actions.choices else None
    action = CHOICES[type(controller.actor)](outputs, task.actions, mask) * task.scale + task.centre
    return action.clip(task.low, task.high) if task.clips else action, state


def _together(
    team: CompositeController,
    weights: Weights,
    seen: Observed,
    directive: Expression,
    state: Expression,
    mask: Expression | None,
) -> tuple[Expression, Expression]:
    actions, states, start = list[Expression](), [], 0
    for index, (name, member) in enumerate(team.members.items()):
        before, told = state[start : (start := start + state_width(member))], directive
        if isinstance(team, SkillsController):
            told = rules.accept(member.rule, seen.numbers, directive[:0])
        action, after = decide(member, member_weights(weights, name), seen, told, before, mask)
        if isinstance(team, SkillsController):
            # Every skill is worked out, and the one whose turn it is counts.
            its_turn = directive.op("Equal", index)
            action = its_turn.op("Where", action, actions.pop() if actions else 0)
            after = its_turn.op("Where", after, before)
        actions.append(action)
        states.append(after)
    if isinstance(team, SkillsController):
        return actions[0], join(*states)
    row = np.arange(team.actions.width)
    columns = np.hstack([row[member.seat.actions.columns] for member in team.members.values()])
    return join(*actions)[np.argsort(columns)], join(*states)


def _filtered(filter_: Filter, vector: Expression, seen: Statistics) -> Expression:
    method = type(filter_).observation
    if method is Filter.observation:
        return vector
    if isinstance(filter_, NormalizeObservation) and method is NormalizeObservation.observation:
        return ((vector - seen.mean) / seen.std).clip(-filter_.clip, filter_.clip)
    if isinstance(filter_, FourierFeatures) and method is FourierFeatures.observation:
        phases = join(*(vector * 2**octave for octave in range(filter_.octaves)))
        return join(vector, phases.op("Sin"), phases.op("Cos"))
    if isinstance(filter_, BodyFrame) and method is BodyFrame.observation:
        return _in_body_frame(filter_, vector)
    raise Unexportable(f"its filter {type(filter_).__name__}, which is your own code")


def _in_body_frame(frame: BodyFrame, vector: Expression) -> Expression:
    def put(columns: list[int], values: Expression) -> Expression:
        order = np.arange(vector.width)
        order[columns] = vector.width + np.arange(len(columns))
        return join(vector, values)[order]

    at = frame.quaternion % vector.width
    length = vector[[at, at + 3]].norm()
    has_heading = length.cast(bool)
    cos = has_heading.op("Where", vector[at] / length, 1)
    sin = has_heading.op("Where", vector[at + 3] / length * -1, 0)
    tilt = turn(vector[at + 1 : at + 3], cos, sin)
    vector = put([at, at + 1, at + 2, at + 3], join(length, tilt, length * 0))
    cos, sin = cos * cos - sin * sin, cos * sin * 2
    for x in frame.vectors:
        vector = put([x, x + 1], turn(vector[[x, x + 1]], cos, sin))
    return vector
