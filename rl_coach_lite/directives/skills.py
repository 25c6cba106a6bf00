"""`Skill`, the directive that picks one of several named behaviours."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume, WarnOnResume
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import Directive, Rule, call_on_observations
from rl_coach_lite.environments.spec import Spec

CHANGES_RETURNS = WarnOnResume("The skills' critics have learned the old returns.")


class Skill(Directive):
    """A named behaviour, which the level above picks by its number."""

    names: Annotated[
        tuple[str, ...], FixedOnResume("the stored networks know the skills by their numbers")
    ] = ()
    """The skills. By default the names in the level's dict of agents. A single agent sees the
    skill as a one-hot vector."""
    rewards: Annotated[dict[str, Callable[[Any, Any], Any]], CHANGES_RETURNS] = {}  # noqa: RUF012
    """By skill: its reward, from batches of the observations before and after. A skill without one
    earns the environment's reward."""
    until: Annotated[dict[str, Callable[[Any], Any]], CHANGES_RETURNS] = {}  # noqa: RUF012
    """By skill: whether it has done its job, for a batch of observations. It then hands back."""
    until_is_terminal: Annotated[bool, AbsentMeans(False), CHANGES_RETURNS] = True
    """If False, a skill's return goes on beyond `until`, as it does beyond `steps_limit`."""

    def bind(self, spec: Spec) -> Rule:
        """See `Directive.bind`."""
        if not self.names:
            raise InputError("Skill needs a dict of agents as the level's agent, or names.")
        for name in [*self.rewards, *self.until]:
            if name not in self.names:
                raise unknown("skill", name, self.names)
        return SkillRule(self, spec)


class SkillRule(Rule):
    """The rule of a `Skill`. A directive is one column, with the skill's number."""

    width = 1

    def __init__(self, skill: Skill, spec: Spec) -> None:
        self.skill = skill
        self._layout = spec.observations
        self.space = spaces.Discrete(len(skill.names))
        self.reachable = bool(skill.until)

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The skill's number as a one-hot vector."""
        return (directive == np.arange(len(self.skill.names))).astype(np.float32)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """Hands back where the skill's `until` holds."""
        done = np.zeros_like(directive, bool, shape=len(directive))
        self._fill(done, self.skill.until, directive, observation)
        if not np.count_nonzero(done):
            return None
        return done * np.uint8(End.REACHED)

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """Each skill's own reward, with a terminal where it has done its job."""
        reward, discounts = super().pay(block, discount)
        reward = reward.copy()
        self._fill(
            reward, self.skill.rewards, block.directive, block.observation, block.next_observation
        )
        if self.skill.until and self.skill.until_is_terminal:
            discounts = np.where(block.end & End.REACHED, 0, discounts)
        return reward, discounts

    def _fill(
        self,
        results: np.ndarray,
        functions: dict[str, Callable[..., Any]],
        directive: np.ndarray,
        *batches: np.ndarray,
    ) -> None:
        """Calls each skill's function on that skill's rows of `batches`, and writes `results`."""
        for name, function in functions.items():
            rows = np.flatnonzero(directive[:, 0] == self.skill.names.index(name))
            if len(rows):
                results[rows] = call_on_observations(
                    function,
                    f"A function of the skill {name!r}",
                    self._layout,
                    *(batch[rows] for batch in batches),
                )


class MemberRule(Rule):
    """The rule of one skill that has an agent to itself, which therefore sees no directive."""

    def __init__(self, skills: SkillRule, number: int) -> None:
        self._skills = skills
        self._number = number
        self.reachable = skills.skill.names[number] in skills.skill.until

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """That skill's reward."""
        directive = np.full((block.size, 1), self._number)
        return self._skills.pay(block._replace(directive=directive), discount)
