"""A run that is open in this process: what it holds, and what happens when its work ends."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

from rl_coach_lite.core.errors import AbandonedError, CoachError
from rl_coach_lite.core.interrupts import Interrupted, StopRequest
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.seeding import preserved_global_generators
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.runs.checkpointing import Checkpointer
from rl_coach_lite.runs.result import LiveParts, Stopped, TrainResult, remember


class ActiveRun:
    """Implements `RunControl` for a `GraphManager`.

    The process is the run's only within `call`. Between calls, the user's own code runs.
    """

    def __init__(self, folder: Path, called: float) -> None:
        """`called` is when the user asked for the run, on the monotonic clock."""
        self.folder = folder
        self.stop = StopRequest()
        self.cleanup = ExitStack()  # closes the runners, the viewer and the listeners
        self._called = called
        self._loop: TrainingLoop | None = None
        self._checkpointer: Checkpointer | None = None
        self._in_call = False
        self._closed = False
        self._failure: BaseException | None = None  # after it, no checkpoint can be made
        self._first_step = 0
        self._startup_seconds = 0.0
        self._training_seconds = 0.0

    def begin(self, loop: TrainingLoop, checkpointer: Checkpointer, parts: LiveParts) -> None:
        """Notes that the start-up is over. From here on there is a state to save."""
        self._loop = loop
        self._checkpointer = checkpointer
        self._parts = parts
        self._first_step = loop.counters.steps
        self._startup_seconds = time.monotonic() - self._called

    @contextmanager
    def call(self, trains: bool = False) -> Iterator[None]:
        """Surrounds a stretch of the run's work. Calls may be nested.

        Args:
            trains: The block changes the run's state, so an error in it may leave half a round.

        Raises:
            Stopped: A signal came. The state is in a checkpoint, and another call may follow.
        """
        self._check_usable()
        with ExitStack() as scopes:
            if not self._in_call:
                self.stop.signal = None
                scopes.enter_context(self._in_charge())
                scopes.enter_context(self._stopping_on_signals())
            if trains:
                scopes.enter_context(self._training())
            yield

    def save_checkpoint(self) -> None:
        """Stores the present state, also if a checkpoint of this step exists."""
        assert self._loop and self._checkpointer
        self._loop.profile.timed("checkpoints", self._checkpointer.save)
        self.finish_checkpoints()

    def finish_checkpoints(self) -> None:
        """Returns once the present state is in the store, if there is a state that can be saved."""
        if self._loop is None or self._checkpointer is None or self._failure:
            return
        try:
            self._loop.profile.timed("checkpoints", self._checkpointer.finish)
        except BaseException as error:
            self._failure = error
            raise

    def close(self) -> None:
        """Stores a last checkpoint if one can be made, and releases all that the run holds."""
        if self._closed:
            return
        self._closed = True
        already_stopped = self.stop.signal is not None
        with self._in_charge(), self.cleanup:
            self.finish_checkpoints()
        if self.stop.signal and not already_stopped:
            raise Stopped(self.stop.signal, self.result())

    def result(self, evaluation: Evaluation | None = None) -> TrainResult | None:
        """Where the run stands, or None if it has not begun."""
        if self._loop is None:
            return None
        counters = self._loop.counters
        steps = counters.steps - self._first_step
        result = TrainResult(
            run=self.folder,
            steps=counters.steps,
            episodes=counters.episodes,
            steps_per_second=steps / self._training_seconds if steps else 0.0,
            evaluation=evaluation,
            simulated_steps=counters.simulated_steps,
            profile={"start-up": self._startup_seconds, **self._loop.profile.parts()},
        )
        remember(result, self._parts)
        return result

    def _check_usable(self) -> None:
        if self._closed:
            raise CoachError(f"This run is closed. To go on, build it again: {self.folder}.")
        if self._failure:
            raise CoachError(
                f"This run has failed ({self._failure!r}). To go on from its last checkpoint, "
                f"close it and build it again: {self.folder}."
            )

    @contextmanager
    def _in_charge(self) -> Iterator[None]:
        """Takes the signals, the BLAS threads and the global generators, and gives them back."""
        with self.stop.listening(), threadpool_limits(1, "blas"), preserved_global_generators():
            self._in_call = True
            try:
                yield
            finally:
                self._in_call = False

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        try:
            yield
        except Interrupted:
            if self.stop.signal is None:
                raise
        if self.stop.signal is not None:
            self.finish_checkpoints()
            raise Stopped(self.stop.signal, self.result())

    @contextmanager
    def _training(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except (Interrupted, AbandonedError):
            raise  # these two leave a state between two rounds
        except BaseException as error:
            self._failure = error
            raise
        finally:
            self._training_seconds += time.monotonic() - began
