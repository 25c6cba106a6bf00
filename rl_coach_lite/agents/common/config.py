"""What every agent's config has in common."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.protocols import Actor, Learner, Task
from rl_coach_lite.core.schedules import Decisions, Schedule, Steps
from rl_coach_lite.memories.replay import Replay
from rl_coach_lite.networks.layers import Activation
from rl_coach_lite.networks.network import Encoded, Network
from rl_coach_lite.networks.parts import Encoder, KerasModel


class Agent(Config):
    """Subclass this for an algorithm of your own."""

    off_policy: ClassVar[bool] = False
    """It can learn from relabelled and random actions."""
    needs_bounds: ClassVar[bool] = False
    """Its continuous actions stay within [-1, 1], so the space must have bounds."""

    in_goal_space: ClassVar[bool] = False
    """It sees the achieved goal and its own goal, and emits a subgoal, all in tolerances of the
    level below."""

    discount: Share = 0.99
    """Per decision."""
    update_every: Steps | Decisions = Steps(32)
    """The period of learning."""

    def model_post_init(self, context: object) -> None:
        if not self.update_every.count:
            raise ValueError("update_every must be at least 1")

    def misfit(self, actions: ActionShape) -> str | None:
        """What this agent needs of the action space, if `actions` lacks it."""
        return None

    @abstractmethod
    def actor(self, task: Task) -> Actor: ...

    @abstractmethod
    def learner(self, task: Task, rng: np.random.Generator) -> Learner: ...


class ScriptedDemonstrations(Config):
    """Episodes that a new run first plays with your function, as for `Scripted`."""

    function: Callable[[Any], Any]
    episodes: PositiveInt = 20


Demonstrations = str | Path | ScriptedDemonstrations


class Imitating(Agent):
    """Its learner has `observe_demonstration`."""

    demonstrations: Demonstrations | None = None
    """A Minari dataset's folder or id. A new run reads it once."""


class NetworkAgent(Agent):
    hidden: tuple[PositiveInt, ...] = (256, 256)
    """Units in each hidden layer."""
    activation: Activation = "relu"
    encoders: dict[str, Encoder] = {}  # noqa: RUF012
    """By observation key; "" is the whole observation. By default an image gets `Convolutions()`,
    and numbers go straight to the hidden layers."""
    model: KerasModel | None = None
    """Builds each of the agent's networks, in place of the three settings above."""
    learning_rate: PositiveFloat | Schedule = 3e-4
    batch_size: PositiveInt = 256

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.model and self.encoders:
            raise ValueError("model is the whole network, so it cannot have encoders")

    def network(
        self, name: str, task: Task, outputs: int, actions: int = 0, gain: float | None = None
    ) -> Network:
        """A critic also takes `actions` entries, after the vector's."""
        inputs = ((task.inputs[0][0] + actions,), *task.inputs[1:])
        encoded = tuple(
            Encoded(key, source, columns, self.encoders[key])
            for key in sorted(self.encoders)
            for source, columns in task.locate(key)
        )
        sizes = inputs, self.hidden, outputs
        return Network(name, *sizes, self.activation, gain, encoded, whole=self.model)


class ReplayAgent(NetworkAgent, Imitating):
    """Any demonstrations are the first transitions in its memory."""

    off_policy = True

    updates: PositiveInt = 32
    """Gradient steps in each period."""
    memory: Replay = Replay()

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.memory.capacity and self.memory.capacity < self.batch_size:
            raise ValueError("memory.capacity must be at least batch_size")


class ActorCriticAgent(ReplayAgent):
    needs_bounds = True

    target_rate: Annotated[float, Field(gt=0, le=1)] = 0.005
    """The share of the way that target networks move in each update."""

    def misfit(self, actions: ActionShape) -> str | None:
        return "continuous actions (Box)" if actions.choices else None
