"""A slot whose environments are games of several players."""

import logging
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from rl_coach_lite.collection.game_batch import GameBatch, RunningGame
from rl_coach_lite.collection.game_rollouts import GameRollouts
from rl_coach_lite.collection.matchmaking import Matchmaker, Scoreboard
from rl_coach_lite.collection.player_stacks import PlayerStacks
from rl_coach_lite.collection.requests import requesting_agent
from rl_coach_lite.collection.slot import BaseSlot, Watcher
from rl_coach_lite.core.jobs import GAMES, SKILLS, Episode, Job, Result
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.scores import OPPONENT
from rl_coach_lite.core.seeding import seed_globals
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.controllers import new_skill_counts
from rl_coach_lite.levels.lineup import Lineup

log = logging.getLogger(__name__)
_NO_STACK: Any = SimpleNamespace(levels=[])  # for watchers: no one player's goals are drawn
DECISIVE_GAMES = 20  # so many with opposite returns show that a game is zero-sum


class GameSlot(BaseSlot):
    """Plays games in which each player has a stack of levels, to which the others are environment.

    A step is one move of a turn-based game, or one move of all players of a simultaneous one.
    """

    def __init__(self, index: int, env: Env, lineup: Lineup, spec: Spec) -> None:
        super().__init__(index, env)
        self._lineup = lineup
        self._matchmaker = Matchmaker(lineup, spec)
        self._players = PlayerStacks(lineup, spec, len(self._instances), record=self._training)
        self._has_rivals = lineup.opponent is not None or len(lineup.policies) > 1
        # Of the games that may show a run without rivals that it needs some.
        self._zero_sum_games: int | None = None if self._has_rivals or index != 0 else 0
        self.batch = GameBatch(env, spec, self._instances)

    def close(self) -> None:
        """Closes the games."""
        self.batch.close()

    def _do(self, job: Job, watchers: Sequence[Watcher]) -> Result:
        self._rng = np.random.default_rng(job.seed)
        seed_globals(job.seed)
        self._next_seed = self._episode_seeds(job, self._rng)
        self._pool_size = self._lineup.versions_among(len(job.weights))
        self._scoreboard = Scoreboard(self._matchmaker.sides)
        self.batch.begin()
        if job.question is not None or not self._started:
            self._players.reset()
        self._players.begin(job, self._rng)

        transitions: list[Transitions | None] = [None] * len(job.weights)
        if job.question is None:
            findings = self._play(job, watchers)
            levels = [level for stack in self._players.newest() for level in stack.levels]
            for number, level in enumerate(levels):
                if level.recorder:
                    transitions[number] = level.recorder.drain(self.index * self._players.rows)
        else:
            findings = self._serve_request(job, job.question)
        if self._has_rivals or self._scoreboard.is_zero_sum:
            opponent = self._lineup.opponent.name if self._lineup.opponent else "self"
            findings[GAMES] = {"opponent": opponent, "results": self._scoreboard.results}
        self._advise_self_play()
        return Result(
            steps=self.batch.steps,
            transitions=transitions,
            episodes=self.batch.episodes,
            findings=findings,
            environment_seconds=self.batch.seconds,
        )

    def _play(self, job: Job, watchers: Sequence[Watcher]) -> State:
        """Takes the steps of a training job, or plays the games of an evaluation."""
        batch: Any = self.batch  # watchers read it as they read a `Batch`
        indices = range(len(self._instances))
        if not self._started:
            for index in indices:
                self._start_game(index)
            self._started = True
        skill_counts = {}
        if not self._training:  # the trainer counts from the transitions
            stacks = self._players.newest()
            controllers = [level.controller for stack in stacks for level in stack.levels]
            skill_counts = new_skill_counts(controllers)
            for stack in stacks:
                stack.count_skills(skill_counts)

        steps = job.amount * len(indices)
        while (batch.steps < steps) if self._training else (len(batch.episodes) < job.amount):
            self._players.step(batch, indices)
            for watcher in watchers:
                watcher(job, batch, _NO_STACK)
            for index in indices:
                if batch.games[index].is_over:
                    self._score(batch.games[index])
                    self._start_game(index)
        return {SKILLS: {name: counts.uses() for name, counts in skill_counts.items()}}

    def _serve_request(self, job: Job, request: State) -> State:
        """Lends the games to the first policy's agent, which plays rollouts of its own."""
        agent = requesting_agent(self._lineup.levels)
        assert agent
        self._started = False
        service = GameRollouts(
            batch=self.batch,
            players=self._players,
            draw_pairing=lambda rng: self._matchmaker.for_rollout(self._pool_size, rng),
            score=self._score,
            job=job,
            rng=self._rng,
        )
        return agent.serve_request(request, service, service.task, job.weights[0], self._rng)

    def _start_game(self, index: int) -> None:
        if self._training:
            pairing = self._matchmaker.for_training(self._pool_size, self._rng)
        else:
            pairing = self._matchmaker.for_evaluation(len(self.batch.episodes), self._rng)
        self.batch.start(index, self._next_seed(), pairing)

    def _score(self, game: RunningGame) -> None:
        """Notes a game that is over. Its return is the mean of the newest weights' sides."""
        results = self._scoreboard.add(game.pairing, game.returns)
        total_reward = sum(result.mean_return for result in results) / len(results)
        success = game.success
        if game.pairing.other == OPPONENT:
            success = results[0].points == 1
        episode = Episode(self.batch.steps, total_reward, game.length, success, game.info)
        self.batch.episodes.append(episode)

    def _advise_self_play(self) -> None:
        """Warns once if one policy plays all sides of a game whose returns cancel out."""
        scoreboard = self._scoreboard
        if self._zero_sum_games is None or not scoreboard.decisive_games:
            return
        if not scoreboard.is_zero_sum:
            self._zero_sum_games = None
            return
        self._zero_sum_games += scoreboard.decisive_games
        if self._zero_sum_games >= DECISIVE_GAMES:
            self._zero_sum_games = None
            log.warning(
                "This game is zero-sum and one policy plays every side, so its mean return is "
                "always 0. Start the run with -cp 'self_play=SelfPlay()', to train against past "
                "versions too and to count wins against a random player."
            )

    def _state(self) -> State:
        return {"batch": self.batch.state(), "players": self._players.state()}

    def _restore(self, state: State) -> None:
        self.batch.restore(state["batch"])
        self._players.restore(state["players"])
