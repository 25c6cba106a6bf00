"""`coach play`: a person at the keyboard is the top level."""

import itertools
import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from rl_coach_lite.api.play_game import play_side
from rl_coach_lite.collection.slot import FRESH, Slot
from rl_coach_lite.config.lookup import EnvSource, PresetSource, find_preset, with_environment
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import EVALUATION, Episode, Job, Phase, Weights
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.datasets.demonstrations import (
    Demonstration,
    DemonstrationWriter,
    require_one_player,
)
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.goal_contract import NO_NEEDS
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.config import Level, Scripted
from rl_coach_lite.reporting.player import DropEpisode, Player, Screen, StopPlaying
from rl_coach_lite.reporting.takes import Demonstrating
from rl_coach_lite.reporting.viewer import Viewer
from rl_coach_lite.reporting.window import Window
from rl_coach_lite.runs.sources import RunSource
from rl_coach_lite.runs.trained import Trained

log = logging.getLogger(__name__)
RULES = "Any key starts. Backspace drops this episode, or the one just ended. Escape quits."
NO_DISPLAY = "There is no display, and coach play needs a window for the picture and the keys."


class Game(NamedTuple):
    """An environment, and the levels in it of which the player replaces the top one."""

    env: Env
    spec: Spec
    levels: dict[str, Level]  # none, if the player drives the environment itself
    weights: list[Weights]


def play(
    source: RunSource | None = None,
    *,
    preset: PresetSource | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    record: str | os.PathLike[str] | None = None,
    episodes: int | None = None,
    seed: int = 0,
    fps: float | None = None,
    player: str | None = None,
) -> tuple[list[Episode], int]:
    """Opens a window in which a person plays, until Escape.

    Args:
        source: A trained run, whose lower levels obey the player. In a game of several players, it
            plays the others.
        preset: Gives the environment, and its lower levels if they are all `Scripted`. With
            `source`, it holds the user's own code.
        env: The environment, in place of the run's or the preset's.
        env_args: Keyword arguments for the environment.
        max_episode_steps: A time limit, in place of the environment's.
        record: A folder that gets the episodes as demonstrations.
        episodes: Ends the game after this many.
        seed: Decides the episodes.
        fps: Steps a second. By default the environment's.
        player: In a game of several players, the one that the person is. By default the first.

    Returns:
        The finished episodes, and the number of the signal that ended the game, or 0.
    """
    if not (source or preset or env):
        raise InputError("Say what to play: -lvl ENV, -p PRESET, or a trained hierarchy's SOURCE.")
    if episodes == 0 or (fps is not None and not 0 < fps < 1e6):
        raise InputError("--fps and --episodes must be above 0.")
    stop = StopRequest()
    with stop.listening(), ExitStack() as cleanup:
        window = Window(NO_DISPLAY, "coach play")
        cleanup.callback(window.close)
        if not window.is_seen:
            raise InputError(NO_DISPLAY)
        screen = Screen(window, stop)
        trained = Trained(source, preset) if source else None
        if trained:
            game = _trained_game(trained, env, env_args, max_episode_steps)
        else:
            game = _untrained_game(preset, env, env_args, max_episode_steps)
        if game.spec.players:
            if record:
                require_one_player(game.spec)
            played = play_side(game.env, game.spec, trained, player, screen, episodes, seed, fps)
            return played, stop.signal or 0
        if player is not None:
            raise InputError(f"--player is for a game of several, and {game.spec.name} has one.")
        person = Player(screen)
        game = _with_player(game, person)
        slot = Slot(EVALUATION, game.env, game.levels, game.spec)
        cleanup.callback(slot.close)
        person.attach(slot, fps)

        writer = None
        if record:
            writer = DemonstrationWriter(
                record, _players_spec(game, slot), "keyboard", game.env.args
            )
        log.info("%s %s", person.keys.help, RULES)
        played = _play_episodes(person, slot, game.weights, writer, episodes, seed)
    return played, stop.signal or 0


def _trained_game(
    trained: Trained,
    env: EnvSource | None,
    env_args: Mapping[str, Any] | None,
    max_episode_steps: int | None,
) -> Game:
    environment = _playable(trained.environment(env, env_args, max_episode_steps))
    return Game(environment, trained.spec_in(environment), trained.config.stack, trained.weights)


def _untrained_game(
    preset: PresetSource | None,
    env: EnvSource | None,
    env_args: Mapping[str, Any] | None,
    max_episode_steps: int | None,
) -> Game:
    levels: dict[str, Level] = {}
    if preset:
        config = find_preset(preset).preset
        environment = config.env
        lower_levels = list(config.stack.values())[1:]
        if all(isinstance(level.agent, Scripted) for level in lower_levels):
            levels = config.stack
    else:
        assert env is not None
        environment = Env(source=env)
    environment = _playable(with_environment(environment, env, env_args, max_episode_steps))
    return Game(
        environment, describe(environment, EVALUATION, NO_NEEDS), levels, [{} for _ in levels]
    )


def _playable(env: Env) -> Env:
    """`env` drawing its frames in this process, with no limit on an episode but its own."""
    return Viewer.prepare(env).replace(own_process=False, restarts=0, evaluation_limit=10**9)


def _with_player(game: Game, player: Player) -> Game:
    name = next(iter(game.levels), "you")
    directive = game.levels[name].settled().directive if game.levels else None
    top = Level(agent=Scripted(function=player.decide), directive=directive)
    return game._replace(levels={**game.levels, name: top}, weights=[{}, *game.weights[1:]])


def _players_spec(game: Game, slot: Slot) -> Spec:
    """The environment as the player acts on it: over other levels, an action is a directive."""
    if len(game.levels) == 1:
        return game.spec
    actions = slot.stack.top.controller.binding.actions.space
    return replace(game.spec, action_space=actions, mask_key="")


def _play_episodes(
    player: Player,
    slot: Slot,
    weights: list[Weights],
    writer: DemonstrationWriter | None,
    episodes: int | None,
    seed: int,
) -> list[Episode]:
    played: list[Episode] = []
    unsaved: list[Demonstration] = []  # a finished episode can be dropped until the next one starts

    def save() -> None:
        while unsaved:
            demonstration = unsaved.pop(0)
            if writer:
                writer.add(demonstration)

    try:
        for number in itertools.count():
            if len(played) == episodes:
                break
            recorder = Demonstrating(unsaved.append, player.new_action)
            job = Job(
                slot=EVALUATION,
                number=number,
                phase=Phase.TEST,
                amount=1,
                seed=derive(seed, "play", number),
                steps=0,
                weights=weights,
            )
            slot.resume(FRESH)
            player.begin_episode(on_first_key=save)
            try:
                (episode,) = slot.run(job, [recorder, player.watch]).episodes
            except DropEpisode:
                if unsaved:
                    unsaved.pop()
                    played.pop()
                continue
            recorder.close()
            played.append(episode)
            log.info("Return %g in %d steps.", episode.total_reward, episode.length)
    except StopPlaying:
        recorder.finish(None)
    finally:
        save()
    return played
