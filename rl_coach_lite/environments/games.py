"""Gives PettingZoo's turn-based and simultaneous games one interface, that of a `gymnasium.Env`.

So they are built, drawn, closed and captured in snapshots like any other environment. PettingZoo
itself is never imported: its classes are told by their names.
"""

import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End

LIBRARY_PACKAGES = ("pettingzoo", "mpe2")
_LIBRARY_GAME = re.compile(
    r"(pettingzoo\.(atari|butterfly|classic|sisl)|mpe2)\.(?P<game>[a-z_]+_v\d+)"
    r":(env|raw_env|parallel_env)"
)


def library_game(source: str) -> str | None:
    """The name of the game, such as "tictactoe_v3", if `source` is one of PettingZoo's own."""
    match = _LIBRARY_GAME.fullmatch(source)
    return match["game"] if match else None


class PlayerUpdate(NamedTuple):
    """What a step tells a player: that its turn has come, or that it has left the game.

    Attributes:
        player: Its index among the game's `possible_agents`.
        observation: What it sees, or None if the game shows a player nothing as it leaves.
        reward: All that it has earned since its last update.
        end: `End.TERMINATED` or `End.TRUNCATED` if it has left. With 0, it moves next.
        info: The player's own.
    """

    player: int
    observation: Any
    reward: float
    end: int
    info: Mapping[str, Any]


class GameEnv(gymnasium.Env[Any, Any]):
    """A game of several players. An action is a dict with the moves of those whose turn it is.

    `reset` and `step` give their `PlayerUpdate`s in `info["updates"]`. The spaces of this
    environment are those of the first player.

    Args:
        inner: The PettingZoo environment.
        limit: Steps after which the game is cut off.
    """

    def __init__(self, inner: Any, limit: int | None) -> None:
        if not getattr(inner, "possible_agents", None):
            raise InputError(
                f"{type(inner.unwrapped).__name__} has no possible_agents. List there every "
                "player that can take part."
            )
        self.inner = inner
        self.limit = limit
        self.agents = list(inner.possible_agents)
        self.metadata = getattr(inner, "metadata", {})
        self.observation_space = inner.observation_space(self.agents[0])
        self.action_space = inner.action_space(self.agents[0])
        self._length = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts a game."""
        self._length = 0
        updates = self._start(seed)
        return [update.observation for update in updates], {"updates": updates}

    def step(self, action: Mapping[int, Any]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Plays the moves in `action`, which are by the players' indices."""
        updates = self._play(action)
        self._length += 1
        if self.limit and self._length >= self.limit:
            updates = self._cut_off(updates)
        is_over = all(update.end for update in updates)
        observations = [update.observation for update in updates]
        return observations, 0.0, is_over, False, {"updates": updates}

    def render(self) -> Any:
        """The game's picture."""
        try:
            frame = self.inner.render()
        except NotImplementedError:  # as PettingZoo's base classes have it
            frame = None
        if not isinstance(frame, np.ndarray):
            name = type(self.inner.unwrapped).__name__
            raise InputError(
                f"{name} cannot be shown or recorded: its render() gives no RGB array."
            )
        return frame

    def close(self) -> None:
        """Closes the game."""
        self.inner.close()

    @abstractmethod
    def _start(self, seed: int | None) -> list[PlayerUpdate]: ...

    @abstractmethod
    def _play(self, moves: Mapping[int, Any]) -> list[PlayerUpdate]: ...

    def _cut_off(self, updates: list[PlayerUpdate]) -> list[PlayerUpdate]:
        return [update._replace(end=update.end or End.TRUNCATED) for update in updates]

    def _index(self, agent: Any) -> int:
        if agent not in self.agents:
            raise InputError(f"The game has a player {agent!r}, which its possible_agents lack.")
        return self.agents.index(agent)


class TurnBasedGame(GameEnv):
    """An `AECEnv`, in which one player moves in each step."""

    def _start(self, seed: int | None) -> list[PlayerUpdate]:
        self.inner.reset(seed=seed)
        return self._until_next_turn()

    def _play(self, moves: Mapping[int, Any]) -> list[PlayerUpdate]:
        (move,) = moves.values()
        self.inner.step(move)
        return self._until_next_turn()

    def _until_next_turn(self) -> list[PlayerUpdate]:
        """Lets the players go that have left: each gets one more turn, on which it passes."""
        game = self.inner
        updates = []
        while game.agents:
            observation, reward, terminated, truncated, info = game.last()
            end = _end_flags(terminated, truncated)
            player = self._index(game.agent_selection)
            updates.append(PlayerUpdate(player, observation, reward, end, info))
            if not end:
                break
            if len(updates) > len(self.agents):
                raise InputError(
                    "The game goes on selecting players that have left. Its step must hand their "
                    "turns to _was_dead_step."
                )
            game.step(None)
        return updates

    def _cut_off(self, updates: list[PlayerUpdate]) -> list[PlayerUpdate]:
        game = self.inner
        waiting = [
            PlayerUpdate(
                player=self._index(agent),
                observation=game.observe(agent),
                reward=game._cumulative_rewards[agent],
                end=_end_flags(game.terminations[agent], truncated=True),
                info=game.infos[agent],
            )
            for agent in game.agents
            if agent != game.agent_selection
        ]
        return super()._cut_off(updates) + waiting


class SimultaneousGame(GameEnv):
    """A `ParallelEnv`, in which all players move in each step."""

    def _start(self, seed: int | None) -> list[PlayerUpdate]:
        observations, infos = self.inner.reset(seed=seed)
        return [
            PlayerUpdate(self._index(agent), observations[agent], 0.0, 0, infos.get(agent, {}))
            for agent in self.inner.agents
        ]

    def _play(self, moves: Mapping[int, Any]) -> list[PlayerUpdate]:
        actions = {self.agents[player]: move for player, move in moves.items()}
        observations, rewards, terminations, truncations, infos = self.inner.step(actions)
        present = self.inner.agents
        updates = []
        # Those that moved, those that have joined, and those that are rewarded after leaving.
        for agent in dict.fromkeys([*actions, *present, *rewards]):
            end = _end_flags(terminations.get(agent), truncations.get(agent))
            if not end and agent not in present:
                end = End.TERMINATED
            observation = observations.get(agent)
            reward = rewards.get(agent, 0.0)
            info = infos.get(agent, {})
            updates.append(PlayerUpdate(self._index(agent), observation, reward, end, info))
        return updates


def _end_flags(terminated: Any, truncated: Any) -> int:
    return (End.TERMINATED if terminated else 0) | (End.TRUNCATED if truncated else 0)


def as_game(env: Any, limit: int | None) -> GameEnv | None:
    """`env` as a `GameEnv` that is cut off after `limit` steps, or None if it is no game."""
    bases = {base.__name__ for base in type(env).__mro__}
    if "AECEnv" in bases:
        return TurnBasedGame(env, limit)
    if "ParallelEnv" in bases:
        return SimultaneousGame(env, limit)
    return None
