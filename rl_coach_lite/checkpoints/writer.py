"""Writes one run's checkpoints to one store: parts first, the manifest last, then pruning."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from weakref import WeakKeyDictionary

from rl_coach_lite.checkpoints.manifest import (
    MANIFESTS,
    PARTS,
    WRITERS,
    Entry,
    Manifest,
    Name,
    Part,
    Summary,
    sha256,
)
from rl_coach_lite.checkpoints.reader import TRANSFERS, Checkpoint, Loaded, checkpoints
from rl_coach_lite.checkpoints.savers import Packed
from rl_coach_lite.checkpoints.stores import DataStore
from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import FormatError, SupersededError


class Writer:
    """Takes the next writer number when it is made. That stops every older writer.

    A writer reuses only parts that it has verified or sent, and deletes none of a newer writer's.
    """

    def __init__(self, store: DataStore, keep: int) -> None:
        self.store, self._keep = store, keep
        self.cancelled = False
        taken = [self._newest_writer(), *(found.name.writer for found in checkpoints(store))]
        self.number = max(taken) + 1
        while not store.create(f"{WRITERS}/{self.number:06}"):
            self.number += 1
        self._chunks: WeakKeyDictionary[Chunk, Part] = WeakKeyDictionary()
        self._by_hash: dict[str, Part] = {}
        self._in_use: dict[Name, set[str]] = {}
        self._abandoned: set[Name] = set()

    def continue_from(self, loaded: Loaded) -> None:
        if loaded.checkpoint.store is self.store:
            self._chunks.update(loaded.chunks)
            self._by_hash = {part.sha256: part for part in loaded.manifest.parts()}
        self._abandoned = {found.name for found in loaded.damaged if found.store is self.store}

    def write(self, summary: Summary, savers: dict[str, Packed]) -> None:
        self._check_newest()
        with ThreadPoolExecutor(TRANSFERS) as pool:
            sent = {
                path: (pool.submit(self._send, blob), pool.map(self._send_chunk, chunks))
                for path, (blob, chunks) in savers.items()
            }
            try:
                entries = {
                    path: Entry(part=part.result(), chunks=list(chunks))
                    for path, (part, chunks) in sent.items()
                }
            finally:
                pool.shutdown(cancel_futures=True)
        manifest, name = Manifest(**dict(summary), savers=entries), Name(self.number, summary.steps)
        self.store.put(name.key, manifest.to_bytes())
        self._by_hash = {part.sha256: part for part in manifest.parts()}
        self._in_use[name] = {part.key for part in manifest.parts()}
        # A writer that starts after this check will find the manifest, and continue from it.
        self._check_newest()
        self._prune()

    def _send(self, blob: bytes) -> Part:
        if self.cancelled:
            raise CancelledError
        digest = sha256(blob)
        if digest not in self._by_hash:
            part = Part(writer=self.number, sha256=digest, size=len(blob))
            self.store.put(part.key, blob)
            self._by_hash[digest] = part
        return self._by_hash[digest]

    def _send_chunk(self, chunk: Chunk) -> Part:
        if chunk not in self._chunks:
            with chunk.lock:
                blob = codec.pack("part", chunk.data)
            self._chunks[chunk] = self._send(blob)
        return self._chunks[chunk]

    def _newest_writer(self) -> int:
        return max((int(name) for name in self.store.names(WRITERS) if name.isdecimal()), default=0)

    def _check_newest(self) -> None:
        if self._newest_writer() > self.number:
            raise SupersededError(
                f"A newer process has taken over the run in {self.store.url}, so this one stops."
            )

    def _prune(self) -> None:
        kept: list[Checkpoint] = []
        for found in checkpoints(self.store):
            if found.name.writer > self.number:
                return
            # An older writer's checkpoint at the same step or later is off the run's course.
            behind = not kept or found.name.steps < kept[-1].name.steps
            if len(kept) < self._keep and behind and found.name not in self._abandoned:
                kept.append(found)
        self._in_use = {found.name: self._parts_of(found) for found in kept}
        wanted = {found.name.key for found in kept}.union(*self._in_use.values())
        # Manifests go first, so that none is ever left without its parts.
        for folder in (MANIFESTS, PARTS, WRITERS):
            for name in self.store.names(folder):
                ours = name[:6].isdecimal() and int(name[:6]) <= self.number - (folder == WRITERS)
                if ours and f"{folder}/{name}" not in wanted:
                    self.store.delete(f"{folder}/{name}")

    def _parts_of(self, found: Checkpoint) -> set[str]:
        if found.name in self._in_use:
            return self._in_use[found.name]
        try:
            return {part.key for part in found.manifest().parts()}
        except FormatError:
            return set()
