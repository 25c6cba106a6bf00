"""`inspect`: describes and verifies the checkpoints of a run."""

import hashlib
from typing import Any

from rl_coach_lite.checkpoints.manifest import Part
from rl_coach_lite.core.errors import FormatError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.runs.sources import Location, fetch_policy, open_source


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
