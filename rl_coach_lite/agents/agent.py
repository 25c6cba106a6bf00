"""What every agent's config has in common."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.protocols import Actor, Learner, Task
from rl_coach_lite.core.schedules import Decisions, Schedule, Steps
from rl_coach_lite.memories.replay import Replay
from rl_coach_lite.networks.network import Activation, Network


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


class NetworkAgent(Agent):
    hidden: tuple[PositiveInt, ...] = (256, 256)
    """Units in each hidden layer."""
    activation: Activation = "relu"
    learning_rate: PositiveFloat | Schedule = 3e-4
    batch_size: PositiveInt = 256

    def network(
        self, name: str, task: Task, outputs: int, actions: int = 0, gain: float | None = None
    ) -> Network:
        """A critic also takes `actions` entries, after the vector's."""
        inputs = ((task.inputs[0][0] + actions,), *task.inputs[1:])
        return Network(name, inputs, self.hidden, outputs, self.activation, gain)


class ReplayAgent(NetworkAgent):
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
