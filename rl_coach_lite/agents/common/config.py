"""The base configs of agents: any agent, one with networks, and one with a replay memory."""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.coordinates import Coordinates, GoalSpace
from rl_coach_lite.agents.common.workload import FLOAT_BYTES, Workload
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.images import ImageChoice, ImageInput, find_images
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume, WarnOnResume
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.protocols import Actor, Learner, Task
from rl_coach_lite.core.schedules import Decisions, Schedule, Steps
from rl_coach_lite.memories.replay import Replay
from rl_coach_lite.memories.ring import DEFAULT_BYTES, DEFAULT_ROWS
from rl_coach_lite.networks.layers import Activation
from rl_coach_lite.networks.network import Encoded, Network
from rl_coach_lite.networks.parts import Convolutions, Encoder, KerasModel

LOSS_BYTES = 36  # of each gradient step's loss, as an array entry and in the list that is averaged
SHAPES_NETWORKS = FixedOnResume("it shapes the stored networks")


class StackPosition(NamedTuple):
    """Where an agent that learns stands among a preset's levels.

    Attributes:
        is_whole_top: Whether it is the top level's only agent.
        other_learners: The name of the level of each other agent that learns.
        has_helpers: Whether its level has helper networks.
        directive_learns: Whether its level's rule has weights of its own.
    """

    is_whole_top: bool
    other_learners: tuple[str, ...]
    has_helpers: bool
    directive_learns: bool


class Agent(Config):
    """An algorithm's settings, from which come its actor and its learner.

    The actor runs wherever the environments are, and the learner in the trainer. Weights are all
    that passes from the learner to the actor. Subclass this for an algorithm of your own.
    """

    off_policy: ClassVar[bool] = False
    """It can learn from relabelled and random actions."""
    needs_bounds: ClassVar[bool] = False
    """Its continuous actions stay within [-1, 1], so the space must have bounds."""
    exportable: ClassVar[bool] = True
    """Export may trace its actor. If False, export refuses the level without trying."""

    discount: Annotated[
        Share, WarnOnResume("The critic has learned returns with the old discount.")
    ] = 0.99
    """The discount on future rewards, for each decision or each step as `discount_per` says."""
    discount_per: Annotated[
        Literal["decision", "step"], WarnOnResume("The critic has learned the old returns.")
    ] = "decision"
    """With "step", a decision that lasts n primitive steps is discounted n times, so that a level
    above others prefers the quicker of two ways. Not for a level that seeks a goal."""
    update_every: Steps | Decisions = Steps(32)
    """The period of learning."""
    start_at_bound: Annotated[
        bool, AbsentMeans(False), FixedOnResume("it gives the stored actions their meaning")
    ] = True
    """In an action entry with one open side, the agent's range from -1 to 1 starts at the other
    side's bound. If off, it lies around 0, as for an entry that is open on both sides."""

    def model_post_init(self, context: object) -> None:
        if not self.update_every.count:
            raise ValueError("update_every must be at least 1")

    def misfit(self, actions: ActionShape) -> str | None:
        """Returns what this agent needs of an action space that lacks it, or None if it fits.

        Args:
            actions: The continuous entries and the choices of the level's actions.
        """
        return None

    def check_position(self, position: StackPosition) -> None:
        """Raises `InputError` if this agent cannot learn there. By default it can learn anywhere.

        Args:
            position: Where it stands, and what else learns.
        """

    def image_inputs(self, layout: ObservationLayout) -> list[ImageInput]:
        """Returns the leaves of the observation that this agent takes as images.

        By default those are the large ones of bytes, and all others are part of its vector.

        Args:
            layout: The environment's observation.
        """
        return find_images(layout, "large_bytes")

    def coordinates(self, goals: GoalSpace | None) -> Coordinates | None:
        """Returns the agent's own way to read observations and write actions, if it has one.

        By default it gets the level's inputs, and its actions are scaled to the space's bounds.

        Args:
            goals: The goal space of the level below, if this level seeks goals in the same one.
        """
        return None

    def entries_beside_coordinates(self) -> tuple[str, ...]:
        """Returns the observation keys or slices that follow its `coordinates` in its inputs."""
        return ()

    def memory_needs(self, task: Task, workload: Workload) -> dict[str, int]:
        """Returns the least bytes that its learner needs, by the setting that decides each share.

        A run whose needs add up to more than the machine has is refused before it starts.

        Args:
            task: The level as its agent sees it.
            workload: The size of the run.
        """
        return {}

    def why_it_cannot_learn(self, workload: Workload) -> str | None:
        """Returns why it will never make an update in this run, and what to change; or None.

        The run prints that as a warning before it starts.

        Args:
            workload: The size of the run.
        """
        if self.update_every.count <= workload.learning_steps:
            return None
        return (
            f"its update_every of {self.update_every.count:,} is more than the "
            f"{workload.learning_steps:,} steps after the heat-up. Lower that, or raise --steps"
        )

    @abstractmethod
    def actor(self, task: Task) -> Actor:
        """Returns a new actor.

        Args:
            task: The level as its agent sees it.
        """

    @abstractmethod
    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        """Returns a new learner. Only the trainer calls this.

        Args:
            task: The level as its agent sees it.
            rng: The source of all the learner's random numbers.
        """


class ScriptedDemonstrations(Config):
    """Demonstrations that a new run first plays with a function of yours."""

    function: Callable[[Any], Any]
    """Takes an observation and returns an action, as for `Scripted`."""
    episodes: PositiveInt = 20
    """How many it plays."""


Demonstrations = str | Path | ScriptedDemonstrations
"""A Minari dataset's folder or id, or a function to play."""


class ImitatingAgent(Agent):
    """The settings of an agent that takes demonstrations.

    Its learner gets each episode through `observe_demonstration(block)`, before the first round.
    """

    demonstrations: Annotated[
        Demonstrations | None,
        FixedOnResume("they were read at the run's first start", weights_still_fit=True),
    ] = None
    """A Minari dataset's folder or id, or `ScriptedDemonstrations`. A new run reads it once."""


class NetworkAgent(Agent):
    """The settings of an agent with neural networks, which `network` turns into descriptions."""

    hidden: Annotated[tuple[PositiveInt, ...], SHAPES_NETWORKS] = (256, 256)
    """Units in each hidden layer."""
    activation: Annotated[Activation, SHAPES_NETWORKS] = "relu"
    """Of the hidden layers."""
    encoders: Annotated[dict[str, Encoder], SHAPES_NETWORKS] = {}  # noqa: RUF012
    """By observation key; "" is the whole observation. By default an image gets `Convolutions()`,
    and numbers go straight to the hidden layers."""
    images: Annotated[ImageChoice, AbsentMeans("large_bytes"), SHAPES_NETWORKS] = "auto"
    """Which observation keys are images. "auto" judges by their spaces, and a tuple names them.
    A uint8 Box with two sides of 36 or more always is one, and with "large_bytes" nothing else."""
    model: Annotated[KerasModel | None, SHAPES_NETWORKS] = None
    """Builds each of the agent's networks, in place of `hidden`, `activation` and `encoders`."""
    learning_rate: PositiveFloat | Schedule = 3e-4
    """Adam's step size."""
    batch_size: PositiveInt = 256
    """Transitions in each gradient step."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.model and self.encoders:
            raise ValueError("model is the whole network, so it cannot have encoders")

    def image_inputs(self, layout: ObservationLayout) -> list[ImageInput]:
        """Returns the leaves of the observation that `images` and `encoders` make images.

        Args:
            layout: The environment's observation.
        """
        choice = self.images
        if self.model and choice == "auto":
            choice = ()  # a user's model is written for inputs that no guess should change
        convolved = [key for key, part in self.encoders.items() if isinstance(part, Convolutions)]
        return find_images(layout, choice, convolved)

    def memory_needs(self, task: Task, workload: Workload) -> dict[str, int]:
        """Returns the least bytes of one network and of one batch. See `Agent.memory_needs`.

        Args:
            task: The level as its agent sees it.
            workload: The size of the run.
        """
        widths = [task.inputs[0][0]]
        if not self.model:
            widths += self.hidden
        weights = sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
        # A row has its inputs, and each layer's outputs are kept for the gradient.
        image_bytes = sum(int(np.prod(shape)) for shape in task.inputs[1:])
        row_bytes = FLOAT_BYTES * sum(widths) + image_bytes
        return {
            "hidden": 4 * FLOAT_BYTES * weights,  # with a gradient and Adam's two moments
            "batch_size": self.batch_size * row_bytes,
        }

    def network(
        self,
        name: str,
        task: Task,
        outputs: int,
        extra_inputs: int = 0,
        output_gain: float | None = None,
    ) -> Network:
        """Describes a network for the level's observations, with this agent's layers and encoders.

        Args:
            name: Starts the names of its weights. Each of an agent's networks needs its own.
            task: The level as its agent sees it.
            outputs: The units of its last layer, which is linear.
            extra_inputs: Entries that follow the level's own in the input vector, such as the
                action in Q(s, a).
            output_gain: With it, weights start orthogonal, and the last layer's at this scale.
        """
        (vector_size,), *image_shapes = task.inputs
        encoded = tuple(
            Encoded(key, source, columns, self.encoders[key])
            for key in sorted(self.encoders)
            for source, columns in task.locate(key)
        )
        return Network(
            name=name,
            inputs=((vector_size + extra_inputs,), *image_shapes),
            hidden=self.hidden,
            outputs=outputs,
            activation=self.activation,
            output_gain=output_gain,
            encoded=encoded,
            model=self.model,
        )


class ReplayAgent(NetworkAgent, ImitatingAgent):
    """The settings of an off-policy agent with networks and a replay memory.

    A subclass adds `actor`, and `learner`, which returns a `ReplayLearner`. Any demonstrations are
    the first transitions in its memory.
    """

    off_policy = True

    updates: PositiveInt = 32
    """Gradient steps in each period."""
    memory: Replay = Replay()
    """Its capacity, n-step returns and priorities."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.memory.capacity and self.memory.capacity < self.batch_size:
            raise ValueError("memory.capacity must be at least batch_size")

    def memory_needs(self, task: Task, workload: Workload) -> dict[str, int]:
        """Adds the replay memory, and the losses of one period. See `Agent.memory_needs`.

        Args:
            task: The level as its agent sees it.
            workload: The size of the run.
        """
        capacity = self.memory.capacity or min(self._capacity(workload), workload.steps)
        return {
            **super().memory_needs(task, workload),
            "memory.capacity": capacity * workload.replay_bytes,
            "updates": self.updates * LOSS_BYTES,
        }

    def why_it_cannot_learn(self, workload: Workload) -> str | None:
        """Also tells of a batch that the memory never holds. See `Agent.why_it_cannot_learn`.

        Args:
            workload: The size of the run.
        """
        batch = f"its batch_size of {self.batch_size:,} is more than the"
        capacity = self._capacity(workload)
        if self.batch_size > capacity:
            return (
                f"{batch} {capacity:,} transitions that its memory holds. Lower that, or raise "
                "memory.capacity"
            )
        if self.batch_size > workload.steps and not self.demonstrations:
            return f"{batch} run's {workload.steps:,} steps. Lower that, or raise --steps"
        return super().why_it_cannot_learn(workload)

    def _capacity(self, workload: Workload) -> int:
        return self.memory.capacity or min(DEFAULT_ROWS, DEFAULT_BYTES // workload.replay_bytes)


class ActorCriticAgent(ReplayAgent):
    """The settings of a `ReplayAgent` for bounded continuous actions, with target networks."""

    needs_bounds = True

    target_rate: Annotated[float, Field(gt=0, le=1)] = 0.005
    """The share of the way that target networks move in each update."""

    def misfit(self, actions: ActionShape) -> str | None:
        return "continuous actions (Box)" if actions.choices else None
