from collections.abc import Sequence

import numpy as np

from rl_coach_lite.agents.piccolo.config import PicCoLO
from rl_coach_lite.agents.piccolo.oracles import OracleInputs
from rl_coach_lite.agents.piccolo.stepper import Stepper
from rl_coach_lite.agents.trpo.gradients import BatchLearner, single_path
from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.core.jobs import Result
from rl_coach_lite.core.protocols import State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.models.fitting import Fitter


class PicCoLOLearner(BatchLearner):
    """With a model, a round of simulated jobs lies between the correction and the prediction."""

    config: PicCoLO

    def __init__(self, config: PicCoLO, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self._stepper = Stepper(config.optimiser, config.corrects)
        self._batches: list[Transitions] = []  # the newest real ones
        self._real, self._largest = np.zeros(self.flat.size), 0.0
        self.mid_update = False
        # Spawning leaves the generator's own draws, so that all oracles meet the same batches.
        own, model = rng.spawn(1)[0], config.simulation and config.simulation.model
        self._seed = int(own.integers(2**31)) if not model or model.seed is None else model.seed
        self._fitter = (
            Fitter(model, *task.primitive, self._seed) if model and model.learns else None
        )

    def update(self, steps: int, periods: int) -> dict[str, float]:
        oracle = self.config.oracle
        self._batches = [*self._batches, self.take_transitions()][
            -(oracle.kept_batches if oracle else 1) :
        ]
        rollout = self.make_batch(self._batches[-1])
        self._real = self.gradient(*single_path(rollout))
        norm, measures = float(np.linalg.norm(self._real)), {}
        self._largest = max(self._largest, norm)
        if (prediction := self._stepper.prediction) is not None and norm:
            measures["prediction_error"] = float(np.linalg.norm(self._real - prediction)) / norm
        self._advance(self._stepper.correct(self._real, self._solve), steps)
        measures |= self.fit_epochs(rollout, steps, periods)
        if self._fitter:
            measures["model_loss"] = self._fitter.fit()
        self.mid_update = self.config.requests_rollouts
        if not self.mid_update:
            self._predict([], steps)
        return measures

    def request_rollouts(self, slots: int) -> list[State] | None:
        model = self._fitter.weights if self._fitter else {}
        return [{"seed": self._seed, "model": model}] * slots if self.mid_update else None

    def receive_results(self, results: Sequence[Result], steps: int) -> dict[str, float]:
        if self.mid_update:
            self.mid_update = False
            self._predict([Transitions(*(r.findings or {})["runs"]) for r in results], steps)
        elif self._fitter:
            for block in filter(None, (result.transitions[-1] for result in results)):
                self._fitter.observe(block)
        return {}

    def state(self) -> State:
        return {
            **super().state(),
            "stepper": self._stepper.state(),
            "batches": list(self._batches),
            "real": self._real,
            "largest": self._largest,
            "mid_update": self.mid_update,
            "seed": self._seed,
            "model": self._fitter and self._fitter.state(),
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._stepper.restore(state["stepper"])
        self._batches = [Transitions(*block) for block in state["batches"]]
        self._real, self._largest, self._seed = state["real"], state["largest"], state["seed"]
        self.mid_update = state["mid_update"]
        if self._fitter:
            self._fitter.restore(state["model"])

    def _predict(self, simulated: list[Transitions], steps: int) -> None:
        if oracle := self.config.oracle:
            sources = (
                lambda: self._mean_gradient(self._batches),
                lambda: self._mean_gradient(simulated),
            )
            prediction = oracle.predict(OracleInputs(self._real, self._largest, *sources))
            self._advance(self._stepper.predict(prediction, self._solve), steps)

    def _mean_gradient(self, blocks: list[Transitions]) -> np.ndarray:
        if not blocks:
            raise CoachError("Only a SimulationOracle has simulated evidence.")
        return np.mean([self.gradient(*single_path(self.make_batch(block))) for block in blocks], 0)

    def _solve(self, gradient: np.ndarray) -> np.ndarray:
        return self.natural(single_path(self.make_batch(self._batches[-1]))[0], gradient)

    def _advance(self, direction: np.ndarray, steps: int) -> None:
        self.move_to(self.position + value_at(self.config.step_size, steps) * direction)
