"""Uses what was trained. Nothing here imports TensorFlow."""

import hashlib
from collections.abc import Mapping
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
)
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError, InputError
from rl_coach_lite.core.jobs import EVALUATION, Evaluation, Phase, Weights
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.making import build
from rl_coach_lite.environments.snapshots import Snapshotting
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.graph import manager
from rl_coach_lite.levels.policy import Policy
from rl_coach_lite.levels.runner import LocalRunner
from rl_coach_lite.reporting.viewer import Viewer


def make_env(env: EnvSource, /, max_episode_steps: int | None = None, **args: Any) -> Snapshotting:
    """A `gymnasium.Env` with `snapshot()` and `restore(blob)`."""
    return Snapshotting(build(env, args, max_episode_steps), Env(source=env).short_name, args)


def load(source: Location, preset: PresetSource | None = None) -> Policy:
    """The policy of a checkpoint. `preset` is needed only if its levels use your own code."""
    stored = fetch_policy(open_source(source))
    config = rebuild(stored.loaded.manifest.config, find_preset(preset).preset if preset else None)
    with codec.reading("checkpoint"):
        spec = Spec.from_data(stored.loaded.states["environment"])
    return Policy(config.stack, spec, stored.weights, stored.steps)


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
) -> Evaluation:
    """Scores a checkpoint on episodes that training never saw."""
    if episodes < 1 or seed < 0:
        raise InputError("An evaluation needs at least one episode, and a seed of 0 or more.")
    stored = fetch_policy(open_source(source))
    own = find_preset(preset).preset if preset else None
    config = rebuild(stored.loaded.manifest.config, own)
    world = buildable(config.env, own, env, env_args, max_episode_steps)
    trained_in = Spec.from_data(stored.loaded.states["environment"])
    with ExitStack() as cleanup, threadpool_limits(1, "blas"):
        viewer = None
        if render or dump_gifs or dump_mp4:
            store = stored.loaded.checkpoint.store
            folder = Path(store.url if isinstance(store, FolderStore) else ".")
            viewer, world = Viewer(folder, render, dump_gifs, dump_mp4), Viewer.prepare(world)
            cleanup.callback(viewer.close)
        spec = describe(world, EVALUATION)
        if misfit := trained_in.misfit(spec):
            raise InputError(f"The policy does not fit: {misfit}.")
        # The levels keep their subgoal ranges and tolerances; actions scale to this environment.
        spec = replace(trained_in, action_space=spec.action_space)
        runner = LocalRunner(world, config.stack, spec, watcher=viewer)
        cleanup.callback(runner.close)
        phase = Phase.TEST if deterministic else Phase.TRAIN
        return manager.evaluate(runner, stored.weights, stored.steps, episodes, seed, phase)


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
