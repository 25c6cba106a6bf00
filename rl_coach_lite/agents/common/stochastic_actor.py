"""Acting with a stochastic policy: Gaussian in the continuous entries, categorical in the rest."""

import math

import numpy as np

from rl_coach_lite.agents.common.network_actor import NetworkActor
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Inputs
from rl_coach_lite.exploration.sampling import masked, segments
from rl_coach_lite.networks.network import Network


class StochasticActor(NetworkActor):
    """Samples actions from a policy network, or takes the likeliest when it is greedy.

    Its extras are the action's log probability, then the recurrent state before the decision. It
    reads the standard deviations from the weight "policy/log_std".

    Args:
        network: Its outputs are the means of the continuous entries, then every choice's logit.
        actions: As in `task.actions`.
    """

    def __init__(self, network: Network, actions: ActionShape) -> None:
        super().__init__(network)
        self.extras = 1 + network.state
        self.state = network.state
        self._actions = actions
        self._halves = np.full((actions.continuous, 1), 0.5, np.float32)
        # Each discrete entry's column in the action, and its logits among all the logits.
        self._discrete = list(enumerate(segments(actions.choices), actions.continuous))

    def load(self, weights: Weights, steps: int) -> None:
        """Takes new weights, and the standard deviations among them.

        Args:
            weights: All that the learner publishes.
            steps: The primitive steps of the run so far.
        """
        super().load(weights, steps)
        log_std = weights["policy/log_std"]
        self._std = np.exp(log_std)[None]
        self._log_prob_of_mean = np.float32(
            -log_std.sum() - 0.5 * math.log(2 * math.pi) * len(log_std)
        )

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """Decides for a batch of environments.

        Args:
            inputs: A float32 vector for each environment, then any images.
            mask: 1 for each allowed choice, if the environment has a mask.
            state: Each environment's recurrent state.
            rng: For exploring. Without it, the actor is greedy.
        """
        outputs, next_state = self.forward.step(inputs, state)
        action, log_prob = self._choose(outputs, mask, rng)
        if not self.state:
            return Decision(action, log_prob)
        if log_prob is None:
            log_prob = np.full_like(state[:, :1], np.nan)
        return Decision(action, np.concatenate([log_prob, state], 1, dtype=np.float32), next_state)

    def _choose(
        self, outputs: np.ndarray, mask: np.ndarray | None, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Returns the actions, and their log probabilities if they were sampled.

        This runs at every step, so it works in place and skips the slices that it can.
        """
        continuous = self._actions.continuous
        log_prob = None
        if continuous and rng is not None:
            means = outputs[:, :continuous] if self._discrete else outputs
            noise = rng.standard_normal(means.shape, np.float32)
            means += self._std * noise
            log_prob = self._log_prob_of_mean - np.square(noise, out=noise).dot(self._halves)
        if not self._discrete:
            return outputs, log_prob

        action = outputs[:, : self._actions.width].copy()
        all_logits = masked(outputs[:, continuous:] if continuous else outputs, mask)
        for column, part in self._discrete:
            logits = all_logits[:, part]
            if rng is None:
                action[:, column] = logits.argmax(1)
                continue
            chosen = (logits + rng.gumbel(size=logits.shape)).argmax(1)
            action[:, column] = chosen
            own = logits[np.arange(len(logits)), chosen] - np.logaddexp.reduce(logits, 1)
            log_prob = own[:, None] if log_prob is None else log_prob + own[:, None]
        return action, log_prob
