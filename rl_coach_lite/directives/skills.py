"""The directive that names a skill."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import Directive, Rule, number_for_each
from rl_coach_lite.environments.spec import Spec


class Skill(Directive):
    """The level above picks a skill by its number. The functions take batches of observations."""

    names: tuple[str, ...] = ()
    """By default those of the level's dict of agents. A single agent sees the skill one-hot."""
    rewards: dict[str, Callable[[Any, Any], Any]] = {}  # noqa: RUF012
    """A skill's pay, from the observations before and after. By default the environment's."""
    until: dict[str, Callable[[Any], Any]] = {}  # noqa: RUF012
    """Where a skill has done its job, and hands back before `steps_limit`."""

    def bind(self, spec: Spec) -> Rule:
        if not self.names:
            raise InputError("Skill needs a dict of agents as the level's agent, or names.")
        for name in {**self.rewards, **self.until}.keys() - set(self.names):
            raise unknown("skill", name, self.names)
        return SkillRule(self, spec)


class SkillRule(Rule):
    width = 1

    def __init__(self, skill: Skill, spec: Spec) -> None:
        self.skill, self._layout = skill, spec.observations
        self.space = spaces.Discrete(len(skill.names))
        self.reachable = bool(skill.until)

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        return (directive == np.arange(len(self.skill.names))).astype(np.float32)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        done = self._apply(self.skill.until, directive, np.zeros(len(directive), bool), observation)
        return done * np.uint8(End.REACHED) if np.count_nonzero(done) else None

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        reward, discounts = super().pay(block, discount)
        seen = block.observation, block.next_observation
        return self._apply(self.skill.rewards, block.directive, reward.copy(), *seen), discounts

    def _apply(
        self,
        functions: dict[str, Callable[..., Any]],
        directive: np.ndarray,
        results: np.ndarray,
        *observations: np.ndarray,
    ) -> np.ndarray:
        for name, function in functions.items():
            rows = np.flatnonzero(directive[:, 0] == self.skill.names.index(name))
            if len(rows):
                what, seen = f"A function of the skill {name!r}", (o[rows] for o in observations)
                results[rows] = number_for_each(function, what, self._layout, *seen)
        return results


class MemberRule(Rule):
    """One skill, for an agent of its own: paid as that skill, and shown no directive."""

    def __init__(self, whole: SkillRule, index: int) -> None:
        self._whole, self._index = whole, index
        self.reachable = whole.skill.names[index] in whole.skill.until

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        named = block._replace(directive=np.full((block.size, 1), self._index))
        return self._whole.pay(named, discount)
