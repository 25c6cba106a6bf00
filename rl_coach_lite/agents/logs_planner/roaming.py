"""Roaming: the driver holds a random action, which the planner names by its number."""

import numpy as np

from rl_coach_lite.extending import (
    ActionShape,
    Actor,
    Decision,
    Inputs,
    Weights,
    draw_action_noise,
    greedy_actions,
    look_up,
)

ROAMS = 1024  # they are numbered from 1, and 0 means that the driver heads for its subgoal
STRENGTH = 1.5  # the range of a roam's entries. Above 1, so that many are at full speed
PREFERENCE = 3.0  # the range of its logits for choices


class RoamingActor:
    """A driver's actor, but for the rows whose last input names a roam.

    Independent random actions cancel out, and get nowhere. One that is held crosses a room, and
    needs no trained driver.
    """

    def __init__(self, driver: Actor, actions: ActionShape, noise: float) -> None:
        self.extras = driver.extras
        self.state = driver.state
        self._driver = driver
        self._actions = actions
        is_continuous = np.arange(actions.continuous + sum(actions.choices)) < actions.continuous
        draws = np.random.default_rng(0).uniform(-1, 1, (ROAMS + 1, len(is_continuous)))
        self._roams = (draws * np.where(is_continuous, STRENGTH, PREFERENCE)).astype(np.float32)
        self._noise_scale = np.where(is_continuous, noise, 1).astype(np.float32)
        self._limit = np.where(is_continuous, 1, np.inf).astype(np.float32)

    def load(self, weights: Weights, steps: int) -> None:
        """See `Actor.load`."""
        self._driver.load(weights, steps)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """See `Actor.act`."""
        decision = self._driver.act(inputs, mask, state, rng)
        roam = inputs[0][:, -1].clip(0, ROAMS).astype(np.int64)
        outputs = look_up(self._roams, roam)
        if rng is not None:
            outputs += self._noise_scale * draw_action_noise(self._actions, len(outputs), rng)
        roaming = greedy_actions(outputs.clip(-self._limit, self._limit), self._actions, mask)
        return decision._replace(action=np.where(roam[:, None] > 0, roaming, decision.action))
