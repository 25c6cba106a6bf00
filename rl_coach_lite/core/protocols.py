"""The interfaces between the layers: environments, agents, savers and runners."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from rl_coach_lite.core.actions import ActionLayout, ActionShape
from rl_coach_lite.core.dataset import DataRound, Dataset
from rl_coach_lite.core.jobs import Job, Result, Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.transitions import Handback, Transitions

Inputs = tuple[np.ndarray, ...]
"""A network's inputs for a batch: a float32 vector for each row, then any images."""

State = dict[str, Any]
"""What a saver stores: dicts with text keys, lists, numbers, text, arrays, bytes and chunks."""


class ObservationSource(Protocol):
    """The observations of a batch of real environments, which every level of a stack reads."""

    size: int
    """The number of environments, which is that of the rows in each array."""
    next_observation: np.ndarray
    """After `send`: what the step led to."""
    observation: np.ndarray
    """After `receive`: the same, or where an episode has ended, the first of the next."""

    def is_live(self, row: int) -> bool:
        """Whether a row's next action will take effect. Otherwise it only waits for a reset."""


class Environment(Protocol):
    """What a level acts on: a batch of real environments, or the level below."""

    @property
    def world(self) -> ObservationSource:
        """The real environments at the bottom of the stack."""

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        """Gives new actions to the `rows` last handed back, and takes one primitive step.

        `testing` says for each whether the action must be carried out without exploration.
        """

    def receive(self, closing: np.ndarray | None) -> Handback | None:
        """The rows that need a new action. Rows with `End` flags in `closing` are among them."""


class Task(Protocol):
    """A level as its agent sees it: its inputs, its actions and its rewards."""

    inputs: tuple[tuple[int, ...], ...]
    """The shape of each array of the `Inputs`, without the batch."""
    actions: ActionShape
    """The continuous entries and the choices of an action."""
    frames: Sequence[slice]
    """Where an observation's row has the frames of its images, if it has any."""
    looks_ahead: bool
    """Whether `sampled` reads what happened later."""
    pay_reads_observations: bool
    """False if `pay` needs neither a transition's observation nor its next one."""
    primitive: tuple[ObservationLayout, ActionLayout]
    """The layouts of the real environment's observations and actions."""
    rule: Any
    """The `Rule` of the level's directive. Its helper networks have the published weights."""
    rule_below: Any
    """The `Rule` of the level below, or None at the bottom."""

    def encode(self, observation: np.ndarray, directive: np.ndarray) -> Inputs:
        """Returns the agent's inputs: what the level observes and obeys, after its filters.

        Args:
            observation: A batch of observation rows.
            directive: The level's directive in each.
        """

    def directive_at(self, observation: np.ndarray) -> np.ndarray:
        """Returns the directives of a top level, which follow from its observations.

        Args:
            observation: A batch of observation rows.
        """

    def locate(self, key: str) -> list[tuple[int, tuple[int, ...]]]:
        """Returns which of the `Inputs` hold an observation key, with its columns in the vector.

        Args:
            key: The observation key, or "" for the whole observation.
        """

    def mask(self, observation: np.ndarray) -> np.ndarray | None:
        """Returns 1 for each allowed choice, or None if all are allowed everywhere.

        Args:
            observation: A batch of observation rows.
        """

    def to_agent(self, action: np.ndarray) -> np.ndarray:
        """Returns recorded actions as the agent emits them, with continuous entries in [-1, 1].

        Args:
            action: A batch of actions from `Transitions.action`.
        """

    def logged(self, data: Dataset, rows: np.ndarray, rng: np.random.Generator) -> Transitions:
        """Returns the decisions that this level would have recorded, starting in logged rows.

        Each lasts `logged_steps`, or until its episode ends. Above a level that obeys goals, the
        action is the goal that was reached by then. A directive from above is a goal that was
        reached within the level's `steps_limit`. Raises `InputError` for other directives.

        Args:
            data: The run's logs.
            rows: Rows with an action.
            rng: For the choice of goals.
        """

    @property
    def logged_steps(self) -> int:
        """The primitive steps of a decision that `logged` gives."""

    def require_rewards(self, data: Dataset) -> None:
        """Raises `InputError` if `pay` needs the environment's rewards, and the logs lack them.

        Args:
            data: The run's logs.
        """

    def stored(self, block: Transitions) -> Sequence[Transitions]:
        """Returns the block to keep in a memory, then any blocks of extra transitions.

        Args:
            block: New transitions, to which it applies the level's transforms.
        """

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> Transitions:
        """Returns a batch that is relabelled by the level's transforms.

        Args:
            batch: Transitions that were drawn from a memory.
            ahead: For each, how many more decisions of its episode the memory holds.
            later: `later(n)` gives each one's observation after n more decisions, n <= `ahead`.
            rng: For the transforms' draws.
        """

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns each transition's reward, and the discount on what follows it: 0 at a terminal.

        The rewards can change as a run goes on, so call it when learning, not when storing.

        Args:
            block: The transitions.
            discount: The agent's.
        """

    def value_range(self, discount: float) -> tuple[float, float] | None:
        """Returns the lowest and the highest return, or None if the rewards do not bound it.

        Args:
            discount: The agent's.
        """


class Decision(NamedTuple):
    """What an actor has decided, with a row for each row of its inputs.

    Attributes:
        action: The continuous entries in [-1, 1], then the index of each choice.
        extras: `Actor.extras` columns, which reach the learner in `Transitions.extras`. Without
            them it gets NaN.
        state: `Actor.state` columns, which the row's next decision gets.
    """

    action: np.ndarray
    extras: np.ndarray | None = None
    state: np.ndarray | None = None


class Actor(Protocol):
    """The side of an agent that acts, in NumPy. It keeps nothing but its weights."""

    extras: int
    """The number of columns that a decision passes to the learner."""
    state: int
    """The number of columns that a decision passes to the next. They start at 0."""

    def load(self, weights: Weights, steps: int) -> None:
        """Takes the weights to act with.

        Args:
            weights: What the learner has published.
            steps: The primitive steps of the run so far, for schedules.
        """

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """Decides for a batch of rows.

        Args:
            inputs: What `Task.encode` gave.
            mask: What `Task.mask` gave.
            state: Each row's `Decision.state` from its last decision.
            rng: The generator to explore with, or None to act greedily.
        """


class Sketch(NamedTuple):
    """A plan to draw, as points of the goal space.

    Attributes:
        edges: The lines of a graph, of shape [edges, 2, dimensions].
        path: The points that the plan leads through, of shape [points, dimensions].
        situation: Names the situation in which they hold, if the plan knows situations.
        later: The plan in each situation that follows, from the point at which it begins.
    """

    edges: np.ndarray
    path: np.ndarray
    situation: str = ""
    later: tuple["Sketch", ...] = ()


@runtime_checkable
class Sketching(Protocol):
    """An actor whose plan can be drawn."""

    def sketch(self, inputs: Inputs, state: np.ndarray) -> Sketch:
        """Returns the plan of the first row.

        Args:
            inputs: As for `Actor.act`.
            state: As for `Actor.act`.
        """


class Saver(Protocol):
    """Anything whose state goes into checkpoints."""

    def state(self) -> State:
        """Returns the present state. It is copied at once, except for any `Chunk` in it."""

    def restore(self, state: State) -> None:
        """Goes back to an earlier state.

        Args:
            state: What `state` returned.
        """


class Learner(Saver, Protocol):
    """The side of an agent that learns. As a saver, it holds all but its networks."""

    networks: Saver
    """Saves every network. They are apart from the rest, so that they can start another run."""
    updates: int
    """The gradient steps so far."""

    @property
    def weights(self) -> Weights:
        """What the actor needs. It is a new dict after each change, and its arrays never change."""

    def observe_below(self, block: Transitions) -> None:
        """Takes in transitions of the level below, before its own level's of the same job.

        Args:
            block: That level's decisions of one job.
        """

    def observe(self, block: Transitions) -> None:
        """Takes in new transitions.

        Args:
            block: The level's decisions of one job.
        """

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Learns, and returns the losses and other measures to log.

        Args:
            steps: The primitive steps of the run so far, for schedules.
            periods: How many times `update_every` has passed since the last call.
        """


@runtime_checkable
class Imitator(Protocol):
    """A learner that takes demonstrations."""

    def observe_demonstration(self, block: Transitions) -> None:
        """Takes in a demonstration, before the run's first round.

        Args:
            block: One whole episode.
        """


@runtime_checkable
class DataLearner(Protocol):
    """The learner of an agent or of a helper network that can learn from logged episodes."""

    def use_data(self, data: Dataset) -> None:
        """Takes the run's logs, at every start and before any `restore`. Keep them out of `state`.

        Args:
            data: The primitive steps, whatever the learner's level.
        """

    def learn_from_data(self, data_round: DataRound) -> dict[str, float]:
        """Learns from the logs alone, and returns the losses and other measures to log.

        Args:
            data_round: How many updates are due, and how far the run has come.
        """


class RolloutLearner(Learner, Protocol):
    """The learner of a top agent that requests rollouts (see `RolloutAgent`)."""

    @property
    def mid_update(self) -> bool:
        """Whether it needs the next round's results before its weights are evaluated or final."""

    def request_rollouts(self, slots: int) -> Sequence[State] | None:
        """A request for each slot's next job, as plain data, or None for an ordinary round.

        Args:
            slots: How many jobs a round has.
        """

    def receive_results(self, results: Sequence[Result], steps: int) -> dict[str, float]:
        """Takes in the results of every round, before any `update`. Returns what to log.

        Args:
            results: One for each slot. `findings` is what the agent returned for a request.
            steps: The run's primitive steps so far.
        """


class Runner(Protocol):
    """What does a run's jobs. It is all that differs between one process and many."""

    @property
    def processes(self) -> int:
        """How many jobs can run at a time."""

    def run(self, jobs: Sequence[Job], upcoming: Sequence[Job]) -> list[Result]:
        """The results of `jobs`, in order. The `upcoming` jobs may start meanwhile."""

    def run_early(self, jobs: Sequence[Job]) -> None:
        """Says that this process is idle for a while, and that `jobs` are the next to be run."""

    def capture(self, slot: int) -> bytes:
        """The slot's state after the last result that `run` returned, with any early result."""

    def resume(self, slot: int, state: bytes) -> None:
        """Has the slot go on from a state that `capture` gave."""
