"""The standard preprocessing of Atari games (Mnih et al. 2015)."""

from typing import Annotated, Any

import gymnasium
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, TimeLimit
from pydantic import Field, NonNegativeInt, PositiveInt

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.observations import SMALLEST_IMAGE
from rl_coach_lite.environments.making import build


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
        env: gymnasium.Env[Any, Any] = AtariPreprocessing(
            game, self.noops, self.frame_skip, self.side
        )
        env.metadata = {**env.metadata, "render_fps": 60 / self.frame_skip}
        env = FrameStackObservation(env, self.stack)
        if max_episode_steps:
            env = TimeLimit(env, max_episode_steps)
        return env
