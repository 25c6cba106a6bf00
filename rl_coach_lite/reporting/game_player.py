"""A person at the keyboard, who takes one side of a game in `coach play`."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.reporting.keyboard import MOST_KEYS, keys_for_space
from rl_coach_lite.reporting.player import Screen

log = logging.getLogger(__name__)
POLL_SECONDS = 1 / 30  # between looks at the keys


class GamePlayer:
    """Turns keys into one player's moves. `choose` is a `Chooser`, and `watch` a watcher.

    Attributes:
        render: Draws the game. Set it before the first move.
        help: Says which keys there are.
    """

    render: Callable[[], np.ndarray]

    def __init__(self, screen: Screen, spec: Spec, fps: float) -> None:
        self._screen = screen
        self._frame_seconds = 1 / fps
        self._typed = ""
        space = spec.action_space
        self._keys = None
        self.help = "Type the number of an action, from 0, and press Enter."
        if not (isinstance(space, spaces.Discrete) and space.n > MOST_KEYS):
            self._keys = keys_for_space(space, spec.name)
            self.help = self._keys.help

    def choose(self, spec: Spec, observation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Waits until the keys give a move that is allowed."""
        window = self._screen.window
        frame = self.render()
        mask = spec.observations.mask(observation)
        while True:
            self._screen.show(frame, POLL_SECONDS)
            # On a board, a key that is still held must not make the next move too.
            if self._keys is None:
                action = self._typed_number(window.next_key(), spec.action_space)
            elif mask is None:
                action = self._keys(window.pressed())
            else:
                action = self._keys({key} if (key := window.next_key()) else set())
            if action is None:
                continue
            row = spec.actions.encode(action)
            if mask is None or mask[0, int(row[0])]:
                return row[None]
            log.info("That move is not allowed now.")

    def watch(self, *step: Any) -> None:
        """Shows a step, for as long as the game's pace asks."""
        self._screen.show(self.render(), self._frame_seconds)

    def _typed_number(self, key: str | None, space: Any) -> int | None:
        """The action whose number has been typed, once Enter follows it."""
        if key and key.isdecimal():
            self._typed += key
        if key != "return" or not self._typed:
            return None
        number = int(self._typed)
        self._typed = ""
        if not space.start <= number < space.start + space.n:
            log.info("There is no action %d.", number)
            return None
        return number
