"""The standard preprocessing of Atari games (Mnih et al. 2015)."""

from typing import Annotated, Any, SupportsFloat

import gymnasium
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, TimeLimit
from pydantic import Field, NonNegativeInt, PositiveInt

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.markers import AbsentMeans
from rl_coach_lite.core.observations import SMALLEST_IMAGE
from rl_coach_lite.environments.making import build

FIRE = 1  # its number in every game that has the button
FIRE_FRAMES = 8  # sticky actions may swallow the first few


class Atari(Config):
    """Preprocessing for Atari games: grey, shrunk and stacked frames (Mnih et al. 2015).

    Give it as `Env(preprocessing=Atari())`, and clip the rewards with the filter `ClipReward`.
    """

    frame_skip: PositiveInt = 4
    """Frames for which an action is held. The brighter of the last two is seen."""
    stack: Annotated[int, Field(ge=1, lt=SMALLEST_IMAGE)] = 4
    """How many of the latest frames make one observation."""
    side: Annotated[int, Field(ge=SMALLEST_IMAGE)] = 84
    """The height and width of a frame, in pixels."""
    noops: NonNegativeInt = 30
    """An episode starts with up to this many idle frames."""
    press_fire: Annotated[bool, AbsentMeans(False)] = True
    """In a game with lives, each begins with FIRE. Breakout waits for that, for ever."""

    def build(
        self, source: Any, args: dict[str, Any], max_episode_steps: int | None
    ) -> gymnasium.Env[Any, Any]:
        """Builds the game that `source` names, inside Gymnasium's wrappers."""
        game = build(source, args)
        if not hasattr(game.unwrapped, "ale"):
            raise InputError(
                f"{type(game.unwrapped).__name__} is not an Atari game. To run it without Atari's "
                "preprocessing, add -cp env.preprocessing=None."
            )
        # The wrapper skips frames, and a v5 game would skip them as well.
        game.unwrapped._frameskip = 1  # type: ignore[attr-defined]
        # The wrapper reads the screen itself, so the game need not colour it in at every frame.
        game.unwrapped._obs_type = "ram"  # type: ignore[attr-defined]
        if self.press_fire and PressFire.suits(game.unwrapped):
            game = PressFire(game)
        env: gymnasium.Env[Any, Any] = AtariPreprocessing(
            game, self.noops, self.frame_skip, self.side
        )
        env.metadata = {**env.metadata, "render_fps": 60 / self.frame_skip}
        env = FrameStackObservation(env, self.stack)
        if max_episode_steps:
            env = TimeLimit(env, max_episode_steps)
        return env


class PressFire(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Presses FIRE at the start of each life, so that a policy that never does still plays."""

    @staticmethod
    def suits(game: Any) -> bool:
        """Whether the game has lives and the button."""
        return bool(game.ale.lives() > 0 and game.get_action_meanings()[FIRE] == "FIRE")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts the first life."""
        self.env.reset(seed=seed, options=options)
        observation, _, _, _, info = self._fire(0)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Plays one frame, and starts the next life if that ended one."""
        lives = self.unwrapped.ale.lives()  # type: ignore[attr-defined]
        observation, reward, terminated, truncated, info = self.env.step(action)
        if info["lives"] >= lives or terminated or truncated:
            return observation, reward, terminated, truncated, info
        return self._fire(float(reward))

    def _fire(self, earned: float) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Holds the button, and returns that as one step whose reward includes `earned`."""
        for _ in range(FIRE_FRAMES):
            observation, reward, terminated, truncated, info = self.env.step(FIRE)
            earned += float(reward)
            if terminated or truncated:
                break
        return observation, earned, terminated, truncated, info
