"""A network, and the greedy choice of each kind of actor. They mirror `Forward` and `Actor.act`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.agents.dqn.actor import DQNActor, combinations
from rl_coach_lite.agents.ppo.actor import PPOActor
from rl_coach_lite.agents.sac.actor import SACActor
from rl_coach_lite.agents.td3.actor import TD3Actor
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.exploration.sampling import FORBIDDEN, segments
from rl_coach_lite.export.graph import Expression, Unexportable, join
from rl_coach_lite.levels.controllers import AgentController
from rl_coach_lite.networks.forward import PIXEL
from rl_coach_lite.networks.layers import CellLayer, ConvolutionLayer, DenseLayer, Layer
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.parts import KerasModel


def network_of(controller: AgentController) -> Network:
    if type(controller.actor) not in CHOICES:
        raise Unexportable(f"its {type(controller.agent).__name__} agent")
    network: Network = controller.actor.network  # type: ignore[attr-defined]
    if network.whole or any(isinstance(part.encoder, KerasModel) for part in network.encoded):
        raise Unexportable("its KerasModel")
    return network


def forward(
    network: Network, weights: Weights, inputs: Sequence[Expression], state: Expression
) -> tuple[Expression, Expression]:
    """The outputs, and the recurrent state after them."""
    vector = inputs[0]
    features = [vector if network.plain is None else vector[np.array(network.plain, int)]]
    for source, columns, layers in network.branches:
        x = inputs[source] * PIXEL if source else vector[columns]
        for layer in layers:
            x = _layer(layer, weights, x)
        features.append(x.reshape(math.prod(x.shape)))
    x = join(*features)
    for layer in network.trunk:
        if isinstance(layer, CellLayer):
            state = _cell(layer, x, state, *_parts(layer, weights))
            x = state[: layer.output[0]]
        else:
            x = _layer(layer, weights, x)
    return x, state


def _parts(layer: Layer, weights: Weights) -> list[np.ndarray]:
    return [weights[f"{layer.name}/{part}"] for part in layer.shapes]


def _layer(layer: Layer, weights: Weights, x: Expression) -> Expression:
    kernel, bias = _parts(layer, weights)
    if isinstance(layer, DenseLayer):
        x = (x if len(x.shape) == 1 else x.reshape(len(kernel))) @ kernel + bias
        return x.op(layer.activation.capitalize()) if layer.activation else x
    assert isinstance(layer, ConvolutionLayer)
    height, width, filters = layer.output
    how: dict[str, Any] = {"strides": [layer.stride] * 2, "shape": (filters, height, width)}
    x = x.transpose((2, 0, 1)).op("Conv", kernel.transpose(3, 2, 0, 1), bias, **how)
    return x.op("Relu").transpose((1, 2, 0))


def _cell(layer: CellLayer, x: Expression, state: Expression, *weights: np.ndarray) -> Expression:
    (kernel, recurrent, bias), (n,) = weights, layer.output
    if layer.is_lstm:
        z = x @ kernel + state[:n] @ recurrent + bias
        gate = z.op("Sigmoid")
        cell = gate[n : 2 * n] * state[n:] + gate[:n] * z[2 * n : 3 * n].op("Tanh")
        return join(gate[3 * n :] * cell.op("Tanh"), cell)
    new, old = x @ kernel + bias[0], state @ recurrent + bias[1]
    gate = (new[: 2 * n] + old[: 2 * n]).op("Sigmoid")
    candidate = (new[2 * n :] + gate[n:] * old[2 * n :]).op("Tanh")
    return candidate + gate[:n] * (state - candidate)


def _masked(scores: Expression, mask: Expression | None) -> Expression:
    return scores if mask is None else mask.cast(bool).op("Where", scores, FORBIDDEN)


def _squashed(outputs: Expression, shape: ActionShape, mask: Expression | None) -> Expression:
    return outputs[: shape.continuous].op("Tanh")


def _best_combination(
    outputs: Expression, shape: ActionShape, mask: Expression | None
) -> Expression:
    actions, columns = combinations(shape.choices)
    if mask is not None:
        first, *others = (mask[column] for column in columns.T)
        mask = first.op("Min", *others)
    return _masked(outputs[: len(actions)], mask).argmax().look_up(actions)


def _mode(outputs: Expression, shape: ActionShape, mask: Expression | None) -> Expression:
    logits = _masked(outputs[shape.continuous :], mask)
    return join(outputs[: shape.continuous], *(logits[s].argmax() for s in segments(shape.choices)))


# By exact type, since a subclass may act in another way.
CHOICES: dict[type, Callable[[Expression, ActionShape, Expression | None], Expression]] = {
    DQNActor: _best_combination,
    PPOActor: _mode,
    SACActor: _squashed,
    TD3Actor: _squashed,
}
