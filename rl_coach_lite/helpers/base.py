"""The settings of a helper network, and its NumPy side."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.images import find_images
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.markers import FixedOnResume
from rl_coach_lite.core.protocols import Inputs, Learner
from rl_coach_lite.core.schedules import Decisions, Schedule, Steps
from rl_coach_lite.core.selection import Selection
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.networks.layers import Activation
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.numpy_network import NumpyNetwork

STATISTICS = "filter/inputs"  # the name of the input statistics among a helper's weights
SHAPES_NETWORKS = FixedOnResume("it shapes the helper's stored networks")


class HelperNetwork(Config):
    """The settings of networks that learn from a level's transitions, beside its agent.

    Examples are a novelty bonus, a skill discriminator and a learned goal space. Like an agent, it
    has two sides. Its learner runs in TensorFlow, in the trainer. Its `Helper` runs in NumPy, in
    every process, with the weights that are published with the level's.

    Give one to a level in `helpers=`, or let a directive's rule hold one in `Rule.helpers`.
    """

    name: Annotated[
        str | None, Field(pattern=r"^[\w-]+$"), FixedOnResume("its weights are stored under it")
    ] = None
    """Starts the names of its weights and of its logged measures. By default its class's name."""
    observes: Annotated[tuple[str | int, ...] | None, SHAPES_NETWORKS] = None
    """The observation keys, slices or columns that it sees. By default all but "desired_goal"."""
    filters: Annotated[
        tuple[Filter, ...], FixedOnResume("they shape the helper's inputs", whole=False)
    ] = ()
    """Observation filters, such as `NormalizeObservation()`, with statistics of their own."""
    hidden: Annotated[tuple[PositiveInt, ...], SHAPES_NETWORKS] = (64, 64)
    """Units in each hidden layer."""
    activation: Annotated[Activation, SHAPES_NETWORKS] = "relu"
    """Of the hidden layers."""
    learning_rate: PositiveFloat | Schedule = 3e-4
    """Adam's step size."""
    batch_size: PositiveInt = 256
    """Transitions in each gradient step."""
    updates: PositiveInt = 8
    """Gradient steps in each period."""
    update_every: Steps | Decisions = Steps(32)
    """The period of learning, which begins after the heat-up."""
    capacity: Annotated[PositiveInt | None, FixedOnResume("it shapes the stored memory")] = None
    """How many of the newest transitions it learns from. By default a million, or 4 GB of them."""

    def model_post_init(self, context: object) -> None:
        """Refuses settings with which it would never learn."""
        if not self.update_every.count:
            raise ValueError("update_every must be at least 1")
        if self.capacity is not None and self.capacity < self.batch_size:
            raise ValueError("capacity must be at least batch_size")

    @property
    def needs_order(self) -> str | None:
        """The name of a setting for which `Helper.reward` needs consecutive transitions, or None.

        Only on-policy agents give those, so a level with any other agent is then refused.
        """
        return None

    @abstractmethod
    def bind(self, spec: Spec) -> "Helper":
        """Returns a new NumPy side.

        Args:
            spec: The environment's spaces.
        """

    @abstractmethod
    def learner(self, helper: "Helper", rng: np.random.Generator) -> Learner:
        """Returns a new learner, usually a `HelperLearner`. Only the trainer calls this.

        Args:
            helper: What `bind` returned in the trainer.
            rng: The source of all the learner's random numbers.
        """


class Helper:
    """The NumPy side of a helper network: its inputs, its networks, and what it does to rewards.

    A subclass calls this constructor, and describes its networks with `add_network`. Its methods
    must depend on their arguments and on the published weights alone.

    Args:
        config: The helper network's settings.
        spec: The environment's spaces.

    Attributes:
        config: As given.
        name: The config's `name`, or else its class's.
        inputs: The shape of each array that `encode` returns, without the batch.
        weights: All that the learner has published, by name.
    """

    def __init__(self, config: HelperNetwork, spec: Spec) -> None:
        self.config = config
        self.name = config.name or type(config).__name__
        self.weights: Weights = {}
        self._descriptions: dict[str, Network] = {}
        self._networks: dict[str, NumpyNetwork] = {}
        layout = spec.observations
        has_goal = any(field.is_under("desired_goal") for field in layout.fields + layout.images)
        self._selection = Selection(
            layout,
            config.observes,
            hidden=["desired_goal"] if has_goal else [],
            images=find_images(layout, "large_bytes"),
        )
        blank = np.zeros((1, layout.width), layout.dtype)
        self.seen = Statistics.empty(self._selection.vector(blank).shape[1])
        self.uses_statistics = any(filter_.uses_statistics for filter_ in config.filters)
        self.inputs = tuple(part.shape[1:] for part in self.encode(blank))

    def set_directive(self, width: int, names: tuple[str, ...]) -> None:
        """Tells a helper in a level's `helpers` what that level obeys, right after `bind`.

        Args:
            width: The columns of a directive, which are 0 if the level has none.
            names: If a directive is a skill's number, the names of the skills.
        """

    def add_network(self, name: str, outputs: int, extra_inputs: int = 0) -> Network:
        """Describes a network for the helper's inputs. The learner must build and publish it.

        Args:
            name: Each of the helper's networks needs its own.
            outputs: The units of its last layer, which is linear.
            extra_inputs: Entries that follow the helper's own in the input vector.
        """
        (vector_size,), *image_shapes = self.inputs
        self._descriptions[name] = Network(
            name=name,
            inputs=((vector_size + extra_inputs,), *image_shapes),
            hidden=self.config.hidden,
            outputs=outputs,
            activation=self.config.activation,
        )
        return self._descriptions[name]

    def encode(self, observation: np.ndarray) -> Inputs:
        """Returns the networks' inputs: a filtered vector, then any images. No directive is in it.

        Args:
            observation: A batch of observation rows.
        """
        vector = self._selection.vector(observation)
        for filter_ in self.config.filters:
            vector = filter_.observation(vector, self.seen)
        return (vector, *self._selection.images(observation))

    def predict(self, network: Network, inputs: Inputs) -> np.ndarray:
        """Returns a network's outputs, with the newest published weights.

        Args:
            network: What `add_network` returned.
            inputs: What `encode` returned, with any extra inputs joined to its vector.
        """
        rows = len(inputs[0])
        # Before the first weights, a level only finds out the shapes of its inputs.
        if rows == 0 or not self._networks:
            return np.zeros((rows, network.outputs), np.float32)
        return self._networks[network.name].predict(inputs)

    def reward(self, block: Transitions, reward: np.ndarray) -> np.ndarray:
        """Returns the rewards that the level's agent learns from. By default they are unchanged.

        It is called whenever the agent draws transitions, so old ones get today's rewards.

        Args:
            block: The transitions, after any relabelling.
            reward: One for each: from the level's directive and filters, and any earlier helper.
        """
        return reward

    def measures(self, block: Transitions) -> dict[str, float]:
        """Returns numbers by name, whose means go into `measures.csv`.

        Args:
            block: The level's transitions of one job.
        """
        return {}

    def input_statistics(self, observation: np.ndarray) -> Statistics:
        """Returns the statistics of some unfiltered inputs. The trainer gathers them.

        Args:
            observation: A batch of observation rows.
        """
        return Statistics.of(self._selection.vector(observation))

    def load(self, weights: Weights) -> None:
        """Takes newly published weights.

        Args:
            weights: The learner's, and the statistics of the inputs if the filters need them.

        Raises:
            InputError: They lack one of the helper's networks, or have other shapes.
        """
        if self.uses_statistics:
            if STATISTICS not in weights or weights[STATISTICS].shape != self.seen.table.shape:
                raise InputError("The stored filters do not fit.")
            self.seen = Statistics(weights[STATISTICS])
        self._networks = {
            name: NumpyNetwork(network, weights) for name, network in self._descriptions.items()
        }
        self.weights = weights
