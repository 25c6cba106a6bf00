"""A window that shows frames and hears keys."""

import importlib.util
import os

import numpy as np

from rl_coach_lite.core.errors import InputError, missing_extra

_ALIASES = {"up": "w", "left": "a", "down": "s", "right": "d", "space": " "}


class Window:
    def __init__(self, without_display: str, title: str = "rl_coach_lite") -> None:
        if importlib.util.find_spec("pygame") is None:
            raise missing_extra("A window", "render")
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        import pygame

        self._pygame, self._title, self.open = pygame, title, True
        self._held: set[str] = set()
        self._struck: set[str] = set()
        try:
            pygame.display.init()
            self.is_seen = pygame.display.get_driver() not in ("dummy", "offscreen")
        except pygame.error:
            self.is_seen = False
        if not (self.is_seen or (pygame.display.get_init() and os.environ.get("SDL_VIDEODRIVER"))):
            raise InputError(without_display)

    def show(self, frame: np.ndarray) -> None:
        pygame, size = self._pygame, frame.shape[1::-1]
        if not self.open:
            return
        pygame.display.init()  # Gymnasium's environments shut pygame down when they close
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
            pygame.display.set_caption(self._title)
        screen.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        pygame.display.flip()
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                return self.close()
            if event.type in (pygame.KEYDOWN, pygame.KEYUP):
                name = pygame.key.name(event.key)
                name = _ALIASES.get(name, name)
                self._held.discard(name)
                if event.type == pygame.KEYDOWN:
                    self._held.add(name)
                    self._struck.add(name)

    def was_struck(self, key: str) -> bool:
        struck = key in self._struck
        self._struck.discard(key)
        return struck

    def any_struck(self) -> bool:
        return bool(self._struck)

    def pressed(self) -> set[str]:
        """The keys that are down, or were at any time since the last call."""
        struck, self._struck = self._struck, set()
        return self._held | struck

    def close(self) -> None:
        self.open = False
        self._pygame.display.quit()
