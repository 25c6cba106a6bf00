"""The off-policy correction of HIRO (Nachum et al. 2018)."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces
from pydantic import NonNegativeInt

from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.directives.goal_rule import GoalRule, penalised
from rl_coach_lite.relabeling.base import LevelContext, LowerPolicy, Transform

ROWS_PER_PASS = 2048  # through the lower policy, so that its layers stay in the cache


class OffPolicyCorrection(Transform):
    """Relabels a sampled subgoal as the one that best explains what the level below did.

    The level below has learned since the transition was stored, and would act otherwise for the
    stored subgoal. So its present policy is tried on the stored subgoal, on the one that was really
    reached, and on random ones around that (Nachum et al. 2018).
    """

    reads_span = True

    draws: NonNegativeInt = 8
    """The number of random candidates. They are Gaussian, with a quarter of the subgoals' range as
    their standard deviation."""

    def misfit(self, context: LevelContext) -> str | None:
        """See `Transform.misfit`."""
        rule = context.below
        is_goal = isinstance(rule, GoalRule)
        if not (
            rule and is_goal and isinstance(rule.space, spaces.Box) and rule.space.is_bounded()
        ):
            return "a level below that obeys goals from a bounded box, such as a RelativeGoal"
        if context.policy_below and context.policy_below.actions.choices:
            return "continuous actions at the level below"
        return None

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        context: LevelContext,
        rng: np.random.Generator,
    ) -> Transitions:
        """Replaces each action by the best of its candidates."""
        rule = context.below
        assert isinstance(rule, GoalRule) and isinstance(rule.space, spaces.Box)
        low = rule.space.low.ravel()
        high = rule.space.high.ravel()

        reached = rule.propose(batch.observation, rule.achieved(batch.next_observation))
        noise = rng.standard_normal((self.draws, *reached.shape), np.float32)
        around = reached + noise * (high - low) / 4
        candidates = np.concatenate([[batch.action, reached], around]).clip(low, high)

        size = max(ROWS_PER_PASS // int(batch.span.max()), 1)
        parts = [slice(start, start + size) for start in range(0, batch.size, size)]
        errors = [_action_errors(batch.take(part), candidates[:, part], context) for part in parts]
        # A penalty belongs to the subgoal that earned it, which is the first candidate.
        best = np.where(penalised(batch), 0, np.hstack(errors).argmin(0))
        return batch._replace(action=candidates[best, np.arange(batch.size)])


def _action_errors(batch: Transitions, candidates: np.ndarray, context: LevelContext) -> np.ndarray:
    """For each candidate and transition, the sum of |a - policy(s, candidate)|^2 over its span."""
    assert context.below and context.policy_below
    observations, actions = context.steps_below(batch)
    starts = batch.span.cumsum() - batch.span
    errors = []
    for candidate in candidates:
        directives = np.repeat(context.below.accept(batch.observation, candidate), batch.span, 0)
        replayed = _replay(context.policy_below, observations, directives, starts, batch.span)
        gaps = replayed - actions
        errors.append(np.einsum("ij,ij->i", gaps, gaps))
    return np.add.reduceat(np.array(errors), starts, 1)


def _replay(
    policy: LowerPolicy,
    observations: np.ndarray,
    directives: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    """The policy's greedy actions along sequences of observations, which lie one after another."""
    if not policy.state:
        no_state = np.zeros((len(observations), 0), np.float32)
        return policy.decide(observations, directives, no_state, None).action

    # A level starts each directive with a blank state, and so does each sequence.
    state = np.zeros((len(starts), policy.state), np.float32)
    actions = np.empty((len(observations), policy.actions.width), np.float32)
    for step in range(int(lengths.max())):
        running = np.flatnonzero(lengths > step)
        rows = starts[running] + step
        decision = policy.decide(observations[rows], directives[rows], state[running], None)
        actions[rows] = decision.action
        if decision.state is not None:
            state[running] = decision.state
    return actions
