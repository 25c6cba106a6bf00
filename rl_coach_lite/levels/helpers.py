"""The helper networks of one level, as its controller and its rewards use them."""

from collections.abc import Sequence

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.helpers.base import Helper

PREFIX = "helper/"  # among a level's weights, a helper's are named "helper/NAME/..."


def helper_weights(weights: Weights, name: str) -> Weights:
    """One helper's part of a level's weights."""
    prefix = f"{PREFIX}{name}/"
    own_keys = [key for key in weights if key.startswith(prefix)]
    return {key.removeprefix(prefix): weights[key] for key in own_keys}


class LevelHelpers:
    """The helpers that a level owns. A member of a composite agent also earns from its level's.

    Args:
        own: The helpers whose weights are among those of this level or member.
        level: For a member, the helpers of the whole level.
        skill: For a member that is a skill, its number. The level's helpers see it as the
            directive.
    """

    def __init__(
        self,
        own: Sequence[Helper] = (),
        level: "LevelHelpers | None" = None,
        skill: int | None = None,
    ) -> None:
        self.own: dict[str, Helper] = {}
        for helper in own:
            if not isinstance(helper, Helper):
                raise InputError(
                    f"A helper network's `bind` returns a Helper, and `Rule.helpers` holds those, "
                    f"not {helper!r:.80}."
                )
            if helper.name in self.own:
                raise InputError(f"Two helpers are named {helper.name!r}. Give one a `name`.")
            self.own[helper.name] = helper
        self._rewarding = [helper for helper in own if type(helper).reward is not Helper.reward]
        self._level = level
        self._skill = skill
        self.change_reward: bool = bool(self._rewarding or (level and level.change_reward))

    def check_agent(self, agent: Agent) -> None:
        """Refuses an agent that would show a helper its transitions out of order."""
        for helper in self._rewarding:
            setting = helper.config.needs_order
            if setting and agent.off_policy:
                raise InputError(
                    f"The {setting} of the helper {helper.name!r} needs transitions in order, and "
                    f"{type(agent).__name__} draws them at random. Turn that setting off, or use "
                    "an on-policy agent such as ClippedPPO."
                )
        if self._level:
            self._level.check_agent(agent)

    def load(self, weights: Weights) -> None:
        """Gives each of its own helpers its part of the level's weights."""
        for name, helper in self.own.items():
            try:
                helper.load(helper_weights(weights, name))
            except InputError as error:
                raise InputError(f"The helper {name!r} lacks its weights. {error}") from None

    def reward(self, block: Transitions, reward: np.ndarray) -> np.ndarray:
        """The rewards, once each helper in turn has changed them."""
        for helper in self._rewarding:
            changed = np.asarray(helper.reward(block, reward), np.float32)
            if changed.shape != reward.shape:
                raise InputError(
                    f"The helper {helper.name!r} must give one reward for each of {block.size} "
                    f"transitions, and gave the shape {changed.shape}."
                )
            reward = changed
        if self._level is None:
            return reward
        if self._skill is not None:
            block = block._replace(directive=np.full((block.size, 1), self._skill, np.float32))
        return self._level.reward(block, reward)
