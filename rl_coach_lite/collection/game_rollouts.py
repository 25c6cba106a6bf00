"""Serves an agent's rollout requests in a game of several players."""

import copy
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from rl_coach_lite.agents.common.rollout_requests import ActionOverride
from rl_coach_lite.collection.game_batch import GameBatch, RunningGame
from rl_coach_lite.collection.matchmaking import Pairing
from rl_coach_lite.collection.player_stacks import PlayerStacks
from rl_coach_lite.collection.rollouts import OverriddenActor
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Job, Weights
from rl_coach_lite.core.seeding import EVALUATION_SEEDS
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.batch import EpisodeStart
from rl_coach_lite.environments.config import Env
from rl_coach_lite.levels.controllers import AgentController, Controller
from rl_coach_lite.levels.turn_stack import TurnStack

ONLY_WHOLE_GAMES = "In a game of several players, a rollout is a whole game from a reset."


class _RolloutStack(TurnStack):
    """A stack that counts its rows' decisions, and may leave them to an `ActionOverride`."""

    def __init__(
        self,
        top: AgentController,
        below: Sequence[Controller],
        size: int,
        override: ActionOverride | None,
    ) -> None:
        self.rollouts = np.zeros(size, int)  # the index of the rollout that each row plays
        self.decisions = np.zeros(size, int)
        self._actor = None
        if override:
            self._actor = OverriddenActor(override, top.actions.width)
            top = copy.copy(top)
            top.actor = self._actor
        super().__init__([top, *below], size, record=True)

    def decide(self, rows: np.ndarray, observation: np.ndarray) -> np.ndarray:
        deciding = self.due_at_top(rows)
        if self._actor:
            self._actor.running = np.ones(len(deciding), bool)
            self._actor.rollouts = self.rollouts[deciding]
            self._actor.decisions = self.decisions[deciding]
        self.decisions[deciding] += 1
        return super().decide(rows, observation)


class GameRollouts:
    """Implements `RolloutService`. A rollout is one player's episode in a training game.

    Which player that is, and whom it meets, follows from the rollout's seed.

    Args:
        batch: The games. Any that are running are dropped.
        players: They have begun the job.
        draw_pairing: Draws who plays a game.
        score: Is told of each game that is over.
        job: The one that holds the request.
        rng: The job's generator.
    """

    def __init__(
        self,
        batch: GameBatch,
        players: PlayerStacks,
        draw_pairing: Callable[[np.random.Generator], Pairing],
        score: Callable[[RunningGame], None],
        job: Job,
        rng: np.random.Generator,
    ) -> None:
        self._batch = batch
        self._players = players
        self._draw_pairing = draw_pairing
        self._score = score
        self._phase = job.phase
        self._rng = rng
        top, *self._below = (level.controller for level in players.newest()[0].levels)
        assert isinstance(top, AgentController)
        self._top = top
        self.task = top.task
        self.size = len(batch.simulators)

    def play(
        self,
        starts: Sequence[EpisodeStart],
        override: ActionOverride | None = None,
        decisions: int | None = None,
        length: int | None = None,
    ) -> list[Transitions]:
        """See `RolloutService.play`."""
        if decisions or length or any(start.fork for start in starts):
            raise InputError(ONLY_WHOLE_GAMES)
        rollouts = []
        for first in range(0, len(starts), self.size):
            stack = _RolloutStack(self._top, self._below, self._players.rows, override)
            stack.top.set_phase(self._phase, self._rng)
            self._players.use_for_rollouts(stack)
            rollouts += self._play_at_once(stack, starts[first : first + self.size], first)
        return rollouts

    def measure(self, block: Transitions) -> Weights:
        """See `RolloutService.measure`."""
        return {name: delta.table for name, delta in self.task.measure(block).items()}

    def inside(self, model: Callable[[Env], Env]) -> NoReturn:
        """Refuses: there are no models of games."""
        raise InputError(ONLY_WHOLE_GAMES)

    def _play_at_once(
        self, stack: _RolloutStack, starts: Sequence[EpisodeStart], first: int
    ) -> list[Transitions]:
        """Plays a game for each start. `first` is the index of the first among all rollouts."""
        rngs = [np.random.default_rng(start.seed) for start in starts]
        rows = {}  # of the rollout's player, by game

        def start_game(index: int) -> None:
            pairing = self._draw_pairing(rngs[index])
            assert pairing.rollout_player is not None
            rows[index] = self._players.row(index, pairing.rollout_player)
            stack.rollouts[rows[index]] = first + index
            self._batch.start(index, int(rngs[index].integers(EVALUATION_SEEDS)), pairing)

        games = self._batch.games
        running = list(range(len(starts)))
        for index in running:
            start_game(index)
        while running:
            self._players.step(self._batch, running)
            for index in running:
                if games[index].is_over:
                    self._score(games[index])
                    if not stack.decisions[rows[index]]:  # it ended before the player's first turn
                        start_game(index)
            running = [index for index in running if not games[index].is_over]

        assert stack.top.recorder
        block = stack.top.recorder.drain(0)
        assert block is not None
        return [block.take(np.flatnonzero(block.stream == row)) for row in rows.values()]
