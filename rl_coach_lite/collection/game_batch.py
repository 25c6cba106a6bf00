"""`GameBatch`: several instances of a game, and how far each has come."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.collection.matchmaking import Pairing
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Episode
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import FPS
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.game_simulator import GameSimulator
from rl_coach_lite.environments.games import PlayerUpdate
from rl_coach_lite.environments.simulator import loggable
from rl_coach_lite.environments.spec import Spec


class MoveResult(NamedTuple):
    """What followed from one player's move, up to its next turn or its end."""

    player: int
    observation: np.ndarray
    reward: float
    end: int


@dataclass
class RunningGame:
    """One game that is being played. The lists have an entry for each player."""

    pairing: Pairing
    observations: list[Any]
    """The last row that each player has seen, or None before its first turn."""
    returns: list[float]
    has_moved: list[bool]
    """Whether a policy has made a move for it whose result is yet to come."""
    to_move: list[int]
    """The players whose turn it is."""
    info: list[Any]
    """The last value of each logged `info` key."""
    length: int = 0
    success: bool | None = None
    """What the players' `info` says."""

    @property
    def is_over(self) -> bool:
        """Whether no player is left to move."""
        return not self.to_move

    @property
    def in_opening(self) -> bool:
        """Whether the next step is one of the random ones."""
        return self.length < self.pairing.opening


class GameBatch:
    """The games of a slot. Watchers read it as they read a `Batch`."""

    next_observation = np.zeros((1, 0), np.float32)  # there is no one player's to draw goals from

    def __init__(self, config: Env, spec: Spec, instances: range) -> None:
        self.fps = spec.fps or FPS
        self.simulators: list[GameSimulator] = []
        with ExitStack() as opened:
            for number in instances:
                self.simulators.append(GameSimulator(config, number, spec))
                opened.callback(self.simulators[-1].close)
            self._opened = opened.pop_all()
        self._config = config
        self._players = len(spec.players)
        self.games: dict[int, RunningGame] = {}
        """By the index of their simulator."""
        self.begin()

    def begin(self) -> None:
        """Starts the counts of a job."""
        self.episodes: list[Episode] = []
        self.steps = 0
        self.seconds = 0.0

    def start(self, index: int, seed: int, pairing: Pairing) -> None:
        """Starts a new game in one simulator."""
        self.games[index] = RunningGame(
            pairing=pairing,
            observations=[None] * self._players,
            returns=[0.0] * self._players,
            has_moved=[False] * self._players,
            to_move=[],
            info=[None] * len(self._config.log_info),
        )
        began = time.perf_counter()
        updates = self.simulators[index].reset(seed)
        self.seconds += time.perf_counter() - began
        self._take_in(self.games[index], updates)
        if self.games[index].is_over:
            raise InputError(f"After a reset of {self._config.name}, it is no player's turn.")

    def step(self, index: int, actions: Mapping[int, np.ndarray]) -> list[MoveResult]:
        """Plays one step of a game, and returns the results of the moves that it completes."""
        game = self.games[index]
        for player in actions:
            game.has_moved[player] = not game.in_opening
        began = time.perf_counter()
        updates = self.simulators[index].step(actions)
        self.seconds += time.perf_counter() - began
        self.steps += 1
        game.length += 1
        results = self._take_in(game, updates)
        if game.is_over:  # a player that the game has dropped without a word is done too
            for player in np.flatnonzero(game.has_moved).tolist():
                results.append(MoveResult(player, game.observations[player], 0.0, End.TERMINATED))
        return results

    def state(self) -> State:
        """Every game's snapshot, and how far it has come."""
        return {
            "snapshots": [bytes(simulator.env.snapshot()) for simulator in self.simulators],
            "games": [vars(game) for game in self.games.values()],
        }

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        for simulator, blob in zip(self.simulators, state["snapshots"], strict=True):
            simulator.env.restore(blob)
        for index, fields in enumerate(state["games"]):
            self.games[index] = RunningGame(**{**fields, "pairing": Pairing(*fields["pairing"])})

    def close(self) -> None:
        """Closes the games."""
        self._opened.close()

    def _take_in(self, game: RunningGame, updates: list[PlayerUpdate]) -> list[MoveResult]:
        results = []
        game.to_move = []
        for player, observation, reward, end, info in updates:
            game.returns[player] += reward
            if observation is not None:
                game.observations[player] = observation
            if game.has_moved[player]:
                game.has_moved[player] = False
                results.append(MoveResult(player, game.observations[player], reward, end))
            if not end:
                game.to_move.append(player)
            if info:
                self._read_info(game, info)
        game.to_move.sort()
        return results

    def _read_info(self, game: RunningGame, info: Mapping[str, Any]) -> None:
        for key in self._config.success_keys:
            if key in info:
                game.success = bool(game.success or info[key])
                break
        for column, key in enumerate(self._config.log_info):
            if key in info:
                game.info[column] = loggable(info[key])
