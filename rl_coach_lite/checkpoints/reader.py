"""Finds the checkpoints in a store, and verifies all that it reads of them."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from rl_coach_lite.checkpoints.manifest import (
    LARGEST_MANIFEST,
    MANIFESTS,
    CheckpointName,
    Manifest,
    Part,
    sha256,
)
from rl_coach_lite.checkpoints.stores import DataStore
from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import FormatError, NewerFormatError
from rl_coach_lite.core.protocols import State

log = logging.getLogger(__name__)
DOWNLOAD_THREADS = 8  # an object store is slow per request


class Checkpoint(NamedTuple):
    """A checkpoint in a store, of which nothing has been read yet."""

    store: DataStore
    name: CheckpointName

    def manifest(self) -> Manifest:
        """Reads its manifest."""
        return Manifest.from_bytes(self.store.get(self.name.key, LARGEST_MANIFEST))

    def fetch(self, part: Part) -> bytes:
        """Reads one of its parts, and verifies the hash."""
        blob = self.store.get(part.key, part.size)
        if sha256(blob) != part.sha256:
            raise FormatError(f"{part.key} does not match its hash")
        return blob


class Loaded(NamedTuple):
    """A checkpoint with the states of some of its savers, read and verified."""

    checkpoint: Checkpoint
    manifest: Manifest
    states: dict[str, State]  # by the saver's path
    chunks: dict[Chunk, Part]  # where each chunk in the states came from
    damaged: list[Checkpoint]  # the newer checkpoints that were passed over


def checkpoints(store: DataStore) -> list[Checkpoint]:
    """The checkpoints in `store`, newest first."""
    parsed = [CheckpointName.parse(file_name) for file_name in store.names(MANIFESTS)]
    names = [name for name in parsed if name is not None]
    return [Checkpoint(store, name) for name in sorted(names, reverse=True)]


def load_newest(
    candidates: Sequence[Checkpoint], paths: Callable[[Manifest], Iterable[str]], warn: bool = True
) -> Loaded:
    """Loads the first of `candidates` that is not damaged.

    Args:
        candidates: At least one checkpoint, newest first.
        paths: Picks the savers to read from a manifest. Damage to others goes unnoticed.
        warn: Whether to warn of each checkpoint that is passed over.

    Raises:
        FormatError: All of them are damaged.
    """
    problems = []
    for index, checkpoint in enumerate(candidates):
        try:
            manifest = checkpoint.manifest()
            states, chunks = _read_states(checkpoint, manifest, paths(manifest))
        except NewerFormatError:
            raise  # it is not damaged, and going back to an older one would discard it
        except FormatError as error:
            reason = str(error).rstrip(".")
            problems.append(f"The checkpoint at step {checkpoint.name.steps} is damaged: {reason}.")
            continue
        if warn:
            for problem in problems:
                log.warning("%s Using the one at step %d.", problem, manifest.steps)
        return Loaded(checkpoint, manifest, states, chunks, damaged=list(candidates[:index]))
    headline = f"{candidates[0].store.url} has no whole checkpoint."
    raise FormatError("\n  ".join([headline, *problems]))


def _read_states(
    checkpoint: Checkpoint, manifest: Manifest, paths: Iterable[str]
) -> tuple[dict[str, State], dict[Chunk, Part]]:
    def read_chunk(part: Part) -> Chunk:
        return Chunk(codec.unpack("part", checkpoint.fetch(part)))

    states: dict[str, State] = {}
    origins: dict[Chunk, Part] = {}
    with ThreadPoolExecutor(DOWNLOAD_THREADS) as pool:
        for path in paths:
            if path not in manifest.savers:
                raise FormatError(f"it has no {path}")
            saver = manifest.savers[path]
            chunks = list(pool.map(read_chunk, saver.chunks))
            origins.update(zip(chunks, saver.chunks, strict=True))
            states[path] = codec.unpack("part", checkpoint.fetch(saver.part), chunks)
    return states, origins
