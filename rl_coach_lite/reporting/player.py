"""A person at the keyboard, who decides for the top level in `coach play`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import Job
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.directives.goals import PointRule
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.environments.simulator import Simulator
from rl_coach_lite.levels.stack import Stack
from rl_coach_lite.reporting.keyboard import AXES, AxisKeys, Keyboard, keys_for, keys_for_space
from rl_coach_lite.reporting.viewer import frame_of
from rl_coach_lite.reporting.window import Window

SUBGOAL_DISTANCE = 3  # in tolerances, from the agent to a subgoal that the keys give


class StopPlaying(Exception):
    """The player has pressed Escape or closed the window, or a signal has come."""


class DropEpisode(Exception):
    """The player has pressed Backspace."""


class Screen:
    """The window of `coach play`, which shows frames at a pace and obeys Escape and Backspace."""

    def __init__(self, window: Window, stop: StopRequest) -> None:
        self.window = window
        self._stop = stop
        self._next_frame_time = 0.0

    def show(self, frame: np.ndarray, seconds: float) -> None:
        """Shows a frame once the last one has had its time. It then stays for `seconds`."""
        time.sleep(max(self._next_frame_time - time.monotonic(), 0))
        self._next_frame_time = time.monotonic() + seconds
        self.window.show(frame)
        if self._stop.signal or self.window.went_down("escape") or not self.window.open:
            raise StopPlaying
        if self.window.went_down("backspace"):
            raise DropEpisode


class Player:
    """Turns keys into the top level's actions, and shows each step at the game's pace.

    `decide` is the level's `Scripted` function, and `watch` a watcher of the slot's jobs.
    """

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._window = screen.window
        self._subgoals: GoalRule | None = None  # of the level below, if the keys point the way
        self._last_action: np.ndarray | None = None

    def attach(self, slot: Slot, fps: float | None) -> None:
        """Gives the player the slot to play in, at `fps` steps a second or the environment's."""
        simulator = slot.batch.simulators[0]
        assert isinstance(simulator, Simulator)
        self._slot = slot
        self._env = simulator.env
        self._binding = slot.stack.top.controller.binding
        self._frame_seconds = 1 / (slot.batch.fps if fps is None else fps)
        below = self._binding.context.below
        if isinstance(below, GoalRule) and isinstance(below.space, spaces.Box):
            self._subgoals = below
        self.begin_episode(on_first_key=lambda: None)

    def begin_episode(self, on_first_key: Callable[[], None]) -> None:
        """Makes the next decision wait for a key."""
        self._window.pressed()  # forgets the keys of the last episode
        self._on_first_key = on_first_key
        self._has_started = False
        self.keys = self._new_keys()

    def decide(self, observation: Any, directive: Any = None) -> Any:
        """Waits until the keys give an action."""
        while True:
            # A key that is still held from the last episode does not start this one.
            if not self._has_started and self._window.any_key_went_down():
                self._has_started = True
                self._on_first_key()
            pressed = self._window.pressed()
            action = self.keys(pressed) if self._has_started else None
            if action is not None:
                break
            if self._has_started:
                self._show(frame_of(self._slot.batch, self._slot.stack))
            else:  # the levels have no goals to draw yet
                self._show(self._slot.batch.simulators[0].render([]))
        if self._subgoals:
            action = self._subgoal_towards(self._subgoals, action)
        self._last_action = self._binding.actions.encode(action)
        return action

    def new_action(self, batch: Batch) -> np.ndarray | None:
        """The row of the action that was decided since the last call, if any."""
        action = self._last_action
        self._last_action = None
        return action

    def watch(self, job: Job, batch: Batch, stack: Stack) -> None:
        """Shows a step."""
        self._show(frame_of(batch, stack))

    def _subgoal_towards(self, rule: GoalRule, direction: np.ndarray) -> np.ndarray:
        observation = self._slot.batch.observation
        offset = SUBGOAL_DISTANCE * rule.tolerance * direction[None]
        if isinstance(rule, PointRule):
            offset = rule.turned(observation, offset, 1)
        return rule.propose(observation, rule.achieved(observation) + offset)[0]

    def _show(self, frame: np.ndarray) -> None:
        self._screen.show(frame, self._frame_seconds)

    def _new_keys(self) -> Keyboard:
        if not self._binding.context.below:
            return keys_for(self._env)
        if self._subgoals is None:
            return keys_for_space(self._binding.actions.space, "the top level")
        directions = spaces.Box(-1, 1, (self._subgoals.width,))
        keys = keys_for_space(directions, "the top level")  # refuses more axes than there are keys
        if isinstance(self._subgoals, PointRule) and self._subgoals.goal.heading is not None:
            return AxisKeys(directions, ("sw", "da", *AXES[2:]))  # ahead, and left
        return keys
