"""A level as its agent sees it: raw transitions on one side, inputs and pay on the other."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.directives.goals import GoalRule
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.inputs import Selection
from rl_coach_lite.relabeling.base import LevelContext

UNBOUNDED = 1e9  # many environments write "no bound" as a huge number
INPUTS, REACH, UNIT = "filter/inputs", "filter/reach", "filter/unit"
LEARNED = "directive/"  # before the names of what the rule has learned


class LevelBinding(NamedTuple):
    """The place of a level, or of one of its named agents, in a bound stack."""

    name: str
    level: Level
    spec: Spec
    place: LevelContext
    actions: ActionLayout  # what it decides
    hidden: Sequence[str]  # see `Rule.hidden`
    pretrained: bool = False
    frozen: bool = False


class LevelTask:
    """Implements `Task`. Its statistics travel with the level's weights."""

    def __init__(self, seat: LevelBinding, agent: Agent) -> None:
        level, place, below = seat.level, seat.place, seat.actions
        self.name, self.level, self.place, self.rule = seat.name, level, place, place.rule
        self.agent, self._choices = agent, below.choice_columns
        self.looks_ahead = any(transform.looks_ahead for transform in level.transforms)
        reads_span = any(transform.reads_span for transform in level.transforms)
        self.span_length = (place.lower and reads_span and place.lower.steps_limit) or 0
        self._layout = layout = seat.spec.observations
        self.primitive = layout, seat.spec.actions
        self.frames: Sequence[slice] = layout.frames()
        self.selection = Selection(layout, level.observes, seat.hidden)
        self.goal_space = self._goal_space_below() if agent.in_goal_space else None
        blank = (
            np.zeros((1, layout.width), layout.dtype),
            np.zeros((1, self.rule.width), np.float32),
        )
        self.seen = {INPUTS: Statistics.empty(self._vector(*blank).shape[1])}
        self._has_images = bool(self.selection.images(blank[0]))
        self.inputs = tuple(part.shape[1:] for part in self.encode(*blank))

        self.actions = below.shape
        low, high = below.low, below.high
        for filter_ in level.filters:
            low, high = filter_.action_range(low, high)
        self._bounds = low, high
        self._open = np.abs(self._bounds) >= UNBOUNDED
        # A real environment clips to its own space, which leaves nothing to clip here.
        self.clips = bool(place.below) or low is not below.low
        self._check_fit(below, seat.spec)

        self.seen[REACH] = Statistics.empty(len(low))
        self._gathered = [INPUTS] if any(f.uses_statistics for f in level.filters) else []
        if self._open.any() and isinstance(place.below, GoalRule) and not self.goal_space:
            self._gathered.append(REACH)
        self._fit_range()

    def statistics(self) -> Weights:
        unit = {UNIT: self.goal_space.tolerance} if self.goal_space else {}
        learned = {LEARNED + name: value for name, value in self.rule.weights.items()}
        return {name: self.seen[name].table for name in self._gathered} | unit | learned

    def load(self, weights: Weights) -> None:
        if (
            (below := self.goal_space)
            and UNIT in weights
            and not np.array_equal(weights[UNIT], below.tolerance)
        ):
            raise InputError(
                f"Level {self.name!r} measured its graph in the tolerance {weights[UNIT]}, and the "
                f"level below now has {below.tolerance}. Start a new run, with FineTuned for that."
            )
        for name in self._gathered:
            if name not in weights or weights[name].shape != self.seen[name].table.shape:
                raise InputError(
                    f"The stored filters of level {self.name!r} do not fit this one's."
                )
            self.seen[name] = Statistics(weights[name])
        if REACH in self._gathered:
            self._fit_range()
        if learned := self.rule.weights:
            shapes = {LEARNED + name: value.shape for name, value in learned.items()}
            if shapes != {name: weights[name].shape for name in shapes.keys() & weights.keys()}:
                raise InputError(f"The stored directive of level {self.name!r} does not fit.")
            self.rule.weights = {name: weights[LEARNED + name] for name in learned}

    def measure(self, block: Transitions) -> dict[str, Any]:
        """What a block adds to the statistics, and to what the rule learns from."""
        deltas: dict[str, Any] = {LEARNED: block} if self.rule.weights else {}
        below = self.place.below
        if INPUTS in self._gathered:
            deltas[INPUTS] = Statistics.of(self._vector(block.observation, block.directive))
        if REACH in self._gathered and isinstance(below, GoalRule):
            points = [below.achieved(block.next_observation)]
            if isinstance(self.rule, GoalRule) and self.rule.goal.achieved == below.goal.achieved:
                points.append(block.directive)
            deltas[REACH] = Statistics.of(np.concatenate(points))
        return deltas

    def merge(self, deltas: Mapping[str, Any]) -> None:
        if LEARNED in deltas:
            self.rule.weights = self.rule.learn(deltas[LEARNED])
        tables = {
            name: self.seen[name].merged(deltas[name]).table for name in deltas.keys() - {LEARNED}
        }
        self.load(self.statistics() | tables)

    def encode(self, observation: np.ndarray, directive: np.ndarray) -> Inputs:
        vector = self._vector(observation, directive)
        for filter_ in self.level.filters:
            vector = filter_.observation(vector, self.seen[INPUTS])
        return (vector, *self.selection.images(observation)) if self._has_images else (vector,)

    def directive_at(self, observation: np.ndarray) -> np.ndarray:
        return self.rule.accept(observation, np.zeros((len(observation), 0), np.float32))

    def locate(self, key: str) -> list[tuple[int, tuple[int, ...]]]:
        if not (places := self.selection.locate(key)):
            raise InputError(f"There is an encoder for {key!r}, which the level does not observe.")
        return places

    def mask(self, observation: np.ndarray) -> np.ndarray | None:
        mask = None if self.place.below else self._layout.mask(observation)
        return None if mask is None or not self.actions.choices else mask[:, self._choices]

    def from_agent(self, action: np.ndarray) -> np.ndarray:
        return action * self.scale + self.centre if self._rescales else action

    def to_agent(self, action: np.ndarray) -> np.ndarray:
        return (action - self.centre) / self.scale if self._rescales else action

    def clipped(self, action: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(action, self.low), self.high) if self.clips else action

    def stored(self, block: Transitions) -> Sequence[Transitions]:
        extra = [transform.extra(block, self.place) for transform in self.level.transforms]
        for transform in self.level.transforms:
            block = transform.stored(block, self.place)
        return [block, *(rows for rows in extra if rows)]

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> Transitions:
        for transform in self.level.transforms:
            batch = transform.sampled(batch, ahead, later, self.place, rng)
        return batch

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        reward = block.reward
        for filter_ in self.level.filters:
            reward = filter_.reward(reward)
        return self.rule.pay(block._replace(reward=reward), discount)

    def value_range(self, discount: float) -> tuple[float, float] | None:
        return self.rule.value_range(discount)

    def _vector(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        if below := self.goal_space:
            return np.hstack([below.achieved(observation), directive]) / np.tile(below.tolerance, 2)
        vector = self.selection.vector(observation)
        if not self.rule.width:
            return vector
        return np.concatenate([vector, self.rule.show(observation, directive)], 1)

    def _fit_range(self) -> None:
        (low, high), reach = self._bounds, self.seen[REACH]
        if reach.count:
            low, high = np.where(self._open, (reach.low, reach.high), self._bounds)
        closed = np.maximum(np.abs(low), np.abs(high)) < UNBOUNDED
        start, stop = np.where(closed, low, -1), np.where(closed, high, 1)

        if self.goal_space:
            start, stop = -self.goal_space.tolerance, self.goal_space.tolerance

        def padded(values: np.ndarray, discrete: float) -> np.ndarray:
            return np.append(values, [discrete] * len(self.actions.choices)).astype(np.float32)

        self.centre = padded((start + stop) / 2, 0)
        self.scale = padded(np.where(stop > start, (stop - start) / 2, 1), 1)
        self._rescales = bool(self.centre.any() or (self.scale != 1).any())
        self.low = padded(np.maximum(low, -UNBOUNDED), -np.inf)
        self.high = padded(np.minimum(high, UNBOUNDED), np.inf)

    def _goal_space_below(self) -> GoalRule:
        own, below = self.rule, self.place.below
        if self.level.filters or not (
            isinstance(own, GoalRule)
            and isinstance(below, GoalRule)
            and own.goal.achieved == below.goal.achieved
        ):
            raise InputError(
                f"{type(self.agent).__name__} needs goals with the same `achieved` as the "
                "directives of its level and of the level below, and no filters."
            )
        if below.goal.angles:
            raise InputError(
                f"{type(self.agent).__name__} cannot plan over angles that wrap around. Let "
                "`achieved` give their sine and cosine instead."
            )
        return below

    def _check_fit(self, below: ActionLayout, spec: Spec) -> None:
        agent = self.agent
        need = agent.misfit(self.actions)
        if not need and agent.needs_bounds and self._open.any() and not self.place.below:
            need = "bounded actions; filters=[RescaleAction(low=-1, high=1)] gives them a range"
        if need:
            owner = "the level below" if self.place.below else spec.name
            raise InputError(
                f"{type(agent).__name__} does not fit the action space of {owner}, "
                f"{below.space}. It needs {need}."
            )
        for transform in self.level.transforms:
            if need := transform.misfit(self.place):
                raise InputError(f"{type(transform).__name__} needs {need}.")
