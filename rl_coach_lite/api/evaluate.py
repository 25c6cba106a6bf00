"""Uses what was trained. Nothing here imports TensorFlow."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.config.lookup import (
    EnvSource,
    PresetSource,
)
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.datasets.demonstrations import DemonstrationWriter
from rl_coach_lite.reporting.takes import Demonstrating, EpisodeWatcher, Filming, Take, TakeFolder
from rl_coach_lite.reporting.viewer import Viewer
from rl_coach_lite.runs.sources import Location
from rl_coach_lite.runs.trained import Trained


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
