"""Finds checkpoints in a store, and verifies all that it reads of them."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from rl_coach_lite.checkpoints.manifest import (
    LARGEST_MANIFEST,
    MANIFESTS,
    Manifest,
    Name,
    Part,
    sha256,
)
from rl_coach_lite.checkpoints.stores import DataStore
from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import FormatError, NewerFormatError
from rl_coach_lite.core.protocols import State

log = logging.getLogger(__name__)
DOWNLOADS = 8  # at once, since an object store is slow per request


class Checkpoint(NamedTuple):
    store: DataStore
    name: Name

    def manifest(self) -> Manifest:
        return Manifest.from_bytes(self.store.get(self.name.key, LARGEST_MANIFEST))

    def fetch(self, part: Part) -> bytes:
        blob = self.store.get(part.key, part.size)
        if sha256(blob) != part.sha256:
            raise FormatError(f"{part.key} does not match its hash")
        return blob


class Loaded(NamedTuple):
    checkpoint: Checkpoint
    manifest: Manifest
    states: dict[str, State]
    chunks: dict[Chunk, Part]
    damaged: list[Checkpoint]  # the newer ones that were passed over


def checkpoints(store: DataStore) -> list[Checkpoint]:
    """Newest first."""
    names = filter(None, map(Name.parse, store.names(MANIFESTS)))
    return [Checkpoint(store, name) for name in sorted(names, reverse=True)]


def load_newest(
    candidates: Sequence[Checkpoint], paths: Callable[[Manifest], Iterable[str]], warn: bool = True
) -> Loaded:
    """The first candidate whose savers at `paths` all verify. Warns of those before it."""
    problems = []
    for index, checkpoint in enumerate(candidates):
        try:
            manifest = checkpoint.manifest()
            states, chunks = _load(checkpoint, manifest, paths(manifest))
        except NewerFormatError:
            raise  # not damage: going back to an older one would discard it
        except FormatError as error:
            problems.append(f"The checkpoint at step {checkpoint.name.steps} is damaged: {error}")
            continue
        for problem in problems if warn else ():
            log.warning("%s. Using the one at step %d.", problem.rstrip("."), manifest.steps)
        return Loaded(checkpoint, manifest, states, chunks, list(candidates[:index]))
    listed = "".join(f"\n  {problem.rstrip('.')}." for problem in problems)
    raise FormatError(f"{candidates[0].store.url} has no whole checkpoint.{listed}")


def _load(
    checkpoint: Checkpoint, manifest: Manifest, paths: Iterable[str]
) -> tuple[dict[str, State], dict[Chunk, Part]]:
    def chunk(part: Part) -> Chunk:
        return Chunk(codec.unpack("part", checkpoint.fetch(part)))

    states: dict[str, State] = {}
    origins: dict[Chunk, Part] = {}
    with ThreadPoolExecutor(DOWNLOADS) as pool:
        for path in paths:
            if path not in manifest.savers:
                raise FormatError(f"it has no {path}")
            entry = manifest.savers[path]
            chunks = list(pool.map(chunk, entry.chunks))
            origins |= dict(zip(chunks, entry.chunks, strict=True))
            states[path] = codec.unpack("part", checkpoint.fetch(entry.part), chunks)
    return states, origins
