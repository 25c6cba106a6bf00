"""`coach export`: writes a checkpoint's policy as ONNX files."""

import json
import logging
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from rl_coach_lite.checkpoints.manifest import LARGEST_MANIFEST
from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.config.lookup import PresetSource
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError, InputError
from rl_coach_lite.environments.statistics import (
    PREFIX,
    observation_wrappers,
    statistics_in,
    warn_outside_a_run,
)
from rl_coach_lite.export.bundle import MANIFEST, bundle
from rl_coach_lite.runs.sources import RunSource, first_contact
from rl_coach_lite.runs.trained import Trained

log = logging.getLogger(__name__)
GRAPH_FILE = re.compile(r"level\d+-(accept|decide|check)\.onnx")


def export_policy(
    source: RunSource,
    output: str | os.PathLike[str],
    preset: PresetSource | None,
    only: Sequence[str],
    player: str | None = None,
) -> tuple[str, list[str]]:
    """Writes a policy's graphs, its manifest and the script that runs them.

    Args:
        source: Names the checkpoint.
        output: The folder. An earlier export there is replaced.
        preset: The run's preset, if its levels use the user's own code.
        only: The levels to export, or none for all.
        player: In a game with several policies, whose is exported.

    Returns:
        The folder's absolute path, and the names of the files.
    """
    if "://" in os.fspath(output):
        raise InputError("-o names a folder on this machine.")
    trained = Trained(source, preset)
    env = trained.config.env
    about = {"env": env.short_name, "steps": trained.steps}
    if statistics := statistics_in(trained.weights[0]):
        about["wrapper_statistics"] = {
            key.removeprefix(PREFIX): value.tolist() for key, value in statistics.items()
        }
    if wrappers := observation_wrappers(trained.spec.wrapper_statistics):
        about["normalized_by"] = wrappers
    policy = trained.policy_of(player)
    files = bundle(policy.levels, policy.spec, policy.weights, only, **about)
    folder = FolderStore(Path(output).expanduser())
    with first_contact():
        _make_room(folder, files)
        for name, content in files.items():
            folder.put(name, content)
    if env.preprocessing:
        kind = type(env.preprocessing).__name__
        log.warning("The %s preprocessing is not exported: the graphs take its output.", kind)
    remedy = f'The graphs leave that out: apply the "wrapper_statistics" of {MANIFEST} yourself.'
    warn_outside_a_run(trained.spec.wrapper_statistics, trained.weights[0], remedy)
    return folder.url, list(files)


def _make_room(folder: FolderStore, names: Collection[str]) -> None:
    """Removes an earlier export, and refuses to overwrite any other files of these names."""
    present = folder.names("")
    taken = sorted(set(names) & set(present))
    if not taken:
        return
    try:
        with codec.reading("export"):
            codec.check_header("export", json.loads(folder.get(MANIFEST, LARGEST_MANIFEST)))
    except FormatError:
        raise InputError(
            f"{folder.url} is not an export, and its {taken[0]} would be overwritten."
        ) from None
    # Without its manifest, a folder that is half replaced cannot be taken for a policy.
    folder.delete(MANIFEST)
    for name in present:
        if GRAPH_FILE.fullmatch(name):
            folder.delete(name)
