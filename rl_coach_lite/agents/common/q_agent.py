"""The base config and actor of DQN and its variations."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.config import SHAPES_NETWORKS, NetworkAgent
from rl_coach_lite.agents.common.epsilon_greedy import EpsilonGreedyActor
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Share
from rl_coach_lite.core.protocols import Actor, Decision, Inputs, Task
from rl_coach_lite.core.schedules import Linear, Schedule
from rl_coach_lite.networks.network import Network

MOST_ACTIONS = 4096


class QAgent(NetworkAgent):
    """The settings of an agent that learns the value of every combination of discrete entries.

    A subclass adds `learner`, which returns a `QLearner`. For a replay memory, it also derives from
    `ReplayAgent`. For several outputs an action, such as quantiles, it overrides `output_shape`.
    """

    batch_size: PositiveInt = 64
    """Transitions in each gradient step."""
    epsilon: Share | Schedule = Linear(start=1, end=0.05, steps=10_000)
    """The share of random actions."""
    double: bool = True
    """The online network chooses the next action, and the target network values it (van Hasselt et
    al. 2016)."""
    dueling: Annotated[bool, SHAPES_NETWORKS] = False
    """The network gives the state's value and each action's advantage (Wang et al. 2016)."""
    noisy: Annotated[bool, SHAPES_NETWORKS] = False
    """The layers after the encoders have learned noise on their weights, which explores (Fortunato
    et al. 2018). A greedy policy has the mean weights."""
    target_every: PositiveInt = 256
    """Updates between copies to the target network. A copy waits for its period's end."""
    max_gradient_norm: PositiveFloat | None = 10
    """Longer gradients are scaled down to this norm."""
    adam_epsilon: PositiveFloat = 1e-8
    """Added to Adam's denominator."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.noisy and self.model:
            raise ValueError("with noisy, give your Keras model as one of the encoders")

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of the network's outputs for one action: () for its value, or (n,)."""
        return ()

    def misfit(self, actions: ActionShape) -> str | None:
        if actions.continuous:
            return "discrete actions"
        if math.prod(actions.choices) > MOST_ACTIONS:
            return f"at most {MOST_ACTIONS} combinations of discrete actions"
        return None

    def q_network(self, task: Task) -> Network:
        """Describes the network. If it is dueling, its last outputs are for the state's value.

        Args:
            task: The level as its agent sees it.
        """
        actions = math.prod(task.actions.choices)
        if self.dueling:
            actions += 1
        network = self.network("q", task, actions * math.prod(self.output_shape))
        return replace(network, noisy=self.noisy)

    def actor(self, task: Task) -> Actor:
        if self.noisy or self.output_shape:
            return QActor(self, task)
        # This one is quicker. It leaves out a dueling network's value, which shifts all actions.
        return EpsilonGreedyActor(self.q_network(task), task.actions.choices, self.epsilon)


def by_action(
    config: QAgent, flat: Any, reshape: Callable[..., Any], mean: Callable[..., Any]
) -> Any:
    """Returns a Q network's outputs with the shape [rows, actions, *output_shape].

    If it is dueling, they are V(s) + A(s, a) - mean(A). The functions are NumPy's or TensorFlow's.
    """
    outputs = reshape(flat, (flat.shape[0], -1, *config.output_shape))
    if not config.dueling:
        return outputs
    advantages = outputs[:, :-1]
    value = outputs[:, -1:]
    return value + advantages - mean(advantages, 1, keepdims=True)


class QActor(EpsilonGreedyActor):
    """The actor of a `QAgent`. It ranks each action by the mean of its outputs.

    Args:
        config: The agent's settings.
        task: The level as its agent sees it.
    """

    def __init__(self, config: QAgent, task: Task) -> None:
        super().__init__(config.q_network(task), task.actions.choices, config.epsilon)
        self._config = config

    def outputs(self, inputs: Inputs, rng: np.random.Generator | None) -> np.ndarray:
        """Returns the network's outputs, of shape [rows, actions.count, *output_shape].

        Args:
            inputs: A float32 vector for each environment, then any images.
            rng: For a noisy network's noise. Without it, that has its mean weights.
        """
        if rng is not None and self.network.noisy:
            flat = self.forward.with_noise(inputs, rng)
        else:
            flat = self.forward(inputs)
        return by_action(self._config, flat, np.reshape, np.mean)

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """Returns what the actions are ranked by, of shape [rows, actions.count].

        Args:
            outputs: As the method `outputs` returns them.
        """
        return outputs.mean(2) if self._config.output_shape else outputs

    def q_values(self, inputs: Inputs) -> np.ndarray:
        """Returns the `scores` without any noise.

        Args:
            inputs: A float32 vector for each environment, then any images.
        """
        return self.scores(self.outputs(inputs, None))

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """Decides for a batch of environments.

        Args:
            inputs: A float32 vector for each environment, then any images.
            mask: 1 for each allowed choice, if the environment has a mask.
            state: Unused: it has none.
            rng: For exploring. Without it, the actor is greedy.
        """
        return Decision(self.choose(self.scores(self.outputs(inputs, rng)), mask, rng))
