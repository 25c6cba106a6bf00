"""The base of every learner that has Keras networks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Saver, State, Task
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.core.weak import weakly
from rl_coach_lite.networks.fused import FusedSteps, Settings
from rl_coach_lite.networks.keras_network import KerasNetwork
from rl_coach_lite.networks.lazy import Tensor, keras, tf
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.optimizer import Optimizer
from rl_coach_lite.networks.variables import VariableSaver, read_variables

ConfigType = TypeVar("ConfigType", bound=Config)
CALL_BYTES = 2**27  # bounds the batches that one fused call holds, which matters for images


class _PeriodicCopy(NamedTuple):
    """A target network that is overwritten every `period` updates."""

    target: KerasNetwork
    source: KerasNetwork
    period: int


class KerasLearner(ABC, Generic[ConfigType]):
    """A learner whose gradient steps run many at a time in one compiled call.

    A subclass calls this constructor, and then makes its networks and optimizers with the `add_`
    methods. Whatever they make is saved in checkpoints. It writes `step`, and an `update` that
    passes batches to `run_steps`. `ReplayLearner` and `OnPolicyLearner` have that `update`.

    Args:
        config: The agent's settings.
        task: The level as its agent sees it.
        rng: The source of all the learner's random numbers. It is saved in checkpoints.

    Attributes:
        config: As given, like `task` and `rng`.
        updates: The gradient steps taken so far.
        weights: The values of the published variables, which the actors get.
        networks: The saver of all the networks and variables.
        batches_per_step: The updates that one `step` counts as, each with a batch of its own.
    """

    batches_per_step = 1

    def __init__(self, config: ConfigType, task: Task, rng: np.random.Generator) -> None:
        self.config = config
        self.task = task
        self.rng = rng
        self.updates = 0
        self.weights: Weights = {}
        self._variables: dict[str, Any] = {}
        self._published: dict[str, Any] = {}
        self._optimizers: list[Optimizer] = []
        self._copies: dict[str, _PeriodicCopy] = {}  # by the setting that triggers each
        self.networks: Saver = VariableSaver(self._variables, weakly(self._publish))
        self._fused = FusedSteps(
            weakly(self._measured_step), self._published, weakly(self._copy_targets)
        )

    def add_network(self, network: Network, *, publish: bool) -> KerasNetwork:
        """Builds a network with random first weights.

        Args:
            network: Its description, as from `config.network`. Each needs a name of its own.
            publish: Whether the actors get its weights.
        """
        built = KerasNetwork(network, network.initial(self.rng))
        self._register(built.variables, publish)
        return built

    def add_target(self, source: KerasNetwork, copy_every: int | None = None) -> KerasNetwork:
        """Builds a target network, which starts as a copy of another.

        Args:
            source: The network that it follows.
            copy_every: The updates between copies from `source`. A copy waits for the end of its
                compiled call. Without this, call the target's `soft_update` in `step`.
        """
        target = KerasNetwork(source.network, read_variables(source.variables))
        variables = {f"target/{name}": variable for name, variable in target.variables.items()}
        self._register(variables, publish=False)
        if copy_every:
            self._copies[f"copy/{source.network.name}"] = _PeriodicCopy(target, source, copy_every)
        return target

    def add_variable(
        self, name: str, value: ArrayLike, *, publish: bool, trainable: bool = True
    ) -> Any:
        """Makes a float32 `keras.Variable` outside any network, such as a temperature.

        Args:
            name: Its name among the weights.
            value: Its first value.
            publish: Whether the actors get it, as `weights[name]`.
            trainable: Whether an optimizer may change it.
        """
        variable = keras.Variable(np.asarray(value, np.float32), trainable=trainable)
        self._register({name: variable}, publish)
        return variable

    def add_optimizer(
        self, *trained: Any, max_gradient_norm: float | None = None, epsilon: float = 1e-8
    ) -> Optimizer:
        """Makes an Adam optimizer.

        Args:
            *trained: The networks and variables that it changes.
            max_gradient_norm: If given, their gradients are scaled down to this joint norm at most.
            epsilon: Added to Adam's denominator.
        """
        variables: list[Any] = []
        for part in trained:
            if isinstance(part, KerasNetwork):
                variables.extend(part.variables.values())
            else:
                variables.append(part)
        saved = {id(variable) for variable in self._variables.values()}
        if not variables or any(id(variable) not in saved for variable in variables):
            raise InputError(
                "add_optimizer takes what add_network and add_variable return, one in each "
                "argument. Anything else would be missing from checkpoints."
            )
        optimizer = Optimizer(variables, max_gradient_norm, epsilon)
        self._optimizers.append(optimizer)
        return optimizer

    @abstractmethod
    def step(self, batch: Any, settings: Settings) -> dict[str, Tensor]:
        """Takes one gradient step, in TensorFlow operations.

        It is traced once and then runs compiled, so any Python value that it reads stays as it was.
        What changes must come from a variable, `batch` or `settings`. That holds for random
        numbers too.

        Args:
            batch: One step's rows of the arrays that `run_steps` got, as tensors.
            settings: The numbers that `run_steps` got, as tensors.

        Returns:
            Tensors by name, such as the losses.
        """

    @abstractmethod
    def observe(self, block: Transitions) -> None:
        """Takes in new transitions.

        Args:
            block: The level's decisions of one job.
        """

    def observe_below(self, block: Transitions) -> None:
        """Ignores the transitions of the level below.

        Args:
            block: That level's decisions of one job.
        """

    @abstractmethod
    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Learns, and returns the measures to log.

        Args:
            steps: The primitive steps of the run so far, for schedules.
            periods: How many times `update_every` has passed since the last call.
        """

    def run_steps(
        self, batches: Any, count: int, settings: Mapping[str, float]
    ) -> dict[str, np.ndarray]:
        """Calls `step` several times in one compiled call, and publishes the new weights.

        The shapes, the count and the names of the settings must be the same in every call.

        Args:
            batches: NumPy arrays, nested in tuples, dicts or named tuples. Each step gets an equal
                share of their rows.
            count: The number of steps.
            settings: Numbers for `step` that may differ between calls.

        Returns:
            What the steps returned, each name's values stacked along a first axis. Beside them are
            the optimizers' joint "gradient_norm", and the "learning_rate" of `settings`.
        """
        updates = count * self.batches_per_step
        settings = dict(settings)
        for name, copy in self._copies.items():
            settings[name] = float(self.updates % copy.period + updates >= copy.period)
        measures, self.weights = self._fused(batches, count, settings)
        self.updates += updates
        if "learning_rate" in settings:
            measures.setdefault("learning_rate", np.full(count, settings["learning_rate"]))
        return measures

    def steps_per_call(self, steps: int, rows_per_step: int) -> int:
        """Returns the largest divisor of `steps` whose batches fit in memory at once.

        Args:
            steps: The steps to divide among calls of `run_steps`.
            rows_per_step: The observations in one step's batch.
        """
        vector, *images = self.task.inputs
        row_bytes = 4 * vector[0] + sum(math.prod(shape) for shape in images)
        most = max(CALL_BYTES // (row_bytes * rows_per_step), 1)
        return next(count for count in range(min(most, steps), 0, -1) if steps % count == 0)

    def state(self) -> State:
        """Returns all that a resume needs, apart from `networks`. Extend it with your own state."""
        return {
            "updates": self.updates,
            "rng": self.rng.bit_generator.state,
            "optimisers": self._optimizer_saver().state(),
        }

    def restore(self, state: State) -> None:
        """Goes back to an earlier state.

        Args:
            state: What `state` returned.
        """
        self.updates = state["updates"]
        self.rng.bit_generator.state = state["rng"]
        self._optimizer_saver().restore(state["optimisers"])

    def _measured_step(self, batch: Any, settings: Settings) -> dict[str, Tensor]:
        measures = self.step(batch, settings)
        if not isinstance(measures, dict) or not measures:
            raise CoachError(
                'A learner\'s `step` must return a dict of tensors, such as {"loss": loss}, and '
                f"not {measures!r:.80}."
            )
        if not self._optimizers or "gradient_norm" in measures:
            return measures
        norms = [optimizer.gradient_norm.value for optimizer in self._optimizers]
        return {**measures, "gradient_norm": tf.linalg.global_norm(norms)}

    def _register(self, variables: Mapping[str, Any], publish: bool) -> None:
        for name in variables:
            if name in self._variables:
                raise InputError(
                    f"{type(self).__name__} has two variables named {name!r}. Give each network "
                    "and variable a name of its own."
                )
        self._variables.update(variables)
        if publish:
            self._published.update(variables)
            self._publish()

    def _publish(self) -> None:
        self.weights = read_variables(self._published)

    def _copy_targets(self, settings: Settings) -> None:
        # A rate of 0 or 1 stands for an `if`, which the compiled call cannot have for free.
        for name, copy in self._copies.items():
            copy.target.soft_update(copy.source, settings[name])

    def _optimizer_saver(self) -> VariableSaver:
        return VariableSaver(
            {
                f"{index}/{position}": variable
                for index, optimizer in enumerate(self._optimizers)
                for position, variable in enumerate(optimizer.variables)
            }
        )


def mean_measures(calls: Sequence[Mapping[str, np.ndarray]]) -> dict[str, float]:
    """Averages what a learner's steps returned, for the log.

    Args:
        calls: The results of one or more calls of `KerasLearner.run_steps`.
    """
    means = {}
    for name in calls[0]:
        values = [value for call in calls for value in call[name].ravel().tolist()]
        means[name] = sum(values) / len(values)
    return means
