import math

import numpy as np

from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Inputs
from rl_coach_lite.exploration.sampling import masked, segments
from rl_coach_lite.networks.forward import Forward
from rl_coach_lite.networks.network import Network


class PPOActor:
    """Its extras are the action's log probability, then the recurrent state before it."""

    def __init__(self, network: Network, actions: ActionShape) -> None:
        self.network, self._shape = network, actions
        self.extras, self.state = 1 + network.state, network.state
        self._halves = np.full((actions.continuous, 1), 0.5, np.float32)
        self._segments = list(enumerate(segments(actions.choices), actions.continuous))

    def load(self, weights: Weights, steps: int) -> None:
        self._forward = Forward(self.network, weights)
        log_std = weights["policy/log_std"]
        self._std = np.exp(log_std)[None]
        self._peak = np.float32(-log_std.sum() - 0.5 * math.log(2 * math.pi) * len(log_std))

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        outputs, after = self._forward.step(inputs, state)
        action, log_prob = self._choose(outputs, mask, rng)
        if not self.state:
            return Decision(action, log_prob)
        log_prob = np.full_like(state[:, :1], np.nan) if log_prob is None else log_prob
        return Decision(action, np.concatenate([log_prob, state], 1, dtype=np.float32), after)

    def _choose(
        self, outputs: np.ndarray, mask: np.ndarray | None, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        continuous = self._shape.continuous
        action, log_prob = outputs[:, :continuous] if self._segments else outputs, None
        if continuous and rng is not None:
            noise = rng.standard_normal(action.shape, np.float32)
            action += self._std * noise
            log_prob = self._peak - np.square(noise, out=noise).dot(self._halves)
        if self._segments:
            action = outputs[:, : self._shape.width].copy()
            logits = masked(outputs[:, continuous:] if continuous else outputs, mask)
            for column, part in self._segments:
                scores = logits[:, part]
                noisy = scores if rng is None else scores + rng.gumbel(size=scores.shape)
                action[:, column] = chosen = noisy.argmax(1)
                if rng is not None:
                    own = scores[np.arange(len(scores)), chosen] - np.logaddexp.reduce(scores, 1)
                    log_prob = own[:, None] if log_prob is None else log_prob + own[:, None]
        return action, log_prob
