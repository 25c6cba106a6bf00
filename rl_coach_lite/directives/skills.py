"""`Skill`, the directive that picks one of several named behaviours."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume, WarnOnResume
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import Directive, LevelFacts, Rule, call_on_observations
from rl_coach_lite.environments.spec import Spec

CHANGES_RETURNS = WarnOnResume("The skills' critics have learned the old returns.")
ALWAYS = 0.9  # a skill with this share of the picks counts as always picked


class Skill(Directive):
    """A named behaviour, which the level above picks by its number."""

    names: Annotated[
        tuple[str, ...], FixedOnResume("the stored networks know the skills by their numbers")
    ] = ()
    """The skills. By default the names in the level's dict of agents. A single agent sees the
    skill as a one-hot vector."""
    starts: Annotated[
        dict[str, Callable[[Any], Any]],
        WarnOnResume("The level above has learned with the old choices."),
    ] = {}  # noqa: RUF012
    """By skill: whether it may start, for a batch of observations. The level above picks only among
    those that may. A skill without an entry may start anywhere."""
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
        if len(set(self.names)) < len(self.names):
            raise InputError(f"Each skill needs a name of its own, unlike {list(self.names)}.")
        for name in [*self.starts, *self.rewards, *self.until]:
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
        self.names = skill.names
        self.reachable_names = tuple(skill.until)

    def mask(self, observation: np.ndarray) -> np.ndarray | None:
        """1 for each skill that may start."""
        if not self.skill.starts:
            return None
        mask = np.ones_like(observation, np.float32, shape=(len(observation), len(self.names)))
        for name, function in self.skill.starts.items():
            label = f"The start rule of the skill {name!r}"
            may_start = call_on_observations(function, label, self._layout, observation)
            mask[:, self.names.index(name)] = may_start != 0
        return mask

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

    def tally(self, block: Transitions, above: Transitions) -> dict[str, float]:
        """Each skill's picks, and those of them where another skill could have started."""
        numbers = above.action[:, 0].astype(int)
        mask = self.mask(above.observation)
        free_numbers = numbers if mask is None else numbers[mask.sum(1) > 1]
        sums = {}
        for number, name in enumerate(self.names):
            sums[f"picks/{name}"] = float(np.count_nonzero(numbers == number))
            sums[f"free picks/{name}"] = float(np.count_nonzero(free_numbers == number))
        return sums

    def advice(self, periods: Sequence[Mapping[str, float]], level: LevelFacts) -> str | None:
        """Speaks if one skill is always picked."""
        favourite = max(self.names, key=lambda name: periods[-1][f"picks/{name}"])

        def is_always(kind: str, sums: Mapping[str, float]) -> bool:
            total = sum(sums[f"{kind}/{name}"] for name in self.names)
            return sums[f"{kind}/{favourite}"] >= ALWAYS * total

        # Where the other skills are taken whenever they may start, they are rare and no more.
        kinds = ("picks", "free picks")
        if len(self.names) == 1 or not all(is_always(k, sums) for k in kinds for sums in periods):
            return None
        if any(sums[f"free picks/{favourite}"] for sums in periods):
            remedy = _more_exploration(level)
        else:
            remedy = "wider `starts` for the others, which could never start in its place"
        return (
            f"Level {level.name_above!r} nearly always picks the skill {favourite!r}: unless that "
            f"one is all that the task needs, try {remedy}."
        )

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


def _more_exploration(level: LevelFacts) -> str:
    """What makes the level above try the other skills, so that they too get to learn."""
    if not level.agents_above:
        return "an agent that learns in its place, such as DQN()"
    if "epsilon" in type(level.agents_above[0]).model_fields:
        return "an `epsilon` of 0.3 or more there, so that the others get tried"
    # An entropy bonus does not do: normalized advantages outweigh it once a skill is rare.
    return "DQN(epsilon=0.3) there, which keeps trying the others"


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
