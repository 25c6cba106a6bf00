"""`coach play` in a game of several players: a person takes one side."""

import itertools
import logging
from contextlib import closing
from functools import partial

from rl_coach_lite.collection.game_slot import GameSlot
from rl_coach_lite.collection.slot import FRESH
from rl_coach_lite.core.errors import unknown
from rl_coach_lite.core.jobs import EVALUATION, Episode, Job, Phase, Weights, side_results
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.environments.batch import FPS
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.lineup import EVERYONE, RANDOM, Lineup, PolicyLevels
from rl_coach_lite.reporting.game_player import GamePlayer
from rl_coach_lite.reporting.player import DropEpisode, Screen, StopPlaying
from rl_coach_lite.runs.opponents import as_opponent
from rl_coach_lite.runs.trained import Trained

log = logging.getLogger(__name__)
RULES = "Backspace starts the game again. Escape quits."
ENDINGS = {1: "You win", 0.5: "A draw", 0: "You lose"}


def play_side(
    env: Env,
    spec: Spec,
    trained: Trained | None,
    player: str | None,
    screen: Screen,
    episodes: int | None,
    seed: int,
    fps: float | None,
) -> list[Episode]:
    """Lets a person be `player`, or else the first. A trained run or chance plays the others.

    Returns:
        The finished games, with the person's returns. A success is a win.
    """
    if player is None:
        player = next(iter(spec.players))
    if player not in spec.players:
        raise unknown("player", player, spec.players)
    opponent = RANDOM
    weights: list[Weights] = []
    if trained:
        opponent, weights = as_opponent(trained, spec)
    person = GamePlayer(screen, spec.players[player], fps or spec.fps or FPS)
    own_policy = PolicyLevels("you", EVERYONE, {}, person.choose)
    lineup = Lineup((own_policy,), opponent=opponent, evaluated={player: (player,)})

    played: list[Episode] = []
    with closing(GameSlot(EVALUATION, env, lineup, spec)) as slot:
        person.render = partial(slot.batch.simulators[0].render, [])
        log.info("You are %s, against %s. %s %s", player, opponent.name, person.help, RULES)
        for number in itertools.count():
            if len(played) == episodes:
                break
            job = Job(EVALUATION, number, Phase.TEST, 1, derive(seed, "play", number), 0, weights)
            slot.resume(FRESH)
            try:
                result = slot.run(job, [person.watch])
            except DropEpisode:
                continue
            except StopPlaying:
                break
            played += result.episodes
            (own,) = side_results(result)
            log.info("%s, with the return %g.", ENDINGS[own.points], own.mean_return)
    return played
