"""A replay memory of raw transitions, which are relabelled and paid when they are sampled."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.protocols import Inputs, State, Task
from rl_coach_lite.core.schedules import Schedule, value_at
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.memories.frames import Frames
from rl_coach_lite.memories.priorities import Priorities
from rl_coach_lite.memories.returns import n_step
from rl_coach_lite.memories.ring import Ring

LONGEST_HOLD = 1000  # decisions of an unfinished episode that may wait outside the memory


class Prioritized(Config):
    alpha: Share = 0.6
    """A transition is drawn in proportion to its TD error to this power."""
    beta: Share | Schedule = 0.4
    """How fully importance weights undo that bias."""


class Replay(Config):
    capacity: PositiveInt | None = None
    """Transitions kept. By default a million, or as many as fit in 4 GB if that is fewer."""
    n_step: Annotated[int, Field(ge=1, le=100)] = 1
    """Decisions summed before a target bootstraps."""
    prioritized: Prioritized | None = None
    """`Prioritized()` draws transitions by their TD error."""


class Sample(NamedTuple):
    inputs: Inputs
    action: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    next_inputs: Inputs
    next_mask: np.ndarray  # no columns if the task has no mask
    weight: np.ndarray


class ReplayMemory:
    """Where sampling looks ahead, an episode goes in when it ends, so that its rows are adjacent.

    The column `ahead` counts the adjacent rows that continue each one.
    """

    def __init__(self, config: Replay, task: Task, discount: float) -> None:
        self._config, self._task, self._discount = config, task, discount
        self._frames = Frames(task.frames) if task.frames else None
        self._ring = Ring(config.capacity, self._frames.bytes if self._frames else 0)
        self._held: Transitions | None = None
        self._priorities: Priorities | None = None
        self._highest = 1.0

    @property
    def size(self) -> int:
        return self._ring.size

    def add(self, block: Transitions) -> None:
        block, *extra = self._task.stored(block)
        for rows in extra:
            self._append(rows, np.zeros(rows.size, int))
        if self._config.n_step == 1 and not self._task.looks_ahead:
            self._append(block, np.zeros(block.size, int))
            return
        block = Transitions.join([self._held, block]) if self._held else block
        lasts = np.flatnonzero(block.breaks(End.EPISODE))
        lengths = np.diff(lasts, prepend=-1)
        running = block.newest()[lasts] & (block.end[lasts] & End.EPISODE == 0)
        ready = ~running | (lengths >= LONGEST_HOLD)
        ahead = np.repeat(lasts, lengths) - np.arange(block.size)
        ready = np.repeat(ready, lengths)
        self._append(block.take(np.flatnonzero(ready)), ahead[ready])
        self._held = block.take(np.flatnonzero(~ready))

    def sample(self, count: int, steps: int, rng: np.random.Generator) -> tuple[Sample, np.ndarray]:
        """`count` transitions, and their positions for `reprioritise`."""
        ring, task = self._ring, self._task
        positions, weight = self._draw(count, steps, rng)
        ahead = ring.columns["ahead"][positions]

        def later(decisions: np.ndarray) -> np.ndarray:
            return self._column("next_observation", ring.position(positions + decisions))

        first = last = task.sampled(self._at(positions), ahead, later, rng)
        reward, discount = task.pay(first, self._discount)
        if self._config.n_step > 1:
            reward, discount, last = self._fold(first, positions, ahead)
        mask = task.mask(last.next_observation)
        sample = Sample(
            task.encode(first.observation, first.directive),
            task.to_agent(first.action),
            reward.astype(np.float32),
            discount.astype(np.float32),
            task.encode(last.next_observation, first.directive),
            np.empty((count, 0), np.float32) if mask is None else mask,
            weight,
        )
        return sample, positions

    def reprioritise(self, positions: np.ndarray, errors: np.ndarray) -> None:
        if self._priorities and self._config.prioritized:
            values = (np.abs(errors) + 1e-6) ** self._config.prioritized.alpha
            self._priorities.set(positions, values)
            self._highest = max(self._highest, float(values.max()))

    def state(self) -> State:
        used = min(self._ring.added, self._ring.length)
        return {
            "ring": self._ring.state(),
            "frames": self._frames and self._frames.state(),
            "held": self._held,
            "priorities": self._priorities and self._priorities.leaves[:used].astype(np.float32),
            "highest": self._highest,
        }

    def restore(self, state: State) -> None:
        self._ring.restore(state["ring"])
        if self._frames:
            self._frames.restore(state["frames"])
        self._held = state["held"] and Transitions(*state["held"])
        self._highest = state["highest"]
        if state["priorities"] is not None:
            self._priorities = Priorities(self._ring.length)
            self._priorities.set(np.arange(len(state["priorities"])), state["priorities"])

    def _at(self, positions: np.ndarray) -> Transitions:
        return Transitions(*(self._column(name, positions) for name in Transitions._fields))

    def _column(self, name: str, positions: np.ndarray) -> np.ndarray:
        rows = self._ring.columns[name].take(positions, 0)
        return self._frames.unpack(rows) if self._frames and "observation" in name else rows

    def _append(self, block: Transitions, ahead: np.ndarray) -> None:
        if not block.size:
            return
        ring = self._ring
        oldest, newest = ring.added - ring.size, ring.added
        if self._frames:
            before, after = self._frames.pack(block.observation, block.next_observation)
            block = block._replace(observation=before, next_observation=after)
        ring.add({**block._asdict(), "ahead": ahead.astype(np.int32)})
        if self._frames:
            first = (ring.added - ring.size) % ring.length
            self._frames.forget_before(ring.columns["observation"][first])
        if self._config.prioritized:
            self._priorities = self._priorities or Priorities(ring.length)
            kept = ring.added - ring.size
            self._priorities.set(ring.position(np.arange(oldest, kept)), 0)
            fresh = np.arange(max(newest, kept), ring.added)
            self._priorities.set(ring.position(fresh), self._highest)

    def _draw(
        self, count: int, steps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        ring, prioritized = self._ring, self._config.prioritized
        if not (prioritized and self._priorities):
            numbers = rng.integers(ring.added - ring.size, ring.added, count)
            return ring.position(numbers), np.ones(count, np.float32)
        positions = self._priorities.sample(count, rng)
        weight = self._priorities.leaves[positions] ** -value_at(prioritized.beta, steps)
        return positions, (weight / weight.mean()).astype(np.float32)

    def _fold(
        self, first: Transitions, positions: np.ndarray, ahead: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Transitions]:
        """Follows each transition for up to n decisions, within its attempt."""
        paid = [self._task.pay(first, self._discount)]
        steps, going = np.ones(first.size, int), first.end & End.ATTEMPT == 0
        for n in range(1, self._config.n_step):
            going &= ahead >= n
            steps += going
            following = self._at(self._ring.position(positions + steps - 1))
            following = following._replace(directive=first.directive)
            paid.append(self._task.pay(following, self._discount))
            going &= following.end & End.ATTEMPT == 0
        rewards, discounts = map(np.stack, zip(*paid, strict=True))
        return *n_step(rewards, discounts, steps), following
