"""A level: an agent on an environment, which is itself an environment to the level above."""

from collections.abc import Sequence

import numpy as np

from rl_coach_lite.core.jobs import Phase, Weights
from rl_coach_lite.core.protocols import Decision, Environment, ObservationSource, State
from rl_coach_lite.core.transitions import End, Handback
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.levels.recorder import Recorder

NO_ROWS = np.zeros(0, int)
_FROM_BELOW = np.uint8(End.EPISODE | End.SUCCEEDED)
_ALL, _LIMIT, _ONE = slice(None), np.uint8(End.LIMIT), np.int32(1)
_POSITION = ("directive", "testing", "decisions", "reward", "started", "actor_state", "waiting")


class LevelManager:
    """Implements `Environment`: its action is the incoming directive for its agent.

    Its position is in arrays with a row per environment, never on the call stack, so rows can be
    at different points of their attempts and a checkpoint can fall anywhere.
    """

    def __init__(self, controller: Controller, environment: Environment, record: bool) -> None:
        self.controller, self.environment = controller, environment
        self.name, self.rule = controller.name, controller.rule
        self.world: ObservationSource = environment.world
        self.recorder = Recorder() if record else None
        self.steps_limit = controller.steps_limit
        self._test_rate = max((t.test_rate for t in controller.level.transforms), default=0)
        self._size = size = self.world.size
        self._no_extras = np.full((size, controller.extras), np.nan, np.float32)
        self._no_actions = np.zeros((0, controller.actions.width), np.float32)
        self.phase, self._rng = Phase.TEST, np.random.default_rng(0)
        self.reset()

    def reset(self) -> None:
        """Forgets every attempt, here and below. All rows then need a directive."""
        size = self._size
        self.clock = 0
        self.directive = np.zeros((size, self.rule.width), np.float32)
        self.testing = np.zeros(size, bool)
        self.decisions = np.zeros(size, np.int32)
        self.reward = np.zeros(size)
        self.started = np.zeros(size, np.int64)
        self.actor_state = np.zeros((size, self.controller.state), np.float32)
        self.waiting = np.arange(size)  # the rows that need a decision
        if self.recorder:
            self.recorder = Recorder()
        if isinstance(self.environment, LevelManager):
            self.environment.reset()

    def set_phase(self, phase: Phase, rng: np.random.Generator) -> None:
        self.phase, self._rng = phase, rng
        if isinstance(self.environment, LevelManager):
            self.environment.set_phase(phase, rng)

    def sync(self, weights: Sequence[Weights], steps: int) -> None:
        """Gives this level the first weights, and those below the rest."""
        self.controller.load(weights[0], steps)
        if isinstance(self.environment, LevelManager):
            self.environment.sync(weights[1:], steps)

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        if len(rows):
            # The recorder may hold the old array.
            self.directive = self.directive.copy()
            self.directive[rows] = self.rule.accept(self.world.observation[rows], actions)
            self.testing[rows] = testing
        self.clock += 1
        rows, self.waiting = self.waiting, NO_ROWS
        if not len(rows):
            self.environment.send(rows, self._no_actions, self.testing[:0])
            return

        seen: tuple[np.ndarray, ...]
        seen = self.world.observation, self.directive, self.testing, self.actor_state
        index = _ALL if len(rows) == self._size else rows
        observation, directive, testing, before = seen if index is _ALL else (a[rows] for a in seen)
        action, extras, state = self._decide(observation, directive, testing, before)
        if state is not None and state.size:
            self.actor_state[index] = state
        if self.recorder:
            extras = self._no_extras[: len(rows)] if extras is None else extras
            self.recorder.decisions.append((rows, observation, directive, action, extras))
            if self._test_rate and self.phase is Phase.TRAIN:
                testing = np.logical_or(testing, self._rng.random(len(rows)) < self._test_rate)
        action = self.controller.handed_down(observation, directive, action)
        self.environment.send(rows, action, testing)

    def receive(self, closing: np.ndarray | None) -> Handback | None:
        world = self.world
        own = self.rule.check(world.next_observation, self.directive)
        if own is None:
            own = down = closing
        else:
            own = own if closing is None else own | closing
            down = (own != 0) * np.uint8(End.INTERRUPTED) | own & End.SUCCEEDED
        below = self.environment.receive(down)
        if below is None:
            return None

        self.waiting = rows = below.rows
        index = _ALL if len(rows) == self._size else rows
        end = below.end if below.calm else below.end & _FROM_BELOW
        if own is not None:
            end = end | own[index] & End.ATTEMPT
        if self.steps_limit:  # every level that reports to another has one
            self.reward[index] += below.reward
            self.decisions[index] += _ONE
            end = end | (self.decisions[index] >= self.steps_limit) * _LIMIT
        over = end is not below.end and np.count_nonzero(end)
        if over:
            verdict = self.rule.verdict(world.next_observation[index], self.directive[index])
            if verdict is not None:
                end |= verdict * (end != 0)
        if self.recorder:
            after = world.next_observation if index is _ALL else world.next_observation[rows]
            outcome = (rows, after, below.reward, below.duration, below.span, end, below.end)
            self.recorder.outcomes.append(outcome)
        return self._hand_back(rows, end) if over else None

    def state(self) -> State:
        return {
            **{name: getattr(self, name).copy() for name in _POSITION},
            "clock": self.clock,
            "running": list(self.recorder.decisions) if self.recorder else [],
        }

    def restore(self, state: State) -> None:
        for name in _POSITION:
            setattr(self, name, state[name].copy())
        self.clock = state["clock"]
        if self.recorder:
            self.recorder = Recorder()
            self.recorder.decisions = [tuple(entry) for entry in state["running"]]

    def _hand_back(self, rows: np.ndarray, end: np.ndarray) -> Handback:
        rows, end = rows[end != 0], end[end != 0]
        duration = (self.clock - self.started[rows]).astype(np.int32)
        end |= self.testing[rows] * np.uint8(End.TESTED)
        handback = Handback(rows, self.reward[rows], duration, self.decisions[rows], end)
        self.reward[rows] = self.decisions[rows] = self.actor_state[rows] = 0
        self.started[rows] = self.clock
        return handback

    def _decide(
        self,
        observation: np.ndarray,
        directive: np.ndarray,
        testing: np.ndarray,
        state: np.ndarray,
    ) -> Decision:
        decide, seen = self.controller.decide, (observation, directive, state)
        if self.phase is Phase.HEATUP:
            return decide(*seen, self._rng, heatup=True)
        if self.phase is Phase.TEST or (tested := np.count_nonzero(testing)) == len(testing):
            return decide(*seen, None)
        noisy = decide(*seen, self._rng)
        if not tested:
            return noisy
        # Some rows are under test: they get what they would get if all were.
        calm, chosen = decide(*seen, None), testing[:, None]
        defaults = (None, self._no_extras[: len(testing)], seen[2])
        return Decision(
            *(
                np.where(chosen, default if a is None else a, default if b is None else b)  # type: ignore[arg-type]
                for a, b, default in zip(calm, noisy, defaults, strict=True)
            )
        )
