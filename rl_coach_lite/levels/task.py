"""A level as its agent sees it: raw transitions on one side, inputs and rewards on the other."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.dataset import Dataset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs
from rl_coach_lite.core.selection import Selection
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.levels.action_scaling import ActionScaling
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.helpers import LevelHelpers
from rl_coach_lite.levels.logged import LOGGED, decision_steps, logged_transitions
from rl_coach_lite.levels.rewards import LevelRewards
from rl_coach_lite.relabeling.base import LevelContext

# The names under which a task's own state is stored among its level's weights.
INPUTS = "filter/inputs"  # the statistics of the unfiltered inputs
REACH = "filter/reach"  # the statistics of the goals that the level below has achieved
PEAKS = "filter/peaks"  # the statistics of each image's largest value, where bounds say nothing
RULE_PREFIX = "directive/"  # before the names of what the rule has learned


class LevelBinding(NamedTuple):
    """A level, or one member of its composite agent, fitted to an environment and its neighbours.

    Attributes:
        name: The level's name, or "level.member".
        level: Its settings.
        spec: The environment.
        context: Its rule, and what lies below it.
        actions: The action space that it decides in.
        hidden: The observation keys that it does not see by default.
        helpers: Its helper networks.
        pretrained: Whether its weights come from another run.
        frozen: Whether they never change.
    """

    name: str
    level: Level
    spec: Spec
    context: LevelContext
    actions: ActionLayout
    hidden: Sequence[str]
    helpers: LevelHelpers
    pretrained: bool = False
    frozen: bool = False


class LevelTask:
    """The `Task` of a level's agent: it makes inputs, scales actions and works out rewards.

    The statistics that it gathers are published and saved with the level's weights.
    """

    def __init__(self, binding: LevelBinding, agent: Agent) -> None:
        self.name = binding.name
        self.level = binding.level
        self.context = binding.context
        self.rule = binding.context.rule
        self.rule_below = binding.context.below
        self.agent = agent
        self._layout = binding.spec.observations
        self.primitive = (self._layout, binding.spec.actions)
        self.frames: Sequence[slice] = self._layout.frames()
        self.looks_ahead = any(transform.looks_ahead for transform in self.level.transforms)
        self.span_length = self._span_length()
        self.extras = 0  # the columns that its actor passes to its learner, once that exists
        self._rewards = LevelRewards(self.level, self.rule, agent, binding.helpers)
        self.pay_reads_observations = self._rewards.read_observations

        self._shared_goals = self._goals_shared_with_below()
        self.coordinates = agent.coordinates(self._shared_goals)
        self._beside_coordinates = self._layout.columns(agent.entries_beside_coordinates())
        if self.coordinates and self.level.filters:
            raise InputError(
                f"{type(agent).__name__} makes its own inputs, so it takes no filters."
            )
        self.seen: dict[str, Statistics] = {}
        self._gathered: list[str] = []  # the names of those in `seen` that are needed
        self._set_up_inputs(binding)
        self._set_up_actions(binding.actions)
        self._check_fit(binding)

    def encode(self, observation: np.ndarray, directive: np.ndarray) -> Inputs:
        """See `Task.encode`."""
        vector = self._unfiltered_vector(observation, directive)
        for filter_ in self.level.filters:
            vector = filter_.observation(vector, self.seen[INPUTS])
        if self._has_images:
            return (vector, *self.selection.images(observation))
        return (vector,)

    def directive_at(self, observation: np.ndarray) -> np.ndarray:
        """See `Task.directive_at`."""
        return self.rule.accept(observation, np.zeros((len(observation), 0), np.float32))

    def locate(self, key: str) -> list[tuple[int, tuple[int, ...]]]:
        """See `Task.locate`."""
        places = self.selection.locate(key)
        if not places:
            raise InputError(f"There is an encoder for {key!r}, which the level does not observe.")
        return places

    def mask(self, observation: np.ndarray) -> np.ndarray | None:
        """See `Task.mask`. It comes from the rule of the level below, or from the environment."""
        if not self.actions.choices:
            return None
        mask = (self.rule_below or self._layout).mask(observation)
        return None if mask is None else mask[:, self._choice_columns]

    def to_agent(self, action: np.ndarray) -> np.ndarray:
        """See `Task.to_agent`."""
        return self.scaling.to_agent(action)

    def logged(self, data: Dataset, rows: np.ndarray, rng: np.random.Generator) -> Transitions:
        """See `Task.logged`."""
        directive = self.level.directive
        obeys_level_above = directive is not None and directive.from_above
        block = logged_transitions(data, rows, self.context, obeys_level_above, self.extras, rng)
        return block._replace(action=block.action[:, self._action_columns])

    @property
    def logged_steps(self) -> int:
        """See `Task.logged_steps`."""
        return decision_steps(self.context)

    def require_rewards(self, data: Dataset) -> None:
        """See `Task.require_rewards`."""
        has_own_reward = isinstance(self.rule, GoalRule) and not self.rule.shares_environment_reward
        if not (data.has_rewards or has_own_reward):
            raise InputError(
                f"The data {data.without_rewards} lacks the key 'rewards', which "
                f"{type(self.agent).__name__} needs at a level that seeks no goal."
            )

    def stored(self, block: Transitions) -> Sequence[Transitions]:
        """See `Task.stored`."""
        extra = [transform.extra(block, self.context) for transform in self.level.transforms]
        for transform in self.level.transforms:
            block = transform.stored(block, self.context)
        return [block, *(rows for rows in extra if rows is not None)]

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> Transitions:
        """See `Task.sampled`."""
        for transform in self.level.transforms:
            if transform.reads_span and batch.stream[0] == LOGGED:
                continue  # a logged action is already the goal that was reached
            batch = transform.sampled(batch, ahead, later, self.context, rng)
        return batch

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """See `Task.pay`."""
        return self._rewards.of(block, discount)

    def value_range(self, discount: float) -> tuple[float, float] | None:
        """See `Task.value_range`."""
        return self._rewards.value_range(discount)

    def measures(self, block: Transitions) -> dict[str, float]:
        """What the level's rule and its transforms have to log about one job's transitions."""
        measures = dict(self.rule.measures(block))
        for transform in self.level.transforms:
            measures.update(transform.measures(block, self.context))
        return measures

    @property
    def has_statistics(self) -> bool:
        """Whether `measure` has anything to gather."""
        return bool(self._gathered or self.rule.weights)

    def statistics(self) -> Weights:
        """The task's own state, which joins the agent's weights."""
        weights = {name: self.seen[name].table for name in self._gathered}
        if self.coordinates:
            weights.update(self.coordinates.weights)
        for name, value in self.rule.weights.items():
            weights[RULE_PREFIX + name] = value
        return weights

    def load(self, weights: Weights) -> None:
        """Takes back what `statistics` gave, from among a level's weights."""
        if self.coordinates:
            self.coordinates.check(weights, self.name)
        for name in self._gathered:
            if name not in weights or weights[name].shape != self.seen[name].table.shape:
                raise InputError(
                    f"The stored filters of level {self.name!r} do not fit this one's."
                )
            self.seen[name] = Statistics(weights[name])
        if REACH in self._gathered:
            self.scaling.fit(self.seen[REACH])
        if PEAKS in self._gathered:
            for image, peak in zip(self._adaptive_images, self.seen[PEAKS].high, strict=True):
                image.adapt(peak)
        if self.rule.weights:
            self.rule.weights = self._stored_rule_weights(weights)

    def measure(self, block: Transitions) -> dict[str, Any]:
        """What a block adds to the statistics and to what the rule learns from, for `merge`."""
        deltas: dict[str, Any] = {}
        if self.rule.weights:
            deltas[RULE_PREFIX] = block
        if INPUTS in self._gathered:
            vector = self._unfiltered_vector(block.observation, block.directive)
            deltas[INPUTS] = Statistics.of(vector)
        if PEAKS in self._gathered:
            peaks = [image.peaks(block.observation) for image in self._adaptive_images]
            deltas[PEAKS] = Statistics.of(np.stack(peaks, 1))
        if REACH in self._gathered:
            assert isinstance(self.context.below, GoalRule)
            points = [self.context.below.achieved(block.next_observation)]
            if self._shared_goals:  # the level must be able to hand down its own goal
                points.append(block.directive)
            deltas[REACH] = Statistics.of(np.concatenate(points))
        return deltas

    def merge(self, deltas: Mapping[str, Any]) -> None:
        """Takes in a result of `measure`."""
        tables = {}
        for name, delta in deltas.items():
            if name == RULE_PREFIX:
                self.rule.weights = self.rule.learn(delta)
            else:
                tables[name] = self.seen[name].merged(delta).table
        self.load({**self.statistics(), **tables})

    def warn_of_clipped_actions(self) -> None:
        """Warns if the agent's range lies wholly outside the environment's, in some entry."""
        if self.context.below is None:
            self.scaling.warn_if_all_is_clipped(self.name)

    def _unfiltered_vector(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        if self.coordinates:
            vector = self.coordinates.encode(observation, directive)
            if not len(self._beside_coordinates):
                return vector
            entries = self._layout.numbers(observation).take(self._beside_coordinates, 1)
            return np.concatenate([vector, entries], 1)
        vector = self.selection.vector(observation)
        if not self.rule.width:
            return vector
        return np.concatenate([vector, self.rule.show(observation, directive)], 1)

    def _span_length(self) -> int:
        """How many steps of the level below each stored transition must have room for."""
        policy_below = self.context.policy_below
        if policy_below and any(transform.reads_span for transform in self.level.transforms):
            return policy_below.steps_limit or 0
        return 0

    def _goals_shared_with_below(self) -> GoalRule | None:
        """The rule of the level below, if both levels seek goals in the same space."""
        below = self.context.below
        if not (isinstance(self.rule, GoalRule) and isinstance(below, GoalRule)):
            return None
        return below if self.rule.shares_goal_space(below) else None

    def _set_up_inputs(self, binding: LevelBinding) -> None:
        """Finds the shapes of the inputs, by encoding a blank observation."""
        images = self.agent.image_inputs(self._layout)
        self.selection = Selection(self._layout, self.level.observes, binding.hidden, images)
        self._adaptive_images = [image for image in self.selection.image_inputs if image.adapts]
        if self._adaptive_images:
            self.seen[PEAKS] = Statistics.empty(len(self._adaptive_images))
            self._gathered.append(PEAKS)
        observation = np.zeros((1, self._layout.width), self._layout.dtype)
        directive = np.zeros((1, self.rule.width), np.float32)
        self._has_images = bool(self.selection.images(observation))
        width = self._unfiltered_vector(observation, directive).shape[1]
        self.seen[INPUTS] = Statistics.empty(width)
        if any(filter_.uses_statistics for filter_ in self.level.filters):
            self._gathered.append(INPUTS)
        self.inputs = tuple(part.shape[1:] for part in self.encode(observation, directive))

    def _set_up_actions(self, actions: ActionLayout) -> None:
        self.actions = actions.shape
        self._action_columns = actions.columns
        self._choice_columns = actions.choice_columns
        self.scaling = ActionScaling(
            actions,
            self.level.filters,
            is_bottom=self.context.below is None,
            start_at_bound=self.agent.start_at_bound,
            unit=self.coordinates.unit if self.coordinates else None,
        )
        # Subgoals without bounds get the range of the goals that have been achieved.
        hands_down_goals = isinstance(self.context.below, GoalRule)
        if self.scaling.has_open_side and hands_down_goals and not self.coordinates:
            self.seen[REACH] = Statistics.empty(self.actions.continuous)
            self._gathered.append(REACH)

    def _stored_rule_weights(self, weights: Weights) -> Weights:
        stored = {}
        for name, value in self.rule.weights.items():
            key = RULE_PREFIX + name
            if key not in weights or weights[key].shape != value.shape:
                raise InputError(f"The stored directive of level {self.name!r} does not fit.")
            stored[name] = weights[key]
        return stored

    def _check_fit(self, binding: LevelBinding) -> None:
        """Refuses an agent or a transform that cannot work at this level."""
        is_bottom = self.context.below is None
        need = self.agent.misfit(self.actions)
        if not need and self.agent.needs_bounds and self.scaling.has_open_side and is_bottom:
            advice = f"filters=[{self.scaling.suggested_filter()}]"
            need = f"bounded actions; a filter such as {advice} gives them a range"
        if need:
            owner = binding.spec.name if is_bottom else "the level below"
            raise InputError(
                f"{type(self.agent).__name__} does not fit the action space of {owner}, "
                f"{binding.actions.space}. It needs {need}."
            )
        for transform in self.level.transforms:
            need = transform.misfit(self.context)
            if need:
                raise InputError(f"{type(transform).__name__} needs {need}.")
