"""The trainer of an agent whose learner requests rollouts of its own."""

from collections.abc import Sequence
from typing import cast

from rl_coach_lite.agents.common.rollout_requests import STATISTICS
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Result
from rl_coach_lite.core.protocols import RolloutLearner, State
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.graph.agent_trainer import AgentTrainer
from rl_coach_lite.levels.controllers import AgentController, Controller


class RolloutTrainer(AgentTrainer):
    """Passes a `RolloutLearner`'s requests to the loop, and each round's results back to it."""

    def __init__(self, controller: AgentController, seed: int) -> None:
        super().__init__(controller, seed)
        self._agent_name = type(controller.agent).__name__
        self._rollout_learner = cast(RolloutLearner, self.learner)
        self._bottom: Controller = controller
        while self._bottom.binding.context.policy_below is not None:
            self._bottom = cast(Controller, self._bottom.binding.context.policy_below)

    @property
    def mid_update(self) -> bool:
        """Whether the learner needs the next round's results to finish its update."""
        return self._rollout_learner.mid_update

    def check_lag(self, lag: int) -> None:
        """Refuses any lag."""
        if lag:
            raise InputError(
                f"The jobs of {self._agent_name} follow from the last round's results, so "
                "lag must be 0."
            )

    def request_rollouts(self, slots: int) -> Sequence[State] | None:
        """The learner's request for each slot, or None for an ordinary round."""
        return self._rollout_learner.request_rollouts(slots)

    def receive_results(self, results: Sequence[Result], steps: int) -> None:
        """Gives the learner a round's results, and takes in the filter statistics among them."""
        for result in results:
            if result.findings and result.findings.get(STATISTICS):
                tables = result.findings[STATISTICS]
                self._new_statistics.append(
                    {name: Statistics(table) for name, table in tables.items()}
                )
        played = [self._as_played(result) for result in results]
        losses = self._rollout_learner.receive_results(played, steps)
        self.measures.add_losses(losses, self.learner.weights, steps)

    def _as_played(self, result: Result) -> Result:
        """`result` with the actions that the environment got, which a model must learn from."""
        *upper, block = result.transitions
        if block is None:
            return result
        played = self._bottom.handed_down(block.observation, block.directive, block.action)
        return result._replace(transitions=[*upper, block._replace(action=played)])
