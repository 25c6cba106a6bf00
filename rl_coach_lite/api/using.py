"""Uses what was trained. Nothing here imports TensorFlow."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from rl_coach_lite.api.sources import Location, fetch_policy, open_source
from rl_coach_lite.checkpoints.manifest import Part
from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.config.lookup import (
    EnvSource,
    PresetSource,
    buildable,
    find_preset,
    rebuild,
    with_environment,
)
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError, InputError
from rl_coach_lite.core.jobs import EVALUATION, Evaluation, Phase, Weights
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.demonstrations import DemonstrationWriter
from rl_coach_lite.environments.snapshots import Snapshotting
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.graph import manager
from rl_coach_lite.levels.policy import Policy
from rl_coach_lite.levels.runner import LocalRunner
from rl_coach_lite.reporting.takes import Demonstrating, EpisodeWatcher, Filming, Take, TakeFolder
from rl_coach_lite.reporting.viewer import Viewer


def make_env(
    env: EnvSource | Env, /, max_episode_steps: int | None = None, **args: Any
) -> Snapshotting:
    """A `gymnasium.Env` with `snapshot()` and `restore(blob)`."""
    config = env if isinstance(env, Env) else Env(source=env)
    config = with_environment(config, None, args, max_episode_steps)
    args = config.args_for(EVALUATION)
    return Snapshotting(config.build(args), config.short_name, args)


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
            return manager.evaluate(runner, self.weights, self.steps, episodes, seed, phase)


def load(source: Location, preset: PresetSource | None = None) -> Policy:
    """The policy of a checkpoint. `preset` is needed only if its levels use your own code."""
    trained = Trained(source, preset)
    return Policy(trained.config.stack, trained.spec, trained.weights, trained.steps)


def evaluate(
    source: Location,
    *,
    episodes: int = 100,
    seed: int = 0,
    deterministic: bool = True,
    preset: PresetSource | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    render: bool = False,
    dump_gifs: bool = False,
    dump_mp4: bool = False,
    takes: str | os.PathLike[str] | None = None,
    record: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Scores a checkpoint on episodes that training never saw.

    The folder `takes` gets a GIF of each episode, and `record` gets them as demonstrations.
    """
    trained, watchers = Trained(source, preset), list[Viewer | EpisodeWatcher]()
    world = trained.world(env, env_args, max_episode_steps)
    if render or dump_gifs or dump_mp4:
        folder = Path(trained.store.url if isinstance(trained.store, FolderStore) else ".")
        watchers.append(Viewer(folder, render, dump_gifs, dump_mp4))
    if takes:
        watchers.append(Filming(TakeFolder(takes).add))
    world = Viewer.prepare(world) if watchers else world
    spec = trained.spec_in(world)
    if record:
        writer = DemonstrationWriter(record, spec, "trained policy", world.args)
        watchers.append(Demonstrating(writer.add))
    return trained.run(world, spec, watchers, episodes, seed, deterministic)


def take(
    source: Location,
    *,
    seed: int = 0,
    deterministic: bool = True,
    preset: PresetSource | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
) -> Take:
    """The first episode of `evaluate` with this seed, filmed."""
    trained, taken = Trained(source, preset), list[Take]()
    world = Viewer.prepare(trained.world(env, env_args, max_episode_steps))
    trained.run(world, trained.spec_in(world), [Filming(taken.append)], 1, seed, deterministic)
    return taken[0]


def inspect(source: Location) -> dict[str, Any]:
    """Describes the newest whole policy in `source`, and verifies all its checkpoints."""
    opened = open_source(source)
    stored = fetch_policy(opened)
    verified: set[Part] = set()
    damaged = []
    for checkpoint in opened.candidates:
        try:
            for part in checkpoint.manifest().parts():
                if part not in verified:
                    checkpoint.fetch(part)
                    verified.add(part)
        except FormatError as error:
            # A running trainer may have pruned it meanwhile.
            if checkpoint.name in [
                found.name for found in open_source(checkpoint.store).candidates
            ]:
                damaged.append({"steps": checkpoint.name.steps, "problem": str(error)})
    manifest = stored.loaded.manifest
    return {
        "preset": manifest.preset,
        "steps": stored.steps,
        "checkpoints": sorted({checkpoint.name.steps for checkpoint in opened.candidates}),
        "best": manifest.best_steps,
        "bytes": sum(part.size for part in set(manifest.parts())),
        "levels": [
            {
                "name": level.name,
                "updates": stored.loaded.states["best"]["updates"][index]
                if opened.best
                else level.updates,
                "weights_sha256": weights_sha256(weights),
                "bytes": sum(part.size for part in manifest.parts(f"level/{index}/")),
            }
            for index, (level, weights) in enumerate(
                zip(manifest.levels, stored.weights, strict=True)
            )
        ],
        "damaged": damaged,
    }


def weights_sha256(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(f"{name}{weights[name].shape}".encode() + weights[name].tobytes())
    return digest.hexdigest()
