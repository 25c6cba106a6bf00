"""Plays what a top agent asks for: runs from chosen starts, with chosen actions."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

import numpy as np

from rl_coach_lite.agents.common.rollout_requests import ActionOverride, RolloutAgent
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Episode, Phase, Weights
from rl_coach_lite.core.protocols import Decision, Inputs, State
from rl_coach_lite.core.seeding import seed_globals
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.batch import Batch, EpisodeStart, describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.vector import VectorBatch
from rl_coach_lite.levels.config import Frozen, Level
from rl_coach_lite.levels.controllers import AgentController, Controller
from rl_coach_lite.levels.stack import Stack


def inquirer_of(levels: Mapping[str, Level]) -> RolloutAgent | None:
    top = next(iter(levels.values()))
    agent = None if isinstance(top.agent, Frozen) else top.settled().agent
    return agent if isinstance(agent, RolloutAgent) and agent.asks else None


def survey(env: Env, levels: Mapping[str, Level], instance: int) -> Spec:
    """Describes the environment, and refuses one that cannot do what the preset asks of it."""
    spec = describe(env, instance)
    agent = inquirer_of(levels)
    if env.vector:
        if agent:
            raise InputError(f"{type(agent).__name__} starts single episodes: turn env.vector off.")
        VectorBatch(env, spec).close()
    if agent:
        agent.check_environment(env, instance)
    return spec


class Forks:
    """Takes one fork among each `every` decisions of the top level, at a random one of them.

    The levels below have just handed back, so a fork needs nothing of their position.
    """

    def __init__(self, every: int, seed: int) -> None:
        self.taken: list[State] = []
        self._every, self._rng = every, np.random.default_rng(seed)
        self._seen, self._next = 0, self._rng.integers(every)

    def offer(self, batch: Batch, deciding: np.ndarray) -> None:
        first, self._seen = self._seen, self._seen + len(deciding)
        while self._next < self._seen:
            self.taken.append(batch.fork(deciding[self._next - first]))
            self._next = len(self.taken) * self._every + self._rng.integers(self._every)


class _Steered:
    """An actor that leaves the live rows to a `ActionOverride`."""

    extras = state = 0

    def __init__(self, steer: ActionOverride, width: int) -> None:
        self._steer, self._width = steer, width
        self.live = self.runs = self.made = np.zeros(0, int)

    def load(self, weights: Weights, steps: int) -> None:
        pass

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        action, live = np.zeros((len(state), self._width), np.float32), self.live
        if len(self.runs):
            seen = tuple(part[live] for part in inputs)
            action[live] = self._steer(
                self.runs, self.made, seen, mask if mask is None else mask[live]
            )
        return Decision(action)


class SlotRollouts:
    """Implements `RolloutService`. The controllers have their weights already."""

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
        """`level` is the one whose decisions `play` returns."""
        self._env, self._spec, self._batch = env, spec, batch
        self._controllers, self._rng, self._phase, self._level = controllers, rng, phase, level
        self.size, self.steps, self.simulated_steps = batch.size, 0, 0
        self.episodes: list[Episode] = []  # those that began with a reset

    def play(
        self,
        starts: Sequence[EpisodeStart],
        steer: ActionOverride | None = None,
        decisions: int | None = None,
        length: int | None = None,
    ) -> list[Transitions]:
        top, actor = self._controllers[0], None
        if steer:
            top = copy.copy(self._top)
            top.actor = actor = _Steered(steer, top.actions.width)
        stack = Stack([top, *self._controllers[1:]], self._batch, record=True)
        stack.top.set_phase(self._phase, self._rng)
        size = 1 if any(start.fork and start.fork["alone"] for start in starts) else self.size
        runs: list[Transitions] = []
        for first in range(0, len(starts), size):
            self._batch.play(starts[first : first + size], length)
            runs += self._finish(stack, actor, first, decisions)
            if starts[first].fork is None:
                self.episodes += [
                    e._replace(step=e.step + self.steps) for e in self._batch.episodes
                ]
            self.steps += self._batch.steps
        return runs

    def measure(self, block: Transitions) -> Weights:
        return {name: delta.table for name, delta in self._top.task.measure(block).items()}

    @contextmanager
    def inside(self, model: Callable[[Env], Env]) -> Iterator["SlotRollouts"]:
        # Built for each job, so that none depends on an earlier one.
        env = model(self._env)
        with closing(Batch(env, self._spec, range(1, self.size + 1), training=True)) as batch:
            seed_globals(int(self._rng.integers(2**62)))  # building has set them
            bench = SlotRollouts(env, self._spec, batch, self._controllers, self._rng)
            yield bench
        self.simulated_steps += bench.steps
        self._batch.seconds += batch.seconds

    @property
    def _top(self) -> AgentController:
        top = self._controllers[0]
        assert isinstance(top, AgentController)
        return top

    def _finish(
        self, stack: Stack, actor: _Steered | None, first: int, decisions: int | None
    ) -> list[Transitions]:
        """Runs the live rows to their ends. The others go on deciding, to no effect."""
        batch, count = self._batch, len(self._batch.live)
        made, lived = np.zeros((2, self.size), int)
        stack.reset()
        while batch.live:
            alive = np.zeros(self.size, bool)
            alive[batch.live] = True
            lived += alive
            if actor:
                actor.live = alive[stack.top.waiting]
                rows = stack.top.waiting[actor.live]
                actor.runs, actor.made = first + rows, made[rows]
            stack.send()
            stack.receive()
            made[stack.top.waiting] += 1
            if decisions:
                batch.live = [row for row in batch.live if made[row] < decisions]
        recorder = stack.levels[self._level].recorder
        block = recorder and recorder.drain(0)
        assert block
        runs = [block.take(np.flatnonzero(block.stream == row)) for row in range(count)]
        return [
            run.take(np.flatnonzero(run.duration.cumsum() <= steps))
            for run, steps in zip(runs, lived, strict=False)
        ]
