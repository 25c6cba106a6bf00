"""Evolution strategies (Salimans et al. 2017, "Evolution strategies as a scalable alternative to
reinforcement learning"). The jobs play perturbed policies, and the learner weighs their noise.
"""

import itertools
import time
from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.agents.evolution.noise import noise_table
from rl_coach_lite.agents.evolution.perturbations import layout_of, play_policies
from rl_coach_lite.extending import (
    EVALUATION_SEEDS,
    STATISTICS,
    Activation,
    Actor,
    CoachError,
    FixedOnResume,
    InputError,
    Learner,
    Network,
    NumpyNetwork,
    Result,
    RolloutAgent,
    RolloutService,
    Saver,
    Schedule,
    Share,
    State,
    StochasticActor,
    Task,
    Transitions,
    Weights,
    Workload,
    as_streams,
    discounted_return,
    value_at,
)

LEAST_NOISE = 1e-8  # stands for none, which has no logarithm
ADAM_BETA1 = 0.9
ADAM_BETA2 = 0.999
SHAPES_NETWORK = FixedOnResume("it shapes the stored network")


class EvolutionStrategies(RolloutAgent):
    """Evolution strategies (Salimans et al. 2017): learning from the returns of perturbed weights.

    Each round is one generation, to which every slot adds a job.
    """

    has_ordinary_rounds: ClassVar[bool] = False

    discount: Share = 1
    """Per decision."""
    hidden: Annotated[tuple[PositiveInt, ...], SHAPES_NETWORK] = (32, 32)
    """Units in each hidden layer. With none, the policy is linear."""
    activation: Annotated[Activation, SHAPES_NETWORK] = "tanh"
    """Of the hidden layers."""
    pairs: PositiveInt = 16
    """Mirrored perturbations in a job. With twice that in `env.count`, they are one batch."""
    min_task_runtime: PositiveFloat | None = None
    """Seconds for which a job goes on adding `pairs`. Such a run cannot be reproduced."""
    noise_std: PositiveFloat = 0.02
    """Of the perturbations of the weights."""
    action_noise: NonNegativeFloat = 0.01
    """The standard deviation of the noise on actions, in half action ranges or in logits."""
    learning_rate: PositiveFloat | Schedule = 0.01
    """Adam's step size."""
    weight_decay: NonNegativeFloat = 0.005
    """So many times the weights are taken from the gradient."""
    filter_update_prob: Share = 0.1
    """The chance that an episode adds to the observation filter's statistics."""
    eval_prob: Share = 0.03
    """The chance that a pair brings an episode with neither kind of noise, for the log."""
    table_size: Annotated[PositiveInt, FixedOnResume("jobs name their noise by its place")] = (
        4_000_000
    )
    """Entries in the table of noise, from which each perturbation is a slice."""

    def policy_network(self, task: Task) -> Network:
        """Describes the policy: it gives the continuous entries, then every choice's logit."""
        if len(task.inputs) > 1:
            raise InputError(
                "EvolutionStrategies takes no images. Choose other keys in `observes`."
            )
        outputs = task.actions.continuous + sum(task.actions.choices)
        return Network(
            "policy", task.inputs, self.hidden, outputs, self.activation, output_gain=0.01
        )

    def memory_needs(self, task: Task, workload: Workload) -> dict[str, int]:
        """Returns the bytes of the noise and of the weights. See `Agent.memory_needs`.

        Args:
            task: The level as its agent sees it.
            workload: The size of the run.
        """
        widths = (task.inputs[0][0], *self.hidden)
        weights = sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
        float_bytes = np.dtype(np.float32).itemsize
        return {
            "table_size": self.table_size * float_bytes,
            "hidden": 4 * weights * float_bytes,  # with a gradient and Adam's two moments
        }

    def why_it_cannot_learn(self, workload: Workload) -> str | None:
        """Returns None: each generation is an update, whatever `update_every` is.

        Args:
            workload: The size of the run.
        """
        return None

    def actor(self, task: Task) -> Actor:
        return StochasticActor(self.policy_network(task), task.actions)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return EvolutionLearner(self, task, rng)

    def serve_request(
        self,
        request: State,
        service: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> State:
        """Plays a job's pairs. Only their places in the table and their scores travel back."""
        table = noise_table(self.table_size)
        if table.sha256 != request["table"]:
            raise CoachError(
                f"The noise in {table.path} differs from the trainer's. Give both the same NumPy "
                "release, and delete that file on both machines."
            )
        size = layout_of(self.policy_network(task), weights).size
        deadline = time.monotonic() + (self.min_task_runtime or 0)
        indices: list[int] = []
        returns: list[float] = []
        lengths: list[int] = []
        unperturbed_returns: list[float] = []
        for_filter: list[Transitions] = []
        while not indices or time.monotonic() < deadline:
            drawn = rng.integers(self.table_size - size + 1, size=self.pairs)
            indices += drawn.tolist()
            noise = self.noise_std * table.slices(drawn, size)
            episodes = self._play_pairs(noise, service, task, weights, rng)
            for episode in episodes[: 2 * self.pairs]:
                returns.append(discounted_return(task, episode, self.discount)[0])
                lengths.append(episode.size)
                if rng.random() < self.filter_update_prob:
                    for_filter.append(episode)
            for episode in episodes[2 * self.pairs :]:
                unperturbed_returns.append(discounted_return(task, episode, self.discount)[0])
        return {
            "indices": np.array(indices),
            "returns": np.reshape(returns, (-1, 2)),
            "lengths": np.reshape(lengths, (-1, 2)),
            "unperturbed": np.array(unperturbed_returns),
            STATISTICS: service.measure(as_streams(for_filter)) if for_filter else {},
        }

    def _play_pairs(
        self,
        noise: np.ndarray,
        service: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> list[Transitions]:
        """Plays the weights plus and minus each row of `noise`, then a few times as they are."""
        network = self.policy_network(task)
        layout = layout_of(network, weights)
        perturbed = 2 * self.pairs
        mirrored = np.stack([noise, -noise], 1).reshape(perturbed, -1)
        unperturbed = np.zeros((rng.binomial(self.pairs, self.eval_prob), layout.size))
        offsets = np.vstack([mirrored, unperturbed])
        stacked_weights = layout.unflatten(layout.flatten(weights) + offsets)
        action_noise = np.float32(self.action_noise) * (np.arange(len(offsets)) < perturbed)
        seeds = rng.integers(EVALUATION_SEEDS, size=len(offsets))
        seeds[1:perturbed:2] = seeds[:perturbed:2]  # the two of a pair meet the same episode
        return play_policies(service, task, network, stacked_weights, action_noise, seeds, rng)


def centered_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks values from -0.5 for the lowest to 0.5 for the highest. Ties share their mean rank."""
    ordered = np.sort(values, axis=None)
    ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right") - 1) / 2
    return ranks / (values.size - 1) - 0.5


class _PolicyWeights:
    """The policy's weights, and their saver."""

    def __init__(self, network: Network, weights: Weights) -> None:
        self._network = network
        self.weights = weights

    def state(self) -> State:
        return self.weights

    def restore(self, state: State) -> None:
        NumpyNetwork(self._network, state)  # refuses other shapes
        self.weights = self.weights | {name: state[name] for name in self._network.weight_names}


class EvolutionLearner:
    """Algorithm 2 of the paper. It needs no gradients of the network, and so no TensorFlow."""

    mid_update = False

    def __init__(self, config: EvolutionStrategies, task: Task, rng: np.random.Generator) -> None:
        network = config.policy_network(task)
        weights = network.initial(rng)
        log_std = np.log(max(config.action_noise, LEAST_NOISE))
        weights["policy/log_std"] = np.full(task.actions.continuous, log_std, np.float32)
        self._layout = layout_of(network, weights)
        if self._layout.size > config.table_size // 2:
            raise InputError(f"table_size must be at least twice the {self._layout.size} weights.")
        self._config = config
        self._table = noise_table(config.table_size)
        self._policy = _PolicyWeights(network, weights)
        self._first_moment: np.ndarray | float = 0.0
        self._second_moment: np.ndarray | float = 0.0
        self.networks: Saver = self._policy
        self.updates = 0

    @property
    def weights(self) -> Weights:
        """What the actor needs."""
        return self._policy.weights

    def request_rollouts(self, slots: int) -> list[State]:
        """Asks every slot for a job of pairs, from a table that must equal this one."""
        return [{"table": self._table.sha256}] * slots

    def receive_results(self, results: Sequence[Result], steps: int) -> dict[str, float]:
        """Steps along the noise of a generation, weighted by the ranks of its returns."""
        findings = [result.findings or {} for result in results]
        findings = [found for found in findings if "indices" in found]
        if not findings:  # a round of heat-up
            return {}
        indices = np.concatenate([found["indices"] for found in findings])
        returns = np.concatenate([found["returns"] for found in findings])
        unperturbed = np.concatenate([found["unperturbed"] for found in findings])

        parameters = self._layout.flatten(self.weights)
        ranks = centered_ranks(returns)
        noise = self._table.slices(indices, parameters.size)
        gradient = (ranks[:, 0] - ranks[:, 1]) @ noise / returns.size
        self.updates += 1
        direction = self._adam_direction(gradient - self._config.weight_decay * parameters)
        parameters += value_at(self._config.learning_rate, steps) * direction
        self._policy.weights = self.weights | self._layout.unflatten(parameters)

        measures = {"perturbed_return": float(returns.mean())}
        if unperturbed.size:
            measures["unperturbed_return"] = float(unperturbed.mean())
        return measures

    def observe(self, block: Transitions) -> None:
        """Ignores transitions: it learns from returns alone."""

    def observe_below(self, block: Transitions) -> None:
        """Ignores the transitions of the level below."""

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Does nothing: it learns in `receive_results`."""
        return {}

    def state(self) -> State:
        """Returns the count of updates and Adam's moments."""
        adam = {"count": self.updates, "first": self._first_moment, "second": self._second_moment}
        return {"updates": self.updates, "adam": adam}

    def restore(self, state: State) -> None:
        """Goes back to what `state` returned."""
        self.updates = state["updates"]
        self._first_moment = state["adam"]["first"]
        self._second_moment = state["adam"]["second"]

    def _adam_direction(self, gradient: np.ndarray) -> np.ndarray:
        self._first_moment = ADAM_BETA1 * self._first_moment + (1 - ADAM_BETA1) * gradient
        self._second_moment = ADAM_BETA2 * self._second_moment + (1 - ADAM_BETA2) * gradient**2
        momentum = self._first_moment / (1 - ADAM_BETA1**self.updates)
        scale = np.sqrt(self._second_moment / (1 - ADAM_BETA2**self.updates))
        return momentum / (scale + 1e-8)
