"""A run that is open in this process: what it holds, and what happens when its work ends."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from rl_coach_lite.core.errors import (
    AbandonedError,
    CoachError,
    InputError,
    NotFiniteError,
    SupersededError,
    exits_as_errors,
)
from rl_coach_lite.core.interrupts import Interrupted, Quit, StopRequest, fatal_signals_raising
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.seeding import preserved_global_generators
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.reporting.logs import Logs
from rl_coach_lite.runs.checkpointing import Checkpointer
from rl_coach_lite.runs.result import LiveParts, Stopped, TrainResult, remember


class Started(NamedTuple):
    """What a run has once its start-up is over."""

    loop: TrainingLoop
    checkpointer: Checkpointer
    logs: Logs
    parts: LiveParts


class ActiveRun:
    """Implements `RunControl` for a `GraphManager`.

    The process is the run's only within `call`. Between calls, the user's own code runs.

    Whatever ends a call, a state between two rounds is stored. Half a round never is: the
    checkpointer's reserve, which is a few seconds older, takes its place.
    """

    def __init__(self, folder: Path, called: float) -> None:
        """`called` is when the user asked for the run, on the monotonic clock."""
        self.folder = folder
        self.stop = StopRequest()
        self.cleanup = ExitStack()  # closes the runners, the viewer and the listeners
        self._called = called
        self._started: Started | None = None
        self._in_call = False
        self._closed = False
        self._failure: BaseException | None = None  # after it, nothing more is trained or saved
        self._first_step = 0
        self._first_progress = 0
        self._startup_seconds = 0.0
        self._training_seconds = 0.0

    def begin(self, started: Started) -> None:
        """Notes that the start-up is over. From here on there is a state to save."""
        self._started = started
        self._first_step = started.loop.counters.steps
        self._first_progress = started.loop.counters.progress
        self._startup_seconds = time.monotonic() - self._called

    @contextmanager
    def call(self, trains: bool = False) -> Iterator[None]:
        """Surrounds a stretch of the run's work. Calls may be nested.

        Args:
            trains: The block changes the run's state, so an error in it ends the run.

        Raises:
            Stopped: A signal came, and there is a checkpoint. Another call may follow, unless an
                update had to be cut short.
        """
        self._check_usable()
        with ExitStack() as scopes:
            if not self._in_call:
                self.stop.signal = None
                scopes.enter_context(self._in_charge())
                scopes.enter_context(self._stopping_on_signals())
            if self._started:
                self.stop.rescue = self._rescue
            if trains:
                scopes.enter_context(self._training())
            with exits_as_errors():
                yield

    def guarding(self) -> AbstractContextManager[None]:
        """Surrounds the user's `with` block, so that a signal between calls leads to `close`."""
        return fatal_signals_raising(lambda number: Stopped(number, self.result()))

    def save_checkpoint(self) -> None:
        """Stores the present state, also if a checkpoint of this step exists."""
        assert self._started
        self._started.loop.profile.timed("checkpoints", self._started.checkpointer.save)
        self.finish_checkpoints()

    def finish_checkpoints(self) -> None:
        """Returns once the present state is in the store, if there is a state that can be saved."""
        if self._started is None or self._failure:
            return
        try:
            self._started.loop.profile.timed("checkpoints", self._started.checkpointer.finish)
        except BaseException as error:
            self._failure = error
            raise

    def close(self, error: BaseException | None = None) -> None:
        """Stores a last checkpoint if one can be made, and releases all that the run holds.

        Args:
            error: What ends the run, if it is not its own end. The workers are told of it.
        """
        if self._closed:
            return
        self._closed = True
        already_stopped = self.stop.signal is not None
        with self._in_charge(), exits_as_errors(), self.cleanup:
            self.finish_checkpoints()
            if self._started and not self._failure:
                self._started.logs.write_unfinished_period()
                if not self.stop.signal:
                    self._started.logs.check_complete()
            if error is None:
                error = KeyboardInterrupt() if self.stop.signal else self._failure
            if error is not None:
                self.cleanup.__exit__(type(error), error, error.__traceback__)
        if self.stop.signal and not (already_stopped or self._failure):
            raise Stopped(self.stop.signal, self.result())

    def result(self, evaluation: Evaluation | None = None) -> TrainResult | None:
        """Where the run stands, or None if it has not begun."""
        if self._started is None:
            return None
        loop = self._started.loop
        steps = loop.counters.steps - self._first_step
        result = TrainResult(
            run=self.folder,
            steps=loop.counters.steps,
            episodes=loop.counters.episodes,
            steps_per_second=steps / self._training_seconds if steps else 0.0,
            evaluation=evaluation,
            simulated_steps=loop.counters.simulated_steps,
            profile={"start-up": self._startup_seconds, **loop.profile.parts()},
            updates=loop.counters.updates,
        )
        remember(result, self._started.parts)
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
            except Quit as error:
                self._failure = error
                raise
            finally:
                self._in_call = False
                self.stop.rescue = None

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        try:
            yield
        except Interrupted:
            if self.stop.signal is None:
                raise
        if self.stop.signal is None:
            return
        if self._started and self._started.loop.mid_round and not self._failure:
            self._failure = CoachError("a signal cut an update short")
            self.stop.rescue = None
            counters = self._started.checkpointer.finish_from_reserve()
            self._started.loop.counters = counters  # so that the result names the checkpoint
        self.finish_checkpoints()
        raise Stopped(self.stop.signal, self.result())

    @contextmanager
    def _training(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except (Interrupted, Quit):
            raise
        except BaseException as error:
            self._save_after(error)
            raise
        finally:
            self._training_seconds += time.monotonic() - began

    def _save_after(self, error: BaseException) -> None:
        """Stores what is sound of a run that `error` has ended, and adds a note of it to that."""
        assert self._started
        self.stop.rescue = None
        if not isinstance(error, AbandonedError):  # workers may come back for another call
            self._failure = error
        if isinstance(error, SupersededError):
            return
        checkpointer = self._started.checkpointer
        try:
            self._save_what_is_sound(error)
        except Exception as problem:
            self._failure = error
            error.add_note(str(problem) if isinstance(problem, CoachError) else repr(problem))
            return
        if checkpointer.saved:
            error.add_note(f"The run resumes from its checkpoint at {checkpointer.saved.place}.")

    def _save_what_is_sound(self, error: BaseException) -> None:
        assert self._started
        loop = self._started.loop
        checkpointer = self._started.checkpointer
        # A NaN may have a cause that is older than any state in memory. And a run that has got
        # nowhere gets no checkpoint, which would refuse the very settings that might mend it.
        has_moved = loop.counters.progress > self._first_progress
        is_refused = isinstance(error, InputError) and loop.mid_round
        if isinstance(error, NotFiniteError) or is_refused or not has_moved:
            checkpointer.flush()
            return
        if not loop.mid_round:
            try:
                checkpointer.save()
            except (Exception, SystemExit):
                pass  # the environment or the saver that failed may fail to give its state too
            else:
                checkpointer.flush()
                return
        checkpointer.finish_from_reserve(least_progress=self._first_progress + 1)

    def _rescue(self) -> str:
        """Runs on another thread, when the main one does not answer a signal."""
        assert self._started
        problem = "The run is held up in a call that a signal cannot cut short."
        try:
            counters = self._started.checkpointer.finish_from_reserve()
        except CoachError as error:
            return f"{problem} {error}"
        return f"{problem} It resumes from its checkpoint at {counters.place}."
