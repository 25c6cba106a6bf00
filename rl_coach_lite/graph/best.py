"""The weights that did best in a run's periodic evaluations, which `SOURCE@best` names."""

from collections.abc import Sequence

from rl_coach_lite.checkpoints.savers import Value
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.graph.level_trainer import LevelTrainer


class BestWeights:
    """Two savers that hold the best weights so far: by success, then by return, then the newest."""

    def __init__(self) -> None:
        self.policy = Value()
        self.networks = Value()

    def offer(self, evaluation: Evaluation, steps: int, levels: Sequence[LevelTrainer]) -> None:
        """Keeps the levels' present weights, if `evaluation` of them is the best so far."""
        success_rate = 0.0 if evaluation.success_rate is None else evaluation.success_rate
        score = [success_rate, evaluation.mean_return]
        if self.policy.value and score < self.policy.value["score"]:
            return
        self.policy.value = {
            "score": score,
            "steps": steps,
            "updates": [level.updates for level in levels],
            "weights": [level.weights for level in levels],
        }
        self.networks.value = {"levels": [level.networks.state() for level in levels]}
