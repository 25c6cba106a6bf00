"""`GameSimulator`: one game, whose players' observations and actions are rows of numbers."""

import copy
import hashlib
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError, NotFiniteError
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.core.seeding import derive, seed_globals
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.drawing import Marker, draw
from rl_coach_lite.environments.games import GameEnv, PlayerUpdate, library_game
from rl_coach_lite.environments.masks import first_allowed
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.text_entries import readable_space
from rl_coach_lite.snapshots import Snapshotting

# Settings of `Env` that are about one player's environment.
_NOT_FOR_GAMES = (
    "vector",
    "preprocessing",
    "success_on_termination",
    "reset_on_success",
    "own_process",
    "restarts",
    "single_instance",
    "action_bounds",
)


def describe_game(game: GameEnv, config: Env) -> Spec:
    """The spec of a game, with one for each player. It plays a step for each, to see its masks."""
    for name in _NOT_FOR_GAMES:
        if getattr(config, name):
            raise InputError(f"{config.name} is a game of several players: turn env.{name} off.")
    fps = float(game.metadata.get("render_fps") or 0) or None
    specs = [
        Spec(
            name=f"player {str(agent)!r} of {config.name}",
            observation_space=readable_space(game.inner.observation_space(agent), config.name),
            action_space=game.inner.action_space(agent),
            fps=fps,
        )
        for agent in game.agents
    ]
    has_mask: dict[int, bool] = {}  # by player, once it has had a turn
    updates = game.reset(seed=0)[1]["updates"]
    for _ in specs:
        moves = {}
        for update in updates:
            if not update.end:
                has_mask.setdefault(update.player, _gives_mask(update, config.mask_key))
                spec = _with_mask(specs[update.player], config, has_mask[update.player])
                moves[update.player] = _trial_move(spec, update, config.check_bounds)
        if moves:
            updates = game.step(moves)[4]["updates"]

    players = {
        str(agent): _with_mask(specs[index], config, has_mask.get(index, any(has_mask.values())))
        for index, agent in enumerate(game.agents)
    }
    return replace(next(iter(players.values())), name=config.name, players=players)


def _gives_mask(update: PlayerUpdate, key: str) -> bool:
    observation = update.observation
    return key in update.info or (isinstance(observation, Mapping) and key in observation)


def _with_mask(spec: Spec, config: Env, has_mask: bool) -> Spec:
    if has_mask and spec.actions.shape.choices:
        return replace(spec, mask_key=config.mask_key)
    return spec


def _trial_move(spec: Spec, update: PlayerUpdate, check_bounds: bool) -> Any:
    """A move that is allowed. Refuses an observation that does not fit its space."""
    row = _encoded(spec, update)
    if check_bounds:
        spec.observations.check_bounds(row)
    shape = spec.actions.shape
    action = np.zeros(shape.width, np.float32)
    mask = spec.observations.mask(row[None])
    if mask is not None:
        action[shape.continuous :] = first_allowed(mask[0], shape.choices)
    return spec.actions.decode(action)


def _encoded(spec: Spec, update: PlayerUpdate) -> np.ndarray:
    layout = spec.observations
    row = np.empty(layout.width, layout.dtype)
    layout.encode(update.observation, update.info, row)
    if not layout.is_finite(row):
        raise NotFiniteError(f"The {spec.name} got {layout.first_not_finite(row)}.")
    return row


def _open_empty_mask(spec: Spec, row: np.ndarray) -> None:
    """A game that is cut off allows a waiting player nothing, but a learner values its position."""
    mask = spec.observations.mask(row[None])
    if mask is not None and not mask.any():
        mask[:] = 1


class ReplayedGame(gymnasium.Env[Any, Any]):
    """A game that follows from its seed and its moves, as PettingZoo's own do. They are its state.

    That spares `Snapshotting` from watching the game, which can take longer than its steps.
    """

    def __init__(self, inner: GameEnv) -> None:
        self.inner = inner
        self.observation_space = inner.observation_space
        self.action_space = inner.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Starts a game."""
        self._seed = seed
        self._moves: list[Any] = []
        self._last: tuple[Any, ...] = self.inner.reset(seed=seed)
        return self._last

    def step(self, action: Any) -> Any:
        """Plays and notes the moves of one step."""
        self._moves.append({player: copy.deepcopy(move) for player, move in action.items()})
        self._last = self.inner.step(action)
        return self._last

    def get_state(self) -> Any:
        """The seed and the moves, and a hash that shows whether a replay has led elsewhere."""
        seen = hashlib.sha256(codec.pack("snapshot", self._last[0])).hexdigest()
        return self._seed, self._moves, seen

    def set_state(self, state: Any) -> None:
        """Plays the game again."""
        seed, moves, _ = state
        self.reset(seed=seed)
        for action in moves:
            self.step(action)

    def render(self) -> Any:
        """The game's picture."""
        return self.inner.render()

    def close(self) -> None:
        """Closes the game."""
        self.inner.close()


class GameSimulator:
    """Steps one instance of a game. The `PlayerUpdate`s that it gives hold observation rows."""

    def __init__(self, config: Env, instance: int, spec: Spec) -> None:
        args = config.args_for(instance)
        seed_globals(derive(0, "build", instance + 1))  # for what a constructor draws
        game = config.build(args)
        if not isinstance(game, GameEnv):
            game.close()
            raise InputError(f"{config.name} is not a game of several players here.")
        if instance == EVALUATION:
            game.limit = game.limit or config.evaluation_limit
        elif config.training_limit:
            game.limit = min(game.limit or config.training_limit, config.training_limit)
        self._specs = list(spec.players.values())
        self.env: Any = game
        if config.takes_snapshots and instance != EVALUATION:
            captured = ReplayedGame(game) if library_game(config.name) else game
            self.env = Snapshotting(captured, config.short_name, args)

    def reset(self, seed: int) -> list[PlayerUpdate]:
        """Starts a game."""
        return self._as_rows(self.env.reset(seed=seed)[1]["updates"])

    def step(self, actions: Mapping[int, np.ndarray]) -> list[PlayerUpdate]:
        """Plays the action row of each player whose turn it is, by the player's index."""
        moves = {player: self._specs[player].actions.decode(row) for player, row in actions.items()}
        return self._as_rows(self.env.step(moves)[4]["updates"])

    def render(self, goals: list[Marker]) -> np.ndarray:
        """A picture of the game, with `goals` drawn into it."""
        return draw(self.env, goals)

    def close(self) -> None:
        """Closes the game."""
        self.env.close()

    def _as_rows(self, updates: list[PlayerUpdate]) -> list[PlayerUpdate]:
        encoded = []
        for update in updates:
            spec = self._specs[update.player]
            reward = float(update.reward)
            if not math.isfinite(reward):
                raise NotFiniteError(f"The {spec.name} got the reward {reward}.")
            row = None
            if update.observation is not None or not update.end:
                row = _encoded(spec, update)
                if update.end == End.TRUNCATED:
                    _open_empty_mask(spec, row)
            encoded.append(PlayerUpdate(update.player, row, reward, update.end, update.info))
        return encoded
