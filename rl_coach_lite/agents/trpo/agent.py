"""TRPO on single paths (Schulman et al. 2015, "Trust region policy optimization")."""

import math

import numpy as np
from pydantic import PositiveFloat

from rl_coach_lite.extending import (
    Learner,
    NaturalGradientAgent,
    NaturalGradientLearner,
    Objective,
    PolicySamples,
    Task,
    single_path,
)

LINE_SEARCH_TRIES = 15
LINE_SEARCH_SHRINK = 0.7  # the factor on the step's length from one try to the next


class TRPO(NaturalGradientAgent):
    """Trust region policy optimization (Schulman et al. 2015), on generalized advantages."""

    max_kl: PositiveFloat = 0.01
    """Bounds the mean KL divergence of each step."""

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return TRPOLearner(self, task, rng)


class TRPOLearner(NaturalGradientLearner[TRPO]):
    """Appendix C of the paper: a natural gradient, then a line search along it."""

    def update(self, steps: int, periods: int) -> dict[str, float]:
        batch = self.make_batch(self.take_transitions())
        policy_measures = self.improve_policy(*single_path(batch))
        return policy_measures | self.fit_epochs(batch, steps, periods)

    def improve_policy(self, samples: PolicySamples, objective: Objective) -> dict[str, float]:
        """Takes the longest step that raises the objective and keeps within `max_kl`, if any."""
        max_kl = self.config.max_kl
        old = self.distribution(samples)
        old_value, _ = objective(old.log_prob(samples.action))
        gradient = self.gradient(samples, objective)
        direction = self.natural_gradient(samples, gradient)
        curvature = direction @ gradient
        if curvature > 0:
            full_length = math.sqrt(2 * max_kl / curvature)
            for tries in range(LINE_SEARCH_TRIES):
                parameters = self.parameters + LINE_SEARCH_SHRINK**tries * full_length * direction
                new = self.distribution(samples, parameters)
                new_value, _ = objective(new.log_prob(samples.action))
                gain = new_value - old_value
                kl = old.kl(new)
                if gain > 0 and kl <= max_kl:
                    self.move_to(parameters)
                    return {"policy_loss": -gain, "kl": kl}
        return {"policy_loss": 0.0, "kl": 0.0}
