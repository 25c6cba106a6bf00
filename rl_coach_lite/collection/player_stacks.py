"""`PlayerStacks`: the stacks of levels that make the moves in a slot's games."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rl_coach_lite.collection.game_batch import GameBatch, MoveResult
from rl_coach_lite.core.jobs import Job
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.scores import NEWEST, OPPONENT, RANDOM_PLAYER, ROLLOUT
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.lineup import RANDOM, Lineup, PolicyLevels, are_alike
from rl_coach_lite.levels.turn_stack import TurnStack


class Mover(NamedTuple):
    """What makes the moves of some players, all in one call.

    Attributes:
        who: A place in the pool, or one of the constants in `core/scores.py`.
        player: The first of the players that share its policy and its spaces.
    """

    who: int
    player: int


class PlayerStacks:
    """A stack for each policy and each version of it. A row is one player in one game.

    Args:
        lineup: The policies, and their opponent.
        spec: The game's.
        games: How many are played at once.
        record: Whether the stacks with the newest weights record transitions. No others do.
    """

    def __init__(self, lineup: Lineup, spec: Spec, games: int, record: bool) -> None:
        self._lineup = lineup
        self._names = list(spec.players)
        self._specs = list(spec.players.values())
        self._record = record
        self._movers: dict[tuple[int, int], Mover] = {}  # by who plays, and the player
        self._stacks: dict[Mover, TurnStack] = {}
        self.rows = games * len(self._names)

    def begin(self, job: Job, rng: np.random.Generator) -> None:
        """Gives the stacks a job's phase, weights and generator."""
        self._job = job
        self._rng = rng
        for mover, stack in self._stacks.items():
            self._load(mover, stack)

    def reset(self) -> None:
        """Drops every level's running episodes."""
        self._stacks = {}

    def newest(self) -> list[TurnStack]:
        """The stack with the newest weights of each policy that has levels."""
        return [
            self._stack(Mover(NEWEST, self._names.index(next(filter(policy.plays, self._names)))))
            for policy in self._lineup.policies
            if policy.levels
        ]

    def use_for_rollouts(self, stack: TurnStack) -> None:
        """Lets a stack of the first policy move wherever a pairing says `ROLLOUT`."""
        player = next(filter(self._lineup.policies[0].plays, self._names))
        self._stacks[Mover(ROLLOUT, self._names.index(player))] = stack

    def row(self, game: int, player: int) -> int:
        """The row of a player in the game with this index."""
        return game * len(self._names) + player

    def step(self, batch: GameBatch, indices: Iterable[int]) -> None:
        """Takes one step in each of these games. Each mover decides for all its players at once."""
        games = {index: batch.games[index] for index in indices}
        turns: dict[Mover, list[tuple[int, int]]] = defaultdict(list)  # of a game and a player
        for index, game in games.items():
            for player in game.to_move:
                who = RANDOM_PLAYER if game.in_opening else game.pairing.who_plays(player)
                turns[self._mover(who, player)].append((index, player))

        actions: dict[int, dict[int, np.ndarray]] = {index: {} for index in games}
        for mover, seats in turns.items():
            observation = np.array([games[index].observations[player] for index, player in seats])
            rows = np.array([self.row(index, player) for index, player in seats])
            moves = self._decide(mover, rows, observation)
            for (index, player), move in zip(seats, moves, strict=True):
                actions[index][player] = move

        completed: dict[Mover, dict[int, MoveResult]] = defaultdict(dict)  # by row
        for index, game in games.items():
            for result in batch.step(index, dict(sorted(actions[index].items()))):
                mover = self._mover(game.pairing.who_plays(result.player), result.player)
                completed[mover][self.row(index, result.player)] = result
        for mover, results in completed.items():
            self._complete(mover, results)

    def state(self) -> State:
        """Where each stack stands."""
        return {"stacks": [[*mover, self._stacks[mover].state()] for mover in sorted(self._stacks)]}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        self.reset()
        for who, player, stack_state in state["stacks"]:
            mover = Mover(who, player)
            self._stacks[mover] = self._new_stack(mover)
            self._stacks[mover].restore(stack_state)

    def _decide(self, mover: Mover, rows: np.ndarray, observation: np.ndarray) -> np.ndarray:
        policy = self._policy(mover)
        if policy.levels:
            return self._stack(mover).decide(rows, observation)
        return policy.chooser(self._specs[mover.player], observation, self._rng)

    def _complete(self, mover: Mover, results: dict[int, MoveResult]) -> None:
        if not self._policy(mover).levels:
            return
        rows = sorted(results)
        self._stack(mover).complete(
            rows=np.array(rows),
            observation=np.array([results[row].observation for row in rows]),
            reward=np.array([results[row].reward for row in rows]),
            end=np.array([results[row].end for row in rows], np.uint8),
        )

    def _mover(self, who: int, player: int) -> Mover:
        if (who, player) not in self._movers:
            policy = self._policy(Mover(who, player))
            first = next(
                index
                for index, name in enumerate(self._names)
                if policy.plays(name) and are_alike(self._specs[index], self._specs[player])
            )
            self._movers[who, player] = Mover(who, first)
        return self._movers[who, player]

    def _policies(self, who: int) -> tuple[PolicyLevels, ...]:
        if who == RANDOM_PLAYER:
            return RANDOM.policies
        if who == OPPONENT and self._lineup.opponent:
            return self._lineup.opponent.policies
        return self._lineup.policies

    def _policy(self, mover: Mover) -> PolicyLevels:
        name = self._names[mover.player]
        return next(policy for policy in self._policies(mover.who) if policy.plays(name))

    def _stack(self, mover: Mover) -> TurnStack:
        """The mover's stack, which is made when it first has a turn."""
        if mover not in self._stacks:
            self._stacks[mover] = self._new_stack(mover)
            self._load(mover, self._stacks[mover])
        return self._stacks[mover]

    def _new_stack(self, mover: Mover) -> TurnStack:
        controllers = bind_levels(self._policy(mover).levels, self._specs[mover.player])
        return TurnStack(controllers, self.rows, record=self._record and mover.who == NEWEST)

    def _load(self, mover: Mover, stack: TurnStack) -> None:
        """Gives a stack the job's phase, and its own among the job's weights. See `Lineup`."""
        lineup = self._lineup
        first = 0
        if mover.who == OPPONENT:
            first = lineup.own_level_count
        elif mover.who >= 0:
            first = len(lineup.levels) + mover.who * lineup.own_level_count
        for policy in self._policies(mover.who):
            if policy.plays(self._names[mover.player]):
                break
            first += len(policy.levels)
        stack.top.set_phase(self._job.phase, self._rng)
        stack.top.sync(self._job.weights[first:], self._job.steps)
