"""A pygame window that shows frames and reads keys."""

import importlib.util
import os

import numpy as np

from rl_coach_lite.core.errors import InputError, missing_extra

_ALIASES = {"up": "w", "left": "a", "down": "s", "right": "d", "space": " "}


class Window:
    """A window for frames, which opens at the first one. Keys are read whenever one is shown.

    Args:
        without_display: The error message for a machine that has no display.
        title: The window's title.
    """

    def __init__(self, without_display: str, title: str = "rl_coach_lite") -> None:
        if importlib.util.find_spec("pygame") is None:
            raise missing_extra("A window", "render")
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        import pygame

        self.open = True
        self._pygame = pygame
        self._title = title
        self._held: set[str] = set()
        self._went_down: list[str] = []  # in order, and have not been asked about since
        try:
            pygame.display.init()
            self.is_seen = pygame.display.get_driver() not in ("dummy", "offscreen")
        except pygame.error:
            self.is_seen = False
        user_chose_driver = pygame.display.get_init() and os.environ.get("SDL_VIDEODRIVER")
        if not (self.is_seen or user_chose_driver):
            raise InputError(without_display)

    def show(self, frame: np.ndarray) -> None:
        """Shows an RGB frame, unless the window has been closed."""
        if not self.open:
            return
        pygame = self._pygame
        pygame.display.init()  # Gymnasium's environments shut pygame down when they close
        height, width = frame.shape[:2]
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != (width, height):
            screen = pygame.display.set_mode((width, height))
            pygame.display.set_caption(self._title)
        screen.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        pygame.display.flip()
        self._read_events()

    def went_down(self, key: str) -> bool:
        """Whether `key` went down since this or `pressed` last reported it."""
        went_down = key in self._went_down
        self._went_down = [other for other in self._went_down if other != key]
        return went_down

    def next_key(self) -> str | None:
        """The first key that went down and has not been reported yet."""
        return self._went_down.pop(0) if self._went_down else None

    def any_key_went_down(self) -> bool:
        """Whether a key went down that has not been reported yet."""
        return bool(self._went_down)

    def pressed(self) -> set[str]:
        """The keys that are down, or were at any time since the last call."""
        keys = self._held | set(self._went_down)
        self._went_down = []
        return keys

    def close(self) -> None:
        """Closes the window for good."""
        self.open = False
        self._pygame.display.quit()

    def _read_events(self) -> None:
        pygame = self._pygame
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self.close()
                return
            if event.type in (pygame.KEYDOWN, pygame.KEYUP):
                name = pygame.key.name(event.key)
                key = _ALIASES.get(name, name)
                if event.type == pygame.KEYDOWN:
                    self._held.add(key)
                    self._went_down.append(key)
                else:
                    self._held.discard(key)
