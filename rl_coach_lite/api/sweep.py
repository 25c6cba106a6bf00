"""Runs a sweep's trials, each in a process of its own, so that one's crash spares the rest."""

import logging
import os
import traceback
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from rl_coach_lite.api.evaluate import evaluate
from rl_coach_lite.api.train import train
from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.processes import Child, Code, log_to_stderr
from rl_coach_lite.core.streams import forgiving_stderr
from rl_coach_lite.reporting.progress import ProgressDisplay, describe
from rl_coach_lite.runs.sweeps import Shared, SweepState, Trial
from rl_coach_lite.runs.threads import share_cpus

log = logging.getLogger(__name__)
SHARED_SEED = 1000  # of the episodes on which every run is scored
STOP_PATIENCE = 20  # seconds that a stopped run has for its checkpoint


class _RunningTrial(NamedTuple):
    """A trial, and the process that trains it."""

    trial: Trial
    child: Child


def run_trials(
    trials: Sequence[Trial], shared: Shared, folder: Path, state: SweepState, runs_at_once: int
) -> tuple[dict[str, str], int | None]:
    """Trains and scores the trials that have no score in `state` yet, and records theirs there.

    Returns:
        The error of each trial that failed, by name; and the signal that stopped the sweep, if any.
    """
    waiting = deque(trial for trial in trials if not state.score(trial))
    running: dict[Connection, _RunningTrial] = {}
    failures = {}
    if runs_at_once > 1 and any(trial.settings.get("env.single_instance") for trial in trials):
        log.warning("The environment has a single instance, so the runs go one at a time.")
        runs_at_once = 1
    log.info("Sweep: %s\n%d of %d runs to do.", folder, len(waiting), len(trials))

    stop = StopRequest()
    with stop.listening():
        try:
            while (waiting or running) and not stop.signal:
                if waiting and len(running) < runs_at_once:
                    trial = waiting.popleft()
                    child = Child(_run_trial, Code(None, trial, shared, folder, runs_at_once))
                    running[child.connection] = _RunningTrial(trial, child)
                    continue
                ready = wait(list(running), timeout=0.2)
                for connection in [known for known in running if known in ready]:
                    trial, child = running.pop(connection)
                    result = _score_or_error(child)
                    if isinstance(result, Evaluation):
                        state.record(trial, result)
                        text = describe(result)
                    else:
                        failures[trial.name] = result
                        text = f"FAILED. {result} See {_log_file(folder, trial)}"
                    count = f"{len(trials) - len(waiting) - len(running)}/{len(trials)}"
                    log.info("[%s] %s, seed %d: %s", count, trial.label, trial.seed, text)
        finally:
            # All are signalled first, so that they write their checkpoints side by side.
            for unfinished in running.values():
                unfinished.child.process.terminate()
            for unfinished in running.values():
                unfinished.child.stop(STOP_PATIENCE)
    return failures, stop.signal


def _score_or_error(child: Child) -> Evaluation | str:
    result = None
    with suppress(EOFError, ConnectionResetError):
        result = child.connection.recv()
    child.stop()
    return result or f"Its process ended with status {child.process.returncode}."


def _log_file(folder: Path, trial: Trial) -> Path:
    return folder / f"{trial.name}.log"


def _run_trial(
    connection: Connection, trial: Trial, shared: Shared, folder: Path, runs_at_once: int
) -> None:
    """In a child process: trains one trial, and sends back its score or its error."""
    with _log_file(folder, trial).open("ab") as file:
        for descriptor in (1, 2):  # standard output and standard error
            os.dup2(file.fileno(), descriptor)
    log_to_stderr()
    share_cpus(runs_at_once)

    arguments = shared._replace(overrides=[*shared.overrides, *trial.overrides])._asdict()
    arguments.update(experiment_path=folder, experiment_name=trial.name, seed=trial.seed)
    episodes = arguments.pop("episodes")
    source = str(trial.settings["env.source"])
    env = source if ":" in source else None  # the user's own must be named again
    try:
        with forgiving_stderr():
            run = train(trial.preset, listeners=[ProgressDisplay()], **arguments).run
        score = evaluate(run, episodes=episodes, seed=SHARED_SEED, preset=trial.preset, env=env)
        connection.send(score)
    except KeyboardInterrupt:
        pass
    except Exception as error:
        traceback.print_exc()
        connection.send(str(error) if isinstance(error, CoachError) else repr(error))
