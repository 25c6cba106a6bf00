"""PicCoLO (Cheng et al. 2019, "Predictor-corrector policy optimization"), and Dyna."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from rl_coach_lite.agents.piccolo.oracles import SimulationOracle
from rl_coach_lite.agents.piccolo.predictor_corrector import PredictorCorrector
from rl_coach_lite.extending import (
    Env,
    FixedOnResume,
    InputError,
    Learner,
    NaturalGradientAgent,
    NaturalGradientLearner,
    Oracle,
    OracleInputs,
    Result,
    RolloutAgent,
    RolloutService,
    Schedule,
    State,
    Task,
    Transitions,
    Weights,
    WorldModelLearner,
    as_streams,
    check_world_model,
    single_path,
    value_at,
    world_model_env,
)


class PicCoLO(NaturalGradientAgent, RolloutAgent):
    """Predictor-corrector policy optimization (Cheng et al. 2019).

    The policy steps along an oracle's prediction of the gradient, and takes the prediction's error
    back with the next real batch.
    """

    corrects: ClassVar[bool] = True

    oracle: Annotated[Oracle | None, FixedOnResume("its state is stored", whole=False)] = None
    """Predicts the gradients. Without one, this is the plain optimizer."""
    optimiser: Annotated[
        Literal["sgd", "adam", "natural"], FixedOnResume("its state is stored")
    ] = "adam"
    """The base optimizer of the policy."""
    step_size: PositiveFloat | Schedule = 0.003
    """The policy's learning rate."""

    @property
    def simulation(self) -> SimulationOracle | None:
        """The oracle, if it plays in a world model."""
        return self.oracle if isinstance(self.oracle, SimulationOracle) else None

    @property
    def requests_rollouts(self) -> bool:
        return self.simulation is not None

    def check_environment(self, env: Env, instance: int) -> None:
        assert self.simulation
        length_limit = self.simulation.rollouts.length or env.training_limit
        check_world_model(self.simulation.model, env, needs_horizon=not length_limit)

    def serve_request(
        self,
        request: State,
        service: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> State:
        assert self.simulation
        model = partial(world_model_env, self.simulation.model, request["seed"], request["model"])
        with service.inside(model) as simulated:
            return {"runs": as_streams(self.simulation.rollouts.collect(simulated, rng))}

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return PicCoLOLearner(self, task, rng)


class Dyna(PicCoLO):
    """Policy gradients from real batches and from an oracle in turn, after Sutton (1991).

    Unlike `PicCoLO` it takes nothing back, so an oracle's bias adds up.
    """

    corrects = False

    oracle: Oracle
    """Predicts the gradients."""


class PicCoLOLearner(NaturalGradientLearner[PicCoLO]):
    """Algorithm 1 of the paper: a correction step on each real batch, then a prediction step.

    With a world model, a round of simulated episodes lies between the two.
    """

    def __init__(self, config: PicCoLO, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.mid_update = False  # the next round plays in the model
        self._steps = PredictorCorrector(config.optimiser, config.corrects)
        self._real_batches: list[Transitions] = []  # the newest
        self._real_gradient = np.zeros(self.layout.size)
        self._largest_norm = 0.0

        # Spawning leaves the generator's own draws alone, so all oracles meet the same batches.
        self._model_seed = int(rng.spawn(1)[0].integers(2**31))
        self._model_learner: WorldModelLearner | None = None
        if config.simulation:
            model = config.simulation.model
            if model.seed is not None:
                self._model_seed = model.seed
            if model.learns:
                self._model_learner = WorldModelLearner(model, *task.primitive, self._model_seed)

    def update(self, steps: int, periods: int) -> dict[str, float]:
        kept = self.config.oracle.kept_batches if self.config.oracle else 1
        self._real_batches = [*self._real_batches, self.take_transitions()][-kept:]
        batch = self.make_batch(self._real_batches[-1])
        gradient = self.gradient(*single_path(batch))
        norm = float(np.linalg.norm(gradient))
        self._real_gradient = gradient
        self._largest_norm = max(self._largest_norm, norm)

        measures = {}
        if self._steps.prediction is not None and norm:
            error = float(np.linalg.norm(gradient - self._steps.prediction))
            measures["prediction_error"] = error / norm
        self._move_along(self._steps.correct(gradient, self._solve_fisher), steps)
        measures |= self.fit_epochs(batch, steps, periods)
        if self._model_learner:
            measures["model_loss"] = self._model_learner.fit()

        if self.config.requests_rollouts:
            self.mid_update = True
        else:
            self._take_prediction_step([], steps)
        return measures

    def request_rollouts(self, slots: int) -> list[State] | None:
        """After a correction step, asks every slot for episodes in the world model."""
        if not self.mid_update:
            return None
        model_weights = self._model_learner.weights if self._model_learner else {}
        return [{"seed": self._model_seed, "model": model_weights}] * slots

    def receive_results(self, results: Sequence[Result], steps: int) -> dict[str, float]:
        """Predicts from a simulated round, or gives a real round to the world model to learn."""
        if self.mid_update:
            self.mid_update = False
            simulated = [Transitions(*(result.findings or {})["runs"]) for result in results]
            self._take_prediction_step(simulated, steps)
        elif self._model_learner:
            for result in results:
                if primitive_block := result.transitions[-1]:
                    self._model_learner.observe(primitive_block)
        return {}

    def state(self) -> State:
        return {
            **super().state(),
            "stepper": self._steps.state(),
            "batches": list(self._real_batches),
            "real": self._real_gradient,
            "largest": self._largest_norm,
            "mid_update": self.mid_update,
            "seed": self._model_seed,
            "model": self._model_learner.state() if self._model_learner else None,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._steps.restore(state["stepper"])
        self._real_batches = [Transitions(*block) for block in state["batches"]]
        self._real_gradient = state["real"]
        self._largest_norm = state["largest"]
        self.mid_update = state["mid_update"]
        self._model_seed = state["seed"]
        if self._model_learner:
            self._model_learner.restore(state["model"])

    def _take_prediction_step(self, simulated: list[Transitions], steps: int) -> None:
        oracle = self.config.oracle
        if oracle is None:
            return

        def simulated_gradient() -> np.ndarray:
            if not simulated:
                raise InputError(
                    f"{type(oracle).__name__} has no world model to simulate in. Make it a "
                    "subclass of SimulationOracle."
                )
            return self._mean_gradient(simulated)

        inputs = OracleInputs(
            gradient=self._real_gradient,
            largest=self._largest_norm,
            replayed=lambda: self._mean_gradient(self._real_batches),
            simulated=simulated_gradient,
            previous=self._steps.prediction,
        )
        prediction = oracle.predict(inputs)
        if np.shape(prediction) != inputs.gradient.shape:
            raise InputError(
                f"{type(oracle).__name__}.predict must return an array of the gradient's shape, "
                f"{inputs.gradient.shape}, and not of shape {np.shape(prediction)}."
            )
        self._move_along(self._steps.predict(np.asarray(prediction), self._solve_fisher), steps)

    def _mean_gradient(self, blocks: list[Transitions]) -> np.ndarray:
        return np.mean([self.gradient(*single_path(self.make_batch(block))) for block in blocks], 0)

    def _solve_fisher(self, gradient: np.ndarray) -> np.ndarray:
        samples, _ = single_path(self.make_batch(self._real_batches[-1]))
        return self.natural_gradient(samples, gradient)

    def _move_along(self, direction: np.ndarray, steps: int) -> None:
        self.move_to(self.parameters + value_at(self.config.step_size, steps) * direction)
