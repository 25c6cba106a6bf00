"""A checkpoint opened for acting: its config, its spec and its weights."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.config.lookup import (
    EnvSource,
    PresetSource,
    buildable,
    find_preset,
    rebuild,
)
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import EVALUATION, Evaluation, Phase
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.graph.loop import evaluate
from rl_coach_lite.reporting.takes import EpisodeWatcher
from rl_coach_lite.reporting.viewer import Viewer
from rl_coach_lite.runs.sources import Location, fetch_policy, open_source


class Trained:
    """A checkpoint's policy, with any of the user's code taken from `preset`."""

    def __init__(self, source: Location, preset: PresetSource | None) -> None:
        loaded, self.steps, self.weights = fetch_policy(open_source(source))
        self._own = find_preset(preset).preset if preset else None
        self.config, self.store = (
            rebuild(loaded.manifest.config, self._own),
            loaded.checkpoint.store,
        )
        with codec.reading("checkpoint"):
            self.spec = Spec.from_data(loaded.states["environment"])

    def world(
        self, env: EnvSource | None, args: Mapping[str, Any] | None, max_episode_steps: int | None
    ) -> Env:
        single = self.config.env.replace(vector=False)
        return buildable(single, self._own, env, args, max_episode_steps)

    def spec_in(self, world: Env) -> Spec:
        """The levels keep their subgoal ranges and tolerances; actions scale to `world`."""
        spec = describe(world, EVALUATION)
        if misfit := self.spec.misfit(spec):
            raise InputError(f"The policy does not fit: {misfit}.")
        return replace(self.spec, action_space=spec.action_space, fps=spec.fps)

    def run(
        self,
        world: Env,
        spec: Spec,
        watchers: Sequence[Viewer | EpisodeWatcher],
        episodes: int,
        seed: int,
        deterministic: bool,
    ) -> Evaluation:
        if episodes < 1 or seed < 0:
            raise InputError("An evaluation needs at least one episode, and a seed of 0 or more.")
        with ExitStack() as cleanup, threadpool_limits(1, "blas"):
            runner = LocalRunner(world, self.config.stack, spec, watchers=watchers)
            for part in (*watchers, runner):
                cleanup.callback(part.close)
            phase = Phase.TEST if deterministic else Phase.TRAIN
            return evaluate(runner, self.weights, self.steps, episodes, seed, phase)
