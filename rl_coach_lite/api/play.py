"""`play`: a person at the keyboard is the top level."""

import itertools
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_coach_lite.collection.slot import FRESH, Slot
from rl_coach_lite.config.lookup import EnvSource, PresetSource, find_preset, with_environment
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import EVALUATION, Episode, Job, Phase, Weights
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.datasets.demonstrations import Demonstration, DemonstrationWriter
from rl_coach_lite.directives.goals import GoalRule
from rl_coach_lite.environments.batch import Batch, describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.simulator import Simulator
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.config import Level, Scripted
from rl_coach_lite.levels.stack import Stack
from rl_coach_lite.reporting.keyboard import AXES, AxisKeys, Keyboard, keys_for, keys_for_space
from rl_coach_lite.reporting.takes import Demonstrating
from rl_coach_lite.reporting.viewer import Viewer, frame_of
from rl_coach_lite.reporting.window import Window
from rl_coach_lite.runs.sources import Location
from rl_coach_lite.runs.trained import Trained

log = logging.getLogger(__name__)
LEAD = 3  # tolerances from the agent to a subgoal that the keys give
RULES = "Any key starts. Backspace drops this episode, or the one just ended. Escape quits."
NO_DISPLAY = "There is no display, and coach play needs a window for the picture and the keys."


class _Quit(Exception):
    pass


class _Again(Exception):
    pass


class _Person:
    """The top level's script, and the watcher that shows each step at the game's pace."""

    def __init__(self, window: Window, stop: StopRequest) -> None:
        self._window, self._stop = window, stop
        self._due = 0.0
        self._goal: GoalRule | None = None  # of the level below, if the keys point the way
        self._decided: np.ndarray | None = None

    def sit(self, slot: Slot, fps: float | None) -> None:
        simulator = slot.batch.simulators[0]
        assert isinstance(simulator, Simulator)
        self._slot, self._env, self._seat = slot, simulator.env, slot.stack.top.controller.seat
        self._period = 1 / (fps or slot.batch.fps)
        below = self._seat.place.below
        if isinstance(below, GoalRule) and isinstance(below.space, spaces.Box):
            self._goal = below
        self.begin()

    def begin(self, started: Callable[[], None] = lambda: None) -> None:
        self._window.pressed()
        self._started = started
        self.waiting, self.keys = True, self._fresh_keys()

    def decide(self, observation: Any, directive: Any = None) -> Any:
        while True:
            # A key that is still held from the last episode does not start this one.
            if self.waiting and self._window.any_struck():
                self.waiting = False
                self._started()
            pressed = self._window.pressed()
            if not self.waiting and (action := self.keys(pressed)) is not None:
                break
            self._show(self._slot.batch, self._slot.stack, goals=not self.waiting)
        if goal := self._goal:
            seen = self._slot.batch.observation
            way = goal.turned(seen, LEAD * goal.tolerance * action[None], 1)
            action = goal.propose(seen, goal.achieved(seen) + way)[0]
        self._decided = self._seat.actions.encode(action)
        return action

    def decided(self, batch: Batch) -> np.ndarray | None:
        action, self._decided = self._decided, None
        return action

    def watch(self, job: Job, batch: Batch, stack: Stack) -> None:
        self._show(batch, stack, goals=True)

    def _show(self, batch: Batch, stack: Stack, goals: bool) -> None:
        frame = frame_of(batch, stack) if goals else batch.simulators[0].render([])
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = time.monotonic() + self._period
        self._window.show(frame)
        if self._stop.signal or self._window.was_struck("escape") or not self._window.open:
            raise _Quit
        if self._window.was_struck("backspace"):
            raise _Again

    def _fresh_keys(self) -> Keyboard:
        if not self._seat.place.below:
            return keys_for(self._env)
        space = spaces.Box(-1, 1, (self._goal.width,)) if self._goal else self._seat.actions.space
        keys = keys_for_space(space, "the top level")
        if self._goal and self._goal.goal.heading is not None and isinstance(space, spaces.Box):
            return AxisKeys(space, ("sw", "da", *AXES[2:]))  # ahead, and left
        return keys


def play(
    source: Location | None = None,
    *,
    preset: PresetSource | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    record: str | os.PathLike[str] | None = None,
    episodes: int | None = None,
    seed: int = 0,
    fps: float | None = None,
) -> tuple[list[Episode], int]:
    """Until Escape. Returns the finished episodes, and any signal that ended the game."""
    if not (source or preset or env):
        raise InputError("Say what to play: -lvl ENV, -p PRESET, or a trained hierarchy's SOURCE.")
    if not (fps is None or 0 < fps < 1e6) or episodes == 0:
        raise InputError("--fps and --episodes must be above 0.")
    stop = StopRequest()
    with stop.listening(), ExitStack() as cleanup:
        window = Window(NO_DISPLAY, "coach play")
        cleanup.callback(window.close)
        if not window.is_seen:
            raise InputError(NO_DISPLAY)
        person = _Person(window, stop)
        given = env, env_args, max_episode_steps
        world, spec, levels, weights = _setting(person, source, preset, *given)
        slot = Slot(EVALUATION, world, levels, spec)
        cleanup.callback(slot.close)
        person.sit(slot, fps)
        own = Spec(spec.name, spec.observation_space, slot.stack.top.controller.seat.actions.space)
        spec = own if len(levels) > 1 else spec
        writer = DemonstrationWriter(record, spec, "keyboard", world.args) if record else None
        log.info("%s %s", person.keys.help, RULES)
        played = _games(person, slot, weights, writer, episodes, seed)
    return played, stop.signal or 0


def _games(
    person: _Person,
    slot: Slot,
    weights: list[Weights],
    writer: DemonstrationWriter | None,
    episodes: int | None,
    seed: int,
) -> list[Episode]:
    """A finished episode can be dropped until the next one starts."""
    played, unsaved = list[Episode](), list[Demonstration]()

    def save() -> None:
        while unsaved:
            shown = unsaved.pop(0)
            if writer:
                writer.add(shown)

    try:
        for number in itertools.takewhile(lambda _: len(played) != episodes, itertools.count()):
            recording = Demonstrating(unsaved.append, person.decided)
            job = Job(EVALUATION, number, Phase.TEST, 1, derive(seed, "play", number), 0, weights)
            slot.resume(FRESH)
            person.begin(started=save)
            try:
                (episode,) = slot.run(job, [recording, person.watch]).episodes
            except _Again:
                if unsaved:
                    del unsaved[-1], played[-1]
                continue
            recording.close()
            played.append(episode)
            log.info("Return %g in %d steps.", episode.total_reward, episode.length)
    except _Quit:
        recording.finish(None)
    finally:
        save()
    return played


def _setting(
    person: _Person, source: Location | None, preset: PresetSource | None, *given: Any
) -> tuple[Env, Spec, dict[str, Level], list[Weights]]:
    """A trained run keeps its lower levels, and so does a preset if they are all scripts."""
    if source:
        trained = Trained(source, preset)
        levels, weights, world = trained.config.stack, trained.weights, trained.environment(*given)
    else:
        config = find_preset(preset).preset if preset else None
        world = with_environment(config.env if config else Env(source=given[0]), *given)
        levels = config.stack if config else {}
        if not all(isinstance(level.agent, Scripted) for level in list(levels.values())[1:]):
            levels = {}
        weights = [{} for _ in levels]
    world = Viewer.prepare(world).replace(own_process=False, restarts=0, evaluation_limit=10**9)
    spec = trained.spec_in(world) if source else describe(world, EVALUATION)
    top = next(iter(levels), "you")
    directive = levels[top].settled().directive if levels else None
    you = Level(agent=Scripted(function=person.decide), directive=directive)
    return world, spec, {**levels, top: you}, [{}, *weights[1:]]
