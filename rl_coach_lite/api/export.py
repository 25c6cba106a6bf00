"""`coach export`: a checkpoint's policy, written as ONNX files."""

import json
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from rl_coach_lite.checkpoints.manifest import LARGEST_MANIFEST
from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.config.lookup import PresetSource
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError, InputError
from rl_coach_lite.export.bundle import MANIFEST, bundle
from rl_coach_lite.runs.sources import Location, first_contact
from rl_coach_lite.runs.trained import Trained

log = logging.getLogger(__name__)
GRAPH = re.compile(r"level\d+-(accept|decide|check)\.onnx")


def export_policy(
    source: Location,
    output: str | os.PathLike[str],
    preset: PresetSource | None,
    only: Sequence[str],
) -> tuple[str, list[str]]:
    """Replaces an earlier export in `output`. Returns the folder, and the names of its files."""
    if "://" in os.fspath(output):
        raise InputError("-o names a folder on this machine.")
    trained, folder = Trained(source, preset), FolderStore(Path(output).expanduser())
    env = trained.config.env
    about = {"env": env.short_name, "steps": trained.steps}
    files = bundle(trained.config.stack, trained.spec, trained.weights, only, **about)
    with first_contact():
        present = folder.names("")
        if taken := sorted(files.keys() & present):
            try:
                with codec.reading("export"):
                    codec.check_header("export", json.loads(folder.get(MANIFEST, LARGEST_MANIFEST)))
            except FormatError:
                raise InputError(
                    f"{folder.url} is not an export, and its {taken[0]} would be overwritten."
                ) from None
            # Without its manifest, a folder that is half replaced cannot be taken for a policy.
            for name in [MANIFEST, *filter(GRAPH.fullmatch, present)]:
                folder.delete(name)
        for name, data in files.items():
            folder.put(name, data)
    if env.preprocessing:
        kind = type(env.preprocessing).__name__
        log.warning("The %s preprocessing is not exported: the graphs take its output.", kind)
    return folder.url, list(files)
