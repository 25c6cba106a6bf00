"""`ActingLevel`: a level that acts on an environment, and is itself one to the level above."""

from collections.abc import Sequence

import numpy as np

from rl_coach_lite.core.jobs import Phase, Weights
from rl_coach_lite.core.protocols import Decision, Environment, ObservationSource, State
from rl_coach_lite.core.skill_use import SkillCounts
from rl_coach_lite.core.transitions import End, Handback
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.levels.recorder import Recorder
from rl_coach_lite.levels.start_rules import check_starts

NO_ROWS = np.zeros(0, int)
_ALL_ROWS = slice(None)
_FLAGS_FROM_BELOW = np.uint8(End.EPISODE | End.SUCCEEDED)  # they hold for every level at once
_LIMIT = np.uint8(End.LIMIT)
_ONE = np.int32(1)
_SAVED_ARRAYS = ("directive", "testing", "decisions", "reward", "started", "actor_state", "waiting")


class ActingLevel:
    """One level at work in a batch of environments. It is an `Environment` for the level above.

    An action that it gets from above becomes its directive. A level's episode lasts from then
    until it hands back. Where each row stands in that episode is kept in arrays, never on the call
    stack, so rows can be at different points and a checkpoint can fall anywhere. A row is one
    environment of the batch, and `world` holds the real environments' observations for all levels.
    """

    def __init__(self, controller: Controller, environment: Environment, record: bool) -> None:
        self.controller = controller
        self.environment = environment
        self.name = controller.name
        self.rule = controller.rule
        self.steps_limit = controller.steps_limit
        self.world: ObservationSource = environment.world
        self.recorder = Recorder() if record else None
        self.skill_counts: SkillCounts | None = None  # set where the skills' turns are wanted
        self.phase = Phase.TEST
        self._rng = np.random.default_rng(0)
        self._size = self.world.size
        self._test_rate = max((t.test_rate for t in controller.level.transforms), default=0)
        self._no_extras = np.full((self._size, controller.extras), np.nan, np.float32)
        self._no_actions = np.zeros((0, controller.actions.width), np.float32)
        self.reset()

    def reset(self) -> None:
        """Drops every running episode of this level and those below. All rows need a directive."""
        size = self._size
        self.clock = 0  # primitive steps since the reset
        self.waiting = np.arange(size)  # the rows that need a decision

        # Of each row's running episode:
        self.directive = np.zeros((size, self.rule.width), np.float32)
        self.testing = np.zeros(size, bool)  # whether it must act without noise
        self.decisions = np.zeros(size, np.int32)
        self.reward = np.zeros(size)
        self.started = np.zeros(size, np.int64)  # the clock at its start
        self.actor_state = np.zeros((size, self.controller.state), np.float32)

        if self.recorder:
            self.recorder = Recorder()
        if isinstance(self.environment, ActingLevel):
            self.environment.reset()

    def set_phase(self, phase: Phase, rng: np.random.Generator) -> None:
        """Sets how this level and those below explore, and what they draw from."""
        self.phase = phase
        self._rng = rng
        if isinstance(self.environment, ActingLevel):
            self.environment.set_phase(phase, rng)

    def sync(self, weights: Sequence[Weights], steps: int) -> None:
        """Gives this level the first weights, and the levels below the rest."""
        self.controller.load(weights[0], steps)
        if isinstance(self.environment, ActingLevel):
            self.environment.sync(weights[1:], steps)

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        """Takes new directives for `rows`, decides where it must, and takes one primitive step.

        `actions` are those of the level above, one for each of `rows`. `testing` is True for each
        that a `SubgoalTest` is testing, which this level then follows without noise.
        """
        if len(rows):
            check_starts(self.controller, self.world, rows, actions)
            self.directive = self.directive.copy()  # the recorder may hold the old array
            self.directive[rows] = self.rule.accept(self.world.observation[rows], actions)
            self.testing[rows] = testing
        self.clock += 1
        rows = self.waiting
        self.waiting = NO_ROWS
        if not len(rows):
            self.environment.send(rows, self._no_actions, self.testing[:0])
            return

        index: np.ndarray | slice = _ALL_ROWS
        observation = self.world.observation
        directive = self.directive
        testing = self.testing
        state = self.actor_state
        if len(rows) < self._size:
            index = rows
            observation = observation[rows]
            directive = directive[rows]
            testing = testing[rows]
            state = state[rows]

        action, extras, next_state = self._decide(observation, directive, testing, state)
        if next_state is not None and next_state.size:
            self.actor_state[index] = next_state
        if self.recorder:
            if extras is None:
                extras = self._no_extras[: len(rows)]
            self.recorder.decisions.append((rows, observation, directive, action, extras))
            if self._test_rate and self.phase is Phase.TRAIN:
                testing = np.logical_or(testing, self._rng.random(len(rows)) < self._test_rate)
        action = self.controller.handed_down(observation, directive, action)
        self.environment.send(rows, action, testing)

    def receive(self, closing: np.ndarray | None) -> Handback | None:
        """Completes the primitive step, and returns the rows in which this level hands back.

        `closing` has `End` flags where a level above has ended, which ends this one too.
        """
        next_observation = self.world.next_observation
        own_end = self.rule.check(next_observation, self.directive)
        if own_end is None:
            own_end = closing
            closing_below = closing
        else:
            if closing is not None:
                own_end = own_end | closing
            closing_below = (own_end != 0) * np.uint8(End.INTERRUPTED) | own_end & End.SUCCEEDED
        below = self.environment.receive(closing_below)
        if below is None:
            return None

        # In these rows, this level's last decision has run its course.
        rows = below.rows
        self.waiting = rows
        index: np.ndarray | slice = _ALL_ROWS
        if len(rows) < self._size:
            index = rows
            next_observation = next_observation[rows]

        end = below.end if below.none_ended else below.end & _FLAGS_FROM_BELOW
        if own_end is not None:
            end = end | own_end[index] & End.ATTEMPT
        if self.steps_limit:  # every level that reports to another has one
            self.reward[index] += below.reward
            self.decisions[index] += _ONE
            end = end | (self.decisions[index] >= self.steps_limit) * _LIMIT
        # `end` is still the array `below.end` only if `none_ended` and no flag has been added.
        hands_back = end is not below.end and np.count_nonzero(end)
        if hands_back:
            end = self._with_verdict(end, next_observation, self.directive[index])
        if self.recorder:
            self.recorder.outcomes.append(
                (rows, next_observation, below.reward, below.duration, below.span, end, below.end)
            )
        return self._hand_back(rows, end) if hands_back else None

    def state(self) -> State:
        """Where each row stands, and the decisions that have no outcome yet."""
        state: State = {name: getattr(self, name).copy() for name in _SAVED_ARRAYS}
        state["clock"] = self.clock
        state["running"] = list(self.recorder.decisions) if self.recorder else []
        return state

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        for name in _SAVED_ARRAYS:
            setattr(self, name, state[name].copy())
        self.clock = state["clock"]
        if self.recorder:
            self.recorder = Recorder()
            self.recorder.decisions = [tuple(entry) for entry in state["running"]]

    def _with_verdict(
        self, end: np.ndarray, observation: np.ndarray, directive: np.ndarray
    ) -> np.ndarray:
        """Adds the flags that the rule gives only to episodes that are over."""
        verdict = self.rule.verdict(observation, directive)
        if verdict is not None:
            end |= verdict * (end != 0)
        if self.rule.reached_on_success:
            end |= (end & End.SUCCEEDED != 0) * np.uint8(End.REACHED)
        return end

    def _hand_back(self, rows: np.ndarray, end: np.ndarray) -> Handback:
        """Sums up the episodes that have ended, and clears their rows."""
        is_over = end != 0
        rows = rows[is_over]
        end = end[is_over] | self.testing[rows] * np.uint8(End.TESTED)
        duration = (self.clock - self.started[rows]).astype(np.int32)
        handback = Handback(rows, self.reward[rows], duration, self.decisions[rows], end)
        if self.skill_counts:
            counted = self._is_playing(rows, end)
            self.skill_counts.add(self.directive[rows[counted]], duration[counted], end[counted])
        self.reward[rows] = 0
        self.decisions[rows] = 0
        self.actor_state[rows] = 0
        self.started[rows] = self.clock
        return handback

    def _is_playing(self, rows: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Whether each row took this step. One whose last episode is over only seems to go on."""
        is_live = np.array([self.world.is_live(row) for row in rows], bool)
        return np.logical_or(is_live, end & End.EPISODE)

    def _decide(
        self, observation: np.ndarray, directive: np.ndarray, testing: np.ndarray, state: np.ndarray
    ) -> Decision:
        """Explores as the phase says, except in the rows whose subgoal is being tested."""
        decide = self.controller.decide
        if self.phase is Phase.HEATUP:
            return decide(observation, directive, state, self._rng, heatup=True)
        tested = np.count_nonzero(testing)
        if self.phase is Phase.TEST or tested == len(testing):
            return decide(observation, directive, state, None)
        noisy = decide(observation, directive, state, self._rng)
        if not tested:
            return noisy

        # The tested rows get what they would get if all rows were tested.
        greedy = decide(observation, directive, state, None)
        is_tested = testing[:, None]
        no_extras = self._no_extras[: len(testing)]
        return Decision(
            np.where(is_tested, greedy.action, noisy.action),
            np.where(is_tested, _or(greedy.extras, no_extras), _or(noisy.extras, no_extras)),
            np.where(is_tested, _or(greedy.state, state), _or(noisy.state, state)),
        )


def _or(array: np.ndarray | None, default: np.ndarray) -> np.ndarray:
    return default if array is None else array
