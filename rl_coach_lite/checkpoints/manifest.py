"""A checkpoint's manifest, which lists its parts, and the keys of everything in a store."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError

MANIFESTS = "checkpoints/manifests"
PARTS = "checkpoints/parts"
WRITERS = "checkpoints/writers"
LARGEST_MANIFEST = 2**25  # bytes
LARGEST_PART = 2**32  # bytes


def sha256(data: bytes) -> str:
    """The SHA-256 hash of `data`, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def writer_key(writer: int) -> str:
    """The key of the empty object by which a process reserves its writer number."""
    return f"{WRITERS}/{writer:06}"


class CheckpointName(NamedTuple):
    """Identifies a checkpoint in its store.

    Names sort from oldest to newest: a later writer's checkpoints come after an earlier one's.
    """

    writer: int
    steps: int
    updates: int = 0  # from logged data, which move a run on while its steps stay the same

    @property
    def progress(self) -> int:
        """A number that grows as the run goes on."""
        return self.steps + self.updates

    @property
    def key(self) -> str:
        """Where the checkpoint's manifest is in the store."""
        updates = f"-{self.updates:012}" if self.updates else ""
        return f"{MANIFESTS}/{self.writer:06}-{self.steps:012}{updates}.json"

    @staticmethod
    def parse(file_name: str) -> "CheckpointName | None":
        """The name in a manifest's file name, or None for any other file."""
        match = re.fullmatch(r"([0-9]{6})-([0-9]{12})(?:-([0-9]{12}))?\.json", file_name)
        if match is None:
            return None
        updates = int(match[3]) if match[3] else 0
        return CheckpointName(writer=int(match[1]), steps=int(match[2]), updates=updates)


class Part(BaseModel, frozen=True):
    """One immutable object of a checkpoint. Several checkpoints may share it.

    Its key follows from a number and a hash, so a manifest cannot name any other path.
    """

    writer: Annotated[int, Field(ge=0, lt=10**6)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    size: Annotated[int, Field(ge=0, le=LARGEST_PART)]

    @property
    def key(self) -> str:
        """Where the part is in the store."""
        return f"{PARTS}/{self.writer:06}-{self.sha256}.safetensors"


class SaverParts(BaseModel):
    """The parts that hold one saver's state, and the chunks that the state refers to."""

    part: Part
    chunks: list[Part]


class LevelSummary(BaseModel):
    """A level's name and its number of gradient steps."""

    name: str
    updates: NonNegativeInt


class Summary(BaseModel):
    """What a checkpoint says about its run."""

    run: str
    preset: str
    steps: NonNegativeInt
    updates: NonNegativeInt = 0  # from logged data
    best_steps: NonNegativeInt | None
    levels: list[LevelSummary]
    config: dict[str, Any]
    provenance: dict[str, str]


class Manifest(Summary):
    """The index of a checkpoint: the summary of its run, and the parts of each saver by path."""

    savers: dict[str, SaverParts]

    def parts(self, prefix: str = "") -> Iterator[Part]:
        """The parts of every saver whose path starts with `prefix`."""
        for path, saver in self.savers.items():
            if path.startswith(prefix):
                yield saver.part
                yield from saver.chunks

    def part_keys(self) -> set[str]:
        """The keys of all its parts."""
        return {part.key for part in self.parts()}

    def to_bytes(self) -> bytes:
        """The manifest as it is stored: JSON with a format version and a hash of the body."""
        body = self.model_dump()
        document = {**codec.header("checkpoint"), "sha256": _digest(body), "checkpoint": body}
        return json.dumps(document).encode()

    @staticmethod
    def from_bytes(blob: bytes) -> "Manifest":
        """Reads what `to_bytes` wrote. Raises `FormatError` for anything else."""
        with codec.reading("checkpoint"):
            document = json.loads(blob)
            codec.check_header("checkpoint", document)
            if document["sha256"] != _digest(document["checkpoint"]):
                raise FormatError("the manifest does not match its hash")
            try:
                return Manifest.model_validate(document["checkpoint"])
            except ValidationError as error:
                field = ".".join(map(str, error.errors()[0]["loc"]))
                raise FormatError(f"the manifest's {field} is not valid") from None


def _digest(body: Any) -> str:
    return sha256(json.dumps(body, separators=(",", ":")).encode())
