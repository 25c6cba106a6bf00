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
from rl_coach_lite.checkpoints.reader import Checkpoint, Loaded, checkpoints
from rl_coach_lite.checkpoints.savers import Packed
from rl_coach_lite.checkpoints.stores import DataStore
from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import FormatError, SupersededError

UPLOADS = 2  # at once; more threads would take the interpreter from training in bursts


class CheckpointWriter:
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
        # Listed once: parsing a long listing would hold up training at every checkpoint.
        self._parts = self._keys(PARTS, self.number)

    def continue_from(self, loaded: Loaded) -> None:
        if loaded.checkpoint.store is self.store:
            self._chunks.update(loaded.chunks)
            self._by_hash = {part.sha256: part for part in loaded.manifest.parts()}
        self._abandoned = {found.name for found in loaded.damaged if found.store is self.store}

    def write(self, summary: Summary, savers: dict[str, Packed]) -> None:
        self._check_newest()
        new = [c for _, chunks in savers.values() for c in chunks if c not in self._chunks]
        with ThreadPoolExecutor(UPLOADS) as pool:
            parts = pool.map(self._send, [blob for blob, _ in savers.values()])
            try:
                for chunk, part in zip(new, pool.map(self._send_chunk, new), strict=True):
                    self._chunks[chunk] = part
                entries = {
                    path: Entry(part=part, chunks=[self._chunks[chunk] for chunk in chunks])
                    for part, (path, (_, chunks)) in zip(parts, savers.items(), strict=True)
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
            self._parts.add(part.key)
            self.store.put(part.key, blob)
            self._by_hash[digest] = part
        return self._by_hash[digest]

    def _send_chunk(self, chunk: Chunk) -> Part:
        with chunk.lock:
            blob = codec.pack("part", chunk.data)
        return self._send(blob)

    def _keys(self, folder: str, newest_writer: int) -> set[str]:
        names = [name for name in self.store.names(folder) if name[:6].isdecimal()]
        return {f"{folder}/{name}" for name in names if int(name[:6]) <= newest_writer}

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
        for key in [*self._keys(MANIFESTS, self.number), *self._parts]:
            if key not in wanted:
                self.store.delete(key)
                self._parts.discard(key)
        for key in self._keys(WRITERS, self.number - 1):
            self.store.delete(key)

    def _parts_of(self, found: Checkpoint) -> set[str]:
        if found.name in self._in_use:
            return self._in_use[found.name]
        try:
            return {part.key for part in found.manifest().parts()}
        except FormatError:
            return set()
