"""Runs a sweep's trials, each in a process of its own, so that one's crash spares the rest."""

import logging
import os
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from rl_coach_lite.api.evaluate import evaluate
from rl_coach_lite.api.train import train
from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.processes import Child, Code, log_to_stderr
from rl_coach_lite.core.streams import forgiving_stderr
from rl_coach_lite.reporting.progress import ProgressDisplay, describe
from rl_coach_lite.runs.sweeps import Shared, SweepState, Trial

log = logging.getLogger(__name__)
SHARED_SEED = 1000  # of the episodes on which every run is scored
STOP_PATIENCE = 20  # seconds that a stopped run has for its checkpoint


def run_trials(
    trials: Sequence[Trial], shared: Shared, folder: Path, ledger: SweepState, jobs: int
) -> tuple[dict[str, str], int | None]:
    """Returns why each failed run did, by its name; and the signal that stopped the sweep."""
    waiting = [trial for trial in reversed(trials) if not ledger.score(trial)]
    running: dict[Connection, tuple[Trial, Child]] = {}
    failures, stop = {}, StopRequest()
    if jobs > 1 and any(trial.settings.get("env.single_instance") for trial in trials):
        log.warning("The environment has a single instance, so the runs go one at a time.")
        jobs = 1
    log.info("Sweep: %s\n%d of %d runs to do.", folder, len(waiting), len(trials))
    with stop.listening():
        try:
            while (waiting or running) and not stop.signal:
                if waiting and len(running) < jobs:
                    trial = waiting.pop()
                    child = Child(_serve, Code(None, trial, shared, folder))
                    running[child.connection] = trial, child
                    continue
                ready = wait(list(running), timeout=0.2)
                for connection in [known for known in running if known in ready]:
                    trial, child = running.pop(connection)
                    if isinstance(outcome := _outcome(child), Evaluation):
                        ledger.record(trial, outcome)
                        outcome = describe(outcome)
                    else:
                        failures[trial.name] = outcome
                        outcome = f"FAILED. {outcome} See {_log_file(folder, trial)}"
                    count = f"{len(trials) - len(waiting) - len(running)}/{len(trials)}"
                    log.info("[%s] %s, seed %d: %s", count, trial.label, trial.seed, outcome)
        finally:
            for _, child in running.values():
                child.process.terminate()
            for _, child in running.values():
                child.stop(STOP_PATIENCE)
    return failures, stop.signal


def _outcome(child: Child) -> Evaluation | str:
    outcome = None
    with suppress(EOFError, ConnectionResetError):
        outcome = child.connection.recv()
    child.stop()
    return outcome or f"Its process ended with status {child.process.returncode}."


def _log_file(folder: Path, trial: Trial) -> Path:
    return folder / f"{trial.name}.log"


def _serve(connection: Connection, trial: Trial, shared: Shared, folder: Path) -> None:
    with _log_file(folder, trial).open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    log_to_stderr()
    settings = shared._replace(overrides=[*shared.overrides, *trial.overrides])._asdict()
    settings.update(experiment_path=folder, experiment_name=trial.name, seed=trial.seed)
    episodes, source = settings.pop("episodes"), str(trial.settings["env.source"])
    env = source if ":" in source else None  # the user's own must be named again
    try:
        with forgiving_stderr():
            run = train(trial.preset, listeners=[ProgressDisplay()], **settings).run
        score = evaluate(run, episodes=episodes, seed=SHARED_SEED, preset=trial.preset, env=env)
        connection.send(score)
    except KeyboardInterrupt:
        pass
    except Exception as error:
        traceback.print_exc()
        connection.send(str(error) if isinstance(error, CoachError) else f"{error!r}")
