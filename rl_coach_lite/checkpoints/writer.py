"""Writes one run's checkpoints to one store: parts first, then the manifest, then pruning."""

import logging
from concurrent.futures import CancelledError, ThreadPoolExecutor
from weakref import WeakKeyDictionary

from rl_coach_lite.checkpoints.manifest import (
    MANIFESTS,
    PARTS,
    WRITERS,
    CheckpointName,
    Manifest,
    Part,
    SaverParts,
    Summary,
    sha256,
    writer_key,
)
from rl_coach_lite.checkpoints.reader import Checkpoint, Loaded, checkpoints
from rl_coach_lite.checkpoints.savers import Packed
from rl_coach_lite.checkpoints.stores import DataStore
from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import FormatError, StoreError, SupersededError

log = logging.getLogger(__name__)
UPLOAD_THREADS = 2  # more would take the interpreter from training in bursts
WRITE_TRIES = 3  # of one checkpoint whose parts vanish


class CheckpointWriter:
    """Writes checkpoints to a store, and keeps the newest `keep` of them.

    Making one takes the store's next writer number, which stops every older writer. A part that
    the store already has is not sent again. Nothing that a newer writer wrote is ever deleted.
    """

    def __init__(self, store: DataStore, keep: int) -> None:
        self.store = store
        self.cancelled = False  # another thread sets it to cut a write short
        self._keep = keep
        self.number = self._take_number()
        self._parts_by_chunk: WeakKeyDictionary[Chunk, Part] = WeakKeyDictionary()
        self._parts_by_hash: dict[str, Part] = {}
        self._part_keys: dict[CheckpointName, set[str]] = {}
        self._latest: CheckpointName | None = None
        self._damaged: set[CheckpointName] = set()

    def continue_from(self, loaded: Loaded) -> None:
        """Reuses the parts of the checkpoint that the run resumes from."""
        if loaded.checkpoint.store is self.store:
            self._parts_by_chunk.update(loaded.chunks)
            self._remember(loaded.checkpoint.name, loaded.manifest)
        self._damaged = {found.name for found in loaded.damaged if found.store is self.store}

    def write(self, summary: Summary, savers: dict[str, Packed]) -> None:
        """Stores a checkpoint, sees that the store has all its parts, and deletes old ones.

        Raises:
            StoreError: The store failed. The call can be repeated.
            SupersededError: A newer process has taken over the run.
        """
        self._check_newest()
        name = CheckpointName(self.number, summary.steps, summary.updates)
        for _ in range(WRITE_TRIES):
            manifest = Manifest(**dict(summary), savers=self._send_savers(savers))
            self.store.put(name.key, manifest.to_bytes())
            self._remember(name, manifest)
            # A user or a lifecycle rule may have deleted parts that were sent earlier.
            present = self._keys(PARTS, self.number)
            # A writer that starts after this check will find the manifest, and continue from it.
            self._check_newest()
            missing = self._part_keys[name] - present
            if not missing:
                self._prune(present)
                return
            log.warning(
                "%d checkpoint parts have vanished from %s, and are written again. Older "
                "checkpoints that needed them are dropped.",
                len(missing),
                self.store.url,
            )
            self._forget_parts(missing)
        raise StoreError(f"{self.store.url} keeps losing the parts that are written to it.")

    def latest_is_present(self) -> bool:
        """Whether the store still has all of the checkpoint last written or continued from."""
        if self._latest is None:
            return False
        present = self._keys(MANIFESTS, self.number) | self._keys(PARTS, self.number)
        return self._latest.key in present and self._part_keys[self._latest] <= present

    def _take_number(self) -> int:
        taken = self._writer_numbers()
        taken += [found.name.writer for found in checkpoints(self.store)]
        number = max(taken, default=0) + 1
        while not self.store.create(writer_key(number)):
            number += 1
        return number

    def _writer_numbers(self) -> list[int]:
        return [int(name) for name in self.store.names(WRITERS) if name.isdecimal()]

    def _check_newest(self) -> None:
        numbers = self._writer_numbers()
        if any(number > self.number for number in numbers):
            raise SupersededError(
                f"A newer process has taken over the run in {self.store.url}, so this one stops."
            )
        if self.number not in numbers:
            # The store was cleared. The next writer must still get a higher number.
            self.store.create(writer_key(self.number))

    def _remember(self, name: CheckpointName, manifest: Manifest) -> None:
        self._parts_by_hash = {part.sha256: part for part in manifest.parts()}
        self._part_keys[name] = manifest.part_keys()
        self._latest = name

    def _forget_parts(self, keys: set[str]) -> None:
        for digest, part in list(self._parts_by_hash.items()):
            if part.key in keys:
                del self._parts_by_hash[digest]
        for chunk, part in list(self._parts_by_chunk.items()):
            if part.key in keys:
                del self._parts_by_chunk[chunk]

    def _send_savers(self, savers: dict[str, Packed]) -> dict[str, SaverParts]:
        chunks = [chunk for packed in savers.values() for chunk in packed.chunks]
        new_chunks = [chunk for chunk in chunks if chunk not in self._parts_by_chunk]
        with ThreadPoolExecutor(UPLOAD_THREADS) as pool:
            try:
                state_parts = pool.map(self._send, [packed.blob for packed in savers.values()])
                chunk_parts = pool.map(self._send_chunk, new_chunks)
                for chunk, part in zip(new_chunks, chunk_parts, strict=True):
                    self._parts_by_chunk[chunk] = part
                sent = {}
                for path, part in zip(savers, state_parts, strict=True):
                    referred = [self._parts_by_chunk[chunk] for chunk in savers[path].chunks]
                    sent[path] = SaverParts(part=part, chunks=referred)
                return sent
            finally:
                pool.shutdown(cancel_futures=True)

    def _send_chunk(self, chunk: Chunk) -> Part:
        with chunk.lock:
            blob = codec.pack("part", chunk.data)
        return self._send(blob)

    def _send(self, blob: bytes) -> Part:
        if self.cancelled:
            raise CancelledError
        digest = sha256(blob)
        if digest not in self._parts_by_hash:
            part = Part(writer=self.number, sha256=digest, size=len(blob))
            self.store.put(part.key, blob)
            self._parts_by_hash[digest] = part
        return self._parts_by_hash[digest]

    def _keys(self, folder: str, newest_writer: int) -> set[str]:
        """The keys in `folder` that writers up to `newest_writer` wrote."""
        names = [name for name in self.store.names(folder) if name[:6].isdecimal()]
        return {f"{folder}/{name}" for name in names if int(name[:6]) <= newest_writer}

    def _prune(self, present_parts: set[str]) -> None:
        """Deletes all but the newest whole checkpoints, and the parts that only those used."""
        assert self._latest
        kept = {self._latest: self._part_keys[self._latest]}
        oldest = self._latest.progress
        for found in checkpoints(self.store):
            if found.name.writer > self.number:
                return
            # An older writer's checkpoint at the same step or later is not this run's past.
            is_earlier = found.name.progress < oldest
            if len(kept) >= self._keep or not is_earlier or found.name in self._damaged:
                continue
            part_keys = self._read_part_keys(found)
            if part_keys <= present_parts:
                kept[found.name] = part_keys
                oldest = found.name.progress
        self._part_keys = kept
        # Manifests go first, so that none is ever left without its parts.
        for key in self._keys(MANIFESTS, self.number) - {name.key for name in kept}:
            self.store.delete(key)
        for key in present_parts.difference(*kept.values()):
            self.store.delete(key)
        for key in self._keys(WRITERS, self.number - 1):
            self.store.delete(key)

    def _read_part_keys(self, checkpoint: Checkpoint) -> set[str]:
        if checkpoint.name in self._part_keys:
            return self._part_keys[checkpoint.name]
        try:
            return checkpoint.manifest().part_keys()
        except FormatError:
            return set()
