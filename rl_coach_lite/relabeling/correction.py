"""HIRO's off-policy correction."""

from collections.abc import Callable

import numpy as np
from pydantic import NonNegativeInt

from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.subgoals import RelativeRule
from rl_coach_lite.memories.spans import unpack_spans
from rl_coach_lite.relabeling.base import LevelContext, Transform

ROWS_PER_PASS = 2048  # of the lower policy, so that its layers stay in the cache


class OffPolicyCorrection(Transform):
    """Relabels a sampled subgoal as the one that best explains what the level below did, under its
    policy of today (Nachum et al. 2018).

    The candidates are the stored subgoal, the way that was really made, and draws around that way.
    """

    reads_span = True

    draws: NonNegativeInt = 8
    """Gaussian, with half the subgoals' reach as their standard deviation."""

    def misfit(self, place: LevelContext) -> str | None:
        if not (isinstance(place.below, RelativeRule) and place.lower):
            return "a level below that obeys a RelativeGoal"
        if place.lower.remembers:
            return "a level below without memory, whose actions it can repeat one by one"
        return "continuous actions at the level below" if place.lower.actions.choices else None

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        place: LevelContext,
        rng: np.random.Generator,
    ) -> Transitions:
        rule = place.below
        assert isinstance(rule, RelativeRule)
        made = rule.propose(batch.observation, rule.achieved(batch.next_observation))
        noise = rng.standard_normal((self.draws, *made.shape), np.float32)
        candidates = np.concatenate([[batch.action, made], made + noise * rule.reach / 2])
        candidates = candidates.clip(-rule.reach, rule.reach)
        size = max(ROWS_PER_PASS // int(batch.span.max()), 1)
        parts = [slice(start, start + size) for start in range(0, batch.size, size)]
        errors = np.hstack([_errors(batch.take(p), candidates[:, p], place) for p in parts])
        best = np.where(batch.end & End.PENALTY, 0, errors.argmin(0))
        return batch._replace(action=candidates[best, np.arange(batch.size)])


def _errors(batch: Transitions, candidates: np.ndarray, place: LevelContext) -> np.ndarray:
    """For each candidate and transition, sum |a - policy(s, candidate)|^2 over the span."""
    lower, rule = place.lower, place.below
    assert lower and rule and lower.steps_limit
    observations, actions = unpack_spans(batch, lower.steps_limit, lower.actions.width)
    state, errors = np.zeros((len(actions), lower.state), np.float32), []
    for candidate in candidates:
        directives = np.repeat(rule.accept(batch.observation, candidate), batch.span, 0)
        gaps = lower.decide(observations, directives, state, None).action - actions
        errors.append(np.einsum("ij,ij->i", gaps, gaps))
    return np.add.reduceat(np.array(errors), batch.span.cumsum() - batch.span, 1)
