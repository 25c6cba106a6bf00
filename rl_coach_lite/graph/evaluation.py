"""Evaluations of a run's weights, and when the periodic ones are due."""

from rl_coach_lite.core.jobs import EVALUATION, Evaluation, Job, Phase, Weights, evaluation_of
from rl_coach_lite.core.protocols import Runner
from rl_coach_lite.core.schedules import Episodes, Steps
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.graph.events import Counters

DATA_REPORT_PERIOD = 10_000  # updates, if `evaluate_every` is in episodes


def evaluate(
    runner: Runner, weights: list[Weights], steps: int, episodes: int, seed: int, phase: Phase
) -> Evaluation:
    """Plays fresh episodes with the weights that a run had after `steps` steps."""
    job = Job(
        slot=EVALUATION,
        number=steps,
        phase=phase,
        amount=episodes,
        seed=derive(seed, "evaluation"),
        steps=steps,
        weights=weights,
    )
    (result,) = runner.run([job], [])
    return evaluation_of(result)


def report_is_due(counters: Counters, period: Steps | Episodes, learning_from_data: bool) -> bool:
    """Whether a period has ended since the last report, or the learning from data has."""
    if counters.updates != counters.evaluated_updates:
        length = period.count if isinstance(period, Steps) else DATA_REPORT_PERIOD
        has_passed = counters.updates // length != counters.evaluated_updates // length
        return has_passed or not learning_from_data
    if isinstance(period, Episodes):
        return counters.episodes // period.count != counters.evaluated_episodes // period.count
    return counters.steps // period.count != counters.evaluated_steps // period.count
