"""`coach inspect`: describes and verifies the checkpoints of a run."""

import hashlib
from typing import Any

from rl_coach_lite.checkpoints.manifest import Part
from rl_coach_lite.checkpoints.reader import Checkpoint, load_newest
from rl_coach_lite.core.errors import FormatError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.runs.data import SAVER
from rl_coach_lite.runs.sources import RunSource, StoredPolicy, fetch_policy, open_source


def inspect(source: RunSource) -> dict[str, Any]:
    """Describes the newest whole policy in `source`, and verifies all its checkpoints.

    Returns:
        The object that `coach inspect --json` prints.
    """
    opened = open_source(source)
    policy = fetch_policy(opened)
    manifest = policy.loaded.manifest
    described = {
        "preset": manifest.preset,
        "steps": policy.steps,
        "checkpoints": sorted({checkpoint.name.steps for checkpoint in opened.candidates}),
        "best": manifest.best_steps,
        "bytes": sum(part.size for part in set(manifest.parts())),
        "levels": _describe_levels(policy, opened.best),
        "damaged": _find_damage(opened.candidates),
    }
    if SAVER in manifest.savers:
        stored = load_newest([policy.loaded.checkpoint], lambda manifest: [SAVER])
        described["data"] = {**stored.states[SAVER], "updates": manifest.updates}
    return described


def weights_sha256(weights: Weights) -> str:
    """A hash of a level's weights: of their names, shapes and values."""
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(f"{name}{weights[name].shape}".encode() + weights[name].tobytes())
    return digest.hexdigest()


def _describe_levels(policy: StoredPolicy, is_best: bool) -> list[dict[str, Any]]:
    manifest = policy.loaded.manifest
    if is_best:
        updates = policy.loaded.states["best"]["updates"]
    else:
        updates = [level.updates for level in manifest.levels]
    return [
        {
            "name": level.name,
            "updates": updates[index],
            "weights_sha256": weights_sha256(policy.weights[index]),
            "bytes": sum(part.size for part in manifest.parts(f"level/{index}/")),
        }
        for index, level in enumerate(manifest.levels)
    ]


def _find_damage(checkpoints: list[Checkpoint]) -> list[dict[str, Any]]:
    """The steps and the problem of each checkpoint with a part that is missing or changed."""
    verified: set[Part] = set()  # checkpoints share parts
    damaged = []
    for checkpoint in checkpoints:
        try:
            for part in checkpoint.manifest().parts():
                if part not in verified:
                    checkpoint.fetch(part)
                    verified.add(part)
        except FormatError as error:
            # A running trainer may have pruned it meanwhile, which is no damage.
            still_listed = [found.name for found in open_source(checkpoint.store).candidates]
            if checkpoint.name in still_listed:
                damaged.append({"steps": checkpoint.name.steps, "problem": str(error)})
    return damaged
