"""The replay memory. It holds raw transitions, and works out goals and rewards when it samples."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.dataset import Dataset
from rl_coach_lite.core.markers import FixedOnResume
from rl_coach_lite.core.protocols import Inputs, State, Task
from rl_coach_lite.core.schedules import Schedule, value_at
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.memories.frames import Frames
from rl_coach_lite.memories.priorities import Priorities
from rl_coach_lite.memories.returns import n_step_returns
from rl_coach_lite.memories.ring import Ring
from rl_coach_lite.memories.unfinished import UnfinishedEpisodes

FULL_SHARE_AT = 10_000  # new transitions, from which on they get all of their share of a batch
LOGGED_POSITION = -1


class Prioritized(Config):
    """Prioritized replay (Schaul et al. 2016): surprising transitions are drawn more often."""

    alpha: Share = 0.6
    """A transition is drawn in proportion to its TD error to this power."""
    beta: Share | Schedule = 0.4
    """How fully importance weights undo that bias."""


class Replay(Config):
    """The settings of an agent's replay memory."""

    capacity: Annotated[
        PositiveInt | None, FixedOnResume("it shapes the stored memory", weights_still_fit=True)
    ] = None
    """Transitions kept. By default a million, or as many as fit in 4 GB if that is fewer."""
    n_step: Annotated[
        int,
        Field(ge=1, le=100),
        FixedOnResume("it shapes the stored memory", weights_still_fit=True),
    ] = 1
    """Decisions summed before a target bootstraps."""
    prioritized: Annotated[
        Prioritized | None,
        FixedOnResume("it shapes the stored memory", whole=False, weights_still_fit=True),
    ] = None
    """`Prioritized()` draws transitions by their TD error."""
    data_share: Share = 0.5
    """In a run with logged data, the share of each batch that still comes from it once the agent
    acts. It starts at 1, and falls to this as the memory gains 10,000 transitions."""


class ReplayBatch(NamedTuple):
    """Transitions drawn from a replay memory, ready for a gradient step, a row for each."""

    inputs: Inputs
    """The state as the networks take it: the vectors, then any images."""
    mask: np.ndarray
    """1 for each choice allowed in that state. It has no columns if the environment has no mask."""
    action: np.ndarray
    """As the agent emits it: the continuous entries in [-1, 1], then the index of each choice."""
    reward: np.ndarray
    """The level's reward, summed over up to `n_step` decisions."""
    discount: np.ndarray
    """The factor on the next state's value: 0 at a terminal state."""
    next_inputs: Inputs
    """The state from which the target bootstraps."""
    next_mask: np.ndarray
    """The choices allowed there."""
    weight: np.ndarray
    """Multiplies the transition's loss. It is 1 unless the memory is prioritized."""
    noise: np.ndarray
    """Standard normal numbers, as many as the learner's `noise_columns`."""


class ReplayMemory:
    """The newest transitions of a level, from which batches are drawn. It is its own saver.

    With n-step returns or hindsight, sampling looks ahead in an episode. An episode then goes in
    when it ends, so that its rows are adjacent, and the column "ahead" counts the adjacent rows
    that continue each one.

    Args:
        config: Its capacity, n-step returns and priorities.
        task: The level as its agent sees it, which applies the level's transforms and rewards.
        discount: Per decision.
    """

    def __init__(self, config: Replay, task: Task, discount: float) -> None:
        self._config = config
        self._task = task
        self._discount = discount
        self._frames = Frames(task.frames) if task.frames else None
        self._ring = Ring(config.capacity, self._frames.bytes if self._frames else 0)
        self._unfinished = UnfinishedEpisodes()
        self._priorities: Priorities | None = None
        self._highest_priority = 1.0
        self._data: Dataset | None = None

    @property
    def size(self) -> int:
        """The number of transitions that can be drawn."""
        return self._ring.size + (self._data.steps if self._data else 0)

    @property
    def has_data(self) -> bool:
        """Whether it draws from logged episodes too."""
        return self._data is not None

    def use_data(self, data: Dataset) -> None:
        """Draws from logged episodes too. They are neither copied nor saved.

        Args:
            data: The run's logs.
        """
        self._task.require_rewards(data)
        self._task.logged(data, data.row_of_step(np.zeros(1, int)), np.random.default_rng(0))
        self._data = data

    def add(self, block: Transitions) -> None:
        """Stores transitions, and any that the level's transforms add to them.

        Args:
            block: Decisions that follow those of the last call, in each environment.
        """
        block, *extra_blocks = self._task.stored(block)
        for extra in extra_blocks:
            self._append(extra, ahead=np.zeros(extra.size, int))
        if self._config.n_step == 1 and not self._task.looks_ahead:
            self._append(block, ahead=np.zeros(block.size, int))
        else:
            self._append(*self._unfinished.add(block))

    def sample(
        self, count: int, steps: int, rng: np.random.Generator
    ) -> tuple[ReplayBatch, np.ndarray]:
        """Draws transitions with replacement.

        Args:
            count: How many.
            steps: The primitive steps of the run so far, for the schedule of `beta`.
            rng: For the draw, and for the transforms.

        Returns:
            The batch, and the positions of its transitions for `reprioritize`.
        """
        if self._data is None:
            return self._sample_own(count, steps, rng)
        own_share = (1 - self._config.data_share) * min(self._ring.size / FULL_SHARE_AT, 1)
        own_count = min(int(count * own_share), count - 1)
        logged = self._sample_logged(self._data, count - own_count, rng)
        positions = np.full(count - own_count, LOGGED_POSITION)
        if own_count == 0:
            return logged, positions
        own, own_positions = self._sample_own(own_count, steps, rng)
        order = rng.permutation(count)  # each gradient step gets consecutive rows
        return _mixed(own, logged, order), np.concatenate([own_positions, positions])[order]

    def _sample_own(
        self, count: int, steps: int, rng: np.random.Generator
    ) -> tuple[ReplayBatch, np.ndarray]:
        positions, weight = self._draw(count, steps, rng)
        ahead = self._ring.columns["ahead"][positions]

        def observation_after(decisions: np.ndarray) -> np.ndarray:
            return self._column("next_observation", self._ring.position(positions + decisions))

        def transitions_after(decisions: np.ndarray) -> Transitions:
            later = self._ring.position(positions + decisions)
            return self._transitions(later, unpack=self._task.pay_reads_observations)

        first = self._task.sampled(self._transitions(positions), ahead, observation_after, rng)
        return self._batch(first, ahead, observation_after, transitions_after, weight), positions

    def _sample_logged(self, data: Dataset, count: int, rng: np.random.Generator) -> ReplayBatch:
        task = self._task
        stride = task.logged_steps
        rows = data.sample(count, rng)
        ahead = (data.last_row(rows) - rows - 1) // stride

        def observation_after(decisions: np.ndarray) -> np.ndarray:
            return data.observations(data.later(rows, (decisions + 1) * stride))

        def transitions_after(decisions: np.ndarray) -> Transitions:
            return task.logged(data, rows + decisions * stride, rng)

        first = task.sampled(task.logged(data, rows, rng), ahead, observation_after, rng)
        weight = np.ones(count, np.float32)
        return self._batch(first, ahead, observation_after, transitions_after, weight)

    def _batch(
        self,
        first: Transitions,
        ahead: np.ndarray,
        observation_after: Callable[[np.ndarray], np.ndarray],
        transitions_after: Callable[[np.ndarray], Transitions],
        weight: np.ndarray,
    ) -> ReplayBatch:
        task = self._task
        if self._config.n_step == 1:
            reward, discount = task.pay(first, self._discount)
            next_observation = first.next_observation
        else:
            reward, discount, decisions = self._follow(first, ahead, transitions_after)
            next_observation = observation_after(decisions - 1)
        return ReplayBatch(
            inputs=task.encode(first.observation, first.directive),
            mask=self._mask(first.observation),
            action=task.to_agent(first.action),
            reward=reward.astype(np.float32),
            discount=discount.astype(np.float32),
            next_inputs=task.encode(next_observation, first.directive),
            next_mask=self._mask(next_observation),
            weight=weight,
            noise=np.empty((first.size, 0), np.float32),
        )

    def reprioritize(self, positions: np.ndarray, td_errors: np.ndarray) -> None:
        """Sets the priorities of sampled transitions, if the memory is prioritized.

        Args:
            positions: As `sample` returned them.
            td_errors: One for each position. The sign plays no part.
        """
        if self._data:  # logged transitions are drawn evenly
            td_errors = td_errors[positions != LOGGED_POSITION]
            positions = positions[positions != LOGGED_POSITION]
        if self._priorities and self._config.prioritized and len(positions):
            priorities = (np.abs(td_errors) + 1e-6) ** self._config.prioritized.alpha
            self._priorities.set(positions, priorities)
            self._highest_priority = max(self._highest_priority, float(priorities.max()))

    def state(self) -> State:
        """Returns the whole memory, most of it as chunks that a checkpoint stores only once."""
        priorities = None
        if self._priorities:
            used = min(self._ring.added, self._ring.length)
            priorities = self._priorities.leaves[:used].astype(np.float32)
        return {
            "ring": self._ring.state(),
            "frames": self._frames.state() if self._frames else None,
            "held": self._unfinished.held(),
            "priorities": priorities,
            "highest": self._highest_priority,
        }

    def restore(self, state: State) -> None:
        """Goes back to an earlier state.

        Args:
            state: What `state` returned.
        """
        self._ring.restore(state["ring"])
        if self._frames:
            self._frames.restore(state["frames"])
        held = Transitions(*state["held"]) if state["held"] else None
        self._unfinished = UnfinishedEpisodes(held)
        self._highest_priority = state["highest"]
        if state["priorities"] is not None:
            self._priorities = Priorities(self._ring.length)
            self._priorities.set(np.arange(len(state["priorities"])), state["priorities"])

    def _transitions(self, positions: np.ndarray, unpack: bool = True) -> Transitions:
        """Without `unpack`, the observations hold their frames' numbers, which is much quicker."""
        return Transitions(*(self._column(name, positions, unpack) for name in Transitions._fields))

    def _column(self, name: str, positions: np.ndarray, unpack: bool = True) -> np.ndarray:
        rows = self._ring.columns[name].take(positions, 0)
        if unpack and self._frames and name in ("observation", "next_observation"):
            return self._frames.unpack(rows)
        return rows

    def _mask(self, observation: np.ndarray) -> np.ndarray:
        mask = self._task.mask(observation)
        return np.empty((len(observation), 0), np.float32) if mask is None else mask

    def _append(self, block: Transitions, ahead: np.ndarray) -> None:
        if not block.size:
            return
        ring = self._ring
        oldest_before = ring.oldest
        added_before = ring.added
        if self._frames:
            before, after = self._frames.pack(block.observation, block.next_observation)
            block = block._replace(observation=before, next_observation=after)
        ring.add({**block._asdict(), "ahead": ahead.astype(np.int32)})
        if self._frames:
            self._frames.forget_before(ring.columns["observation"][ring.oldest % ring.length])
        if self._config.prioritized:
            if self._priorities is None:
                self._priorities = Priorities(ring.length)
            dropped = np.arange(oldest_before, ring.oldest)
            self._priorities.set(ring.position(dropped), 0)
            new = np.arange(max(added_before, ring.oldest), ring.added)
            self._priorities.set(ring.position(new), self._highest_priority)

    def _draw(
        self, count: int, steps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns positions in the ring, and their importance weights."""
        prioritized = self._config.prioritized
        if not (prioritized and self._priorities):
            numbers = rng.integers(self._ring.oldest, self._ring.added, count)
            return self._ring.position(numbers), np.ones(count, np.float32)
        positions = self._priorities.sample(count, rng)
        weight = self._priorities.leaves[positions] ** -value_at(prioritized.beta, steps)
        return positions, (weight / weight.mean()).astype(np.float32)

    def _follow(
        self,
        first: Transitions,
        ahead: np.ndarray,
        transitions_after: Callable[[np.ndarray], Transitions],
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Follows each transition for up to `n_step` decisions, within the level's episode.

        Returns the summed reward, the discount on what follows, and the decisions followed.
        """
        reward, discount = self._task.pay(first, self._discount)
        rewards = [reward]
        discounts = [discount]
        decisions = np.ones(first.size, int)
        goes_on = first.end & End.ATTEMPT == 0
        for n in range(1, self._config.n_step):
            goes_on &= ahead >= n
            decisions += goes_on
            last = transitions_after(decisions - 1)
            last = last._replace(directive=first.directive)
            reward, discount = self._task.pay(last, self._discount)
            rewards.append(reward)
            discounts.append(discount)
            goes_on &= last.end & End.ATTEMPT == 0
        reward, discount = n_step_returns(np.stack(rewards), np.stack(discounts), decisions)
        return reward, discount, decisions


def _mixed(first: ReplayBatch, second: ReplayBatch, order: np.ndarray) -> ReplayBatch:
    """The rows of two batches, in `order`."""

    def join(one: Any, other: Any) -> Any:
        if isinstance(one, tuple):
            return tuple(map(join, one, other))
        return np.concatenate([one, other])[order]

    return ReplayBatch(*join(first, second))
