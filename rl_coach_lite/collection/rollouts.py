"""Plays rollouts on a stack of levels: from chosen starts, and with chosen actions if wanted."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np

from rl_coach_lite.agents.common.rollout_requests import ActionOverride
from rl_coach_lite.core.jobs import Episode, Phase, Weights
from rl_coach_lite.core.protocols import Decision, Inputs
from rl_coach_lite.core.seeding import seed_globals
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.batch import Batch, EpisodeStart
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.controllers import AgentController, Controller
from rl_coach_lite.levels.stack import Stack


class OverriddenActor:
    """An actor that leaves the decisions of running rollouts to an `ActionOverride`."""

    extras = 0
    state = 0

    def __init__(self, override: ActionOverride, width: int) -> None:
        self._override = override
        self._width = width
        # These are set before each decision.
        self.running = np.zeros(0, bool)  # for each row that decides
        self.rollouts = np.zeros(0, int)  # the index of each running row's rollout
        self.decisions = np.zeros(0, int)  # how many each of those has made

    def load(self, weights: Weights, steps: int) -> None:
        pass

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        action = np.zeros((len(state), self._width), np.float32)
        if len(self.rollouts):
            inputs = tuple(part[self.running] for part in inputs)
            if mask is not None:
                mask = mask[self.running]
            action[self.running] = self._override(self.rollouts, self.decisions, inputs, mask)
        return Decision(action)


class SlotRollouts:
    """Implements `RolloutService` on a batch. The controllers have their weights already."""

    def __init__(
        self,
        env: Env,
        spec: Spec,
        batch: Batch,
        controllers: Sequence[Controller],
        rng: np.random.Generator,
        phase: Phase = Phase.TRAIN,
        level: int = 0,
    ) -> None:
        """`level` is the one whose transitions `play` returns."""
        self._env = env
        self._spec = spec
        self._batch = batch
        self._controllers = controllers
        self._rng = rng
        self._phase = phase
        self._level = level
        self.size = batch.size
        self.steps = 0
        self.simulated_steps = 0
        self.episodes: list[Episode] = []  # those that began with a reset

    def play(
        self,
        starts: Sequence[EpisodeStart],
        override: ActionOverride | None = None,
        decisions: int | None = None,
        length: int | None = None,
    ) -> list[Transitions]:
        """See `RolloutService.play`."""
        top = self._controllers[0]
        actor = None
        if override:
            actor = OverriddenActor(override, top.actions.width)
            top = copy.copy(self._top)
            top.actor = actor
        stack = Stack([top, *self._controllers[1:]], self._batch, record=True)
        stack.top.set_phase(self._phase, self._rng)

        one_by_one = any(start.fork and start.fork["alone"] for start in starts)
        at_once = 1 if one_by_one else self.size
        rollouts: list[Transitions] = []
        for first in range(0, len(starts), at_once):
            self._batch.play(starts[first : first + at_once], length)
            rollouts += self._play_to_the_end(stack, actor, first, decisions)
            if starts[first].fork is None:
                for episode in self._batch.episodes:
                    self.episodes.append(episode._replace(step=episode.step + self.steps))
            self.steps += self._batch.steps
        return rollouts

    def measure(self, block: Transitions) -> Weights:
        """See `RolloutService.measure`."""
        return {name: delta.table for name, delta in self._top.task.measure(block).items()}

    @contextmanager
    def inside(self, model: Callable[[Env], Env]) -> Iterator["SlotRollouts"]:
        """See `RolloutService.inside`."""
        # The model is built for each job, so that no job depends on an earlier one.
        env = model(self._env)
        with closing(Batch(env, self._spec, range(1, self.size + 1), training=True)) as batch:
            batch.load_statistics(self._batch.statistics())
            seed_globals(int(self._rng.integers(2**62)))  # building has set them
            simulated = SlotRollouts(env, self._spec, batch, self._controllers, self._rng)
            yield simulated
        self.simulated_steps += simulated.steps
        self._batch.seconds += batch.seconds

    @property
    def _top(self) -> AgentController:
        top = self._controllers[0]
        assert isinstance(top, AgentController)
        return top

    def _play_to_the_end(
        self, stack: Stack, actor: OverriddenActor | None, first: int, most_decisions: int | None
    ) -> list[Transitions]:
        """Finishes the rollouts that the batch has begun. `first` is the index of the first.

        A row whose rollout is over goes on deciding, to no effect, and that is cut off at the end.
        """
        batch = self._batch
        count = len(batch.live)
        decisions = np.zeros(self.size, int)
        steps = np.zeros(self.size, int)
        stack.reset()
        while batch.live:
            running = np.zeros(self.size, bool)
            running[batch.live] = True
            steps += running
            if actor:
                actor.running = running[stack.top.waiting]
                rows = stack.top.waiting[actor.running]
                actor.rollouts = first + rows
                actor.decisions = decisions[rows]
            stack.send()
            stack.receive()
            decisions[stack.top.waiting] += 1
            if most_decisions:
                batch.live = [row for row in batch.live if decisions[row] < most_decisions]

        recorder = stack.levels[self._level].recorder
        assert recorder is not None
        block = recorder.drain(0)
        assert block is not None
        rollouts = []
        for row in range(count):
            rollout = block.take(np.flatnonzero(block.stream == row))
            rollouts.append(rollout.take(np.flatnonzero(rollout.duration.cumsum() <= steps[row])))
        return rollouts
