"""The interfaces between the layers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from rl_coach_lite.core.actions import ActionLayout, ActionShape
from rl_coach_lite.core.jobs import Job, Result, Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.transitions import Handback, Transitions

Inputs = tuple[np.ndarray, ...]  # a float32 vector per row, then any images
State = dict[str, Any]  # plain data: dicts, lists, scalars, arrays, bytes and chunks


class ObservationSource(Protocol):
    """The primitive observations that every level of a stack reads."""

    size: int
    next_observation: np.ndarray  # after `send`: what the step led to
    observation: np.ndarray  # after `receive`: the same, or a new episode's first


class Environment(Protocol):
    """What a level acts on: a batch of real environments, or the level below."""

    @property
    def world(self) -> ObservationSource: ...

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        """Gives new actions to the `rows` last handed back, and takes one primitive step."""

    def receive(self, closing: np.ndarray | None) -> Handback | None:
        """The rows that need a new action. Rows with `End` flags in `closing` are among them."""


class Task(Protocol):
    """A level as its agent sees it: what goes in, what comes out and what it pays."""

    inputs: tuple[tuple[int, ...], ...]  # the shape of each of `Inputs`, without the batch
    actions: ActionShape
    frames: Sequence[slice]  # where an observation's row has them, if it has images
    looks_ahead: bool  # `sampled` reads what happened later
    primitive: tuple[ObservationLayout, ActionLayout]  # the real environment's

    def encode(self, observation: np.ndarray, directive: np.ndarray) -> Inputs: ...

    def directive_at(self, observation: np.ndarray) -> np.ndarray:
        """A top level's, which follows from the observation."""

    def locate(self, key: str) -> list[tuple[int, tuple[int, ...]]]:
        """Which of the `Inputs` hold an observation key, with its columns if that is the vector."""

    def mask(self, observation: np.ndarray) -> np.ndarray | None:
        """1 for each allowed choice, if the environment says."""

    def to_agent(self, action: np.ndarray) -> np.ndarray:
        """Recorded actions as the agent emits them."""

    def stored(self, block: Transitions) -> Sequence[Transitions]:
        """The block to keep in a memory, then any blocks of extra transitions."""

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> Transitions:
        """Relabels a batch. `later(n)` is the observation after n more decisions, n <= `ahead`."""

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """Each decision's reward, and the discount on what follows it (0 at a terminal)."""

    def value_range(self, discount: float) -> tuple[float, float] | None:
        """The lowest and highest return, where the pay bounds it."""


class Decision(NamedTuple):
    action: np.ndarray
    extras: np.ndarray | None = None  # `Actor.extras` columns for the learner; NaN if absent
    state: np.ndarray | None = None  # `Actor.state` columns for the row's next decision


class Actor(Protocol):
    """Acts in NumPy. All that lasts between decisions is in `state`, which the level keeps."""

    extras: int
    state: int

    def load(self, weights: Weights, steps: int) -> None: ...

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """Explores with `rng`, and is greedy without."""


class Sketch(NamedTuple):
    edges: np.ndarray  # [edges, 2, dimensions]
    path: np.ndarray  # [points, dimensions]


@runtime_checkable
class Sketching(Protocol):
    """An actor in goal space whose plan can be drawn."""

    def sketch(self, inputs: Inputs, state: np.ndarray) -> Sketch:
        """For the first row."""


class Saver(Protocol):
    def state(self) -> State:
        """Only its chunks are read after the next change."""

    def restore(self, state: State) -> None: ...


class Learner(Saver, Protocol):
    networks: Saver  # every network, apart from the rest so that they can start another run
    updates: int  # gradient steps so far

    @property
    def weights(self) -> Weights:
        """What the actor needs. A new dict after each change."""

    def observe_below(self, block: Transitions) -> None:
        """Gets each block of the level below, before its own level's of the same job."""

    def observe(self, block: Transitions) -> None: ...

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Does the learning of `periods` periods, at `steps` into the run. Returns mean losses."""


@runtime_checkable
class Imitator(Protocol):
    """A learner that takes demonstrations."""

    def observe_demonstration(self, block: Transitions) -> None:
        """Gets one whole episode, before the run's first round."""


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
    """Runs jobs. Only this differs between one process and many."""

    @property
    def processes(self) -> int:
        """How many jobs can run at a time."""

    def run(self, jobs: Sequence[Job], upcoming: Sequence[Job]) -> list[Result]:
        """The results of `jobs`, in order. The `upcoming` jobs may start meanwhile."""

    def run_early(self, jobs: Sequence[Job]) -> None:
        """This process is idle for a while, and `jobs` are those of the next `run`."""

    def capture(self, slot: int) -> bytes:
        """The slot's state after the last result that `run` returned, with any early one."""

    def resume(self, slot: int, state: bytes) -> None: ...
