"""A checkpoint's manifest, and the names of everything in a store."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError

MANIFESTS, PARTS, WRITERS = (f"checkpoints/{name}" for name in ("manifests", "parts", "writers"))
LARGEST_MANIFEST, LARGEST_PART = 2**25, 2**32
Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Name(NamedTuple):
    """Names sort from oldest to newest: a later writer's checkpoints beat an earlier one's."""

    writer: int
    steps: int

    @property
    def key(self) -> str:
        return f"{MANIFESTS}/{self.writer:06}-{self.steps:012}.json"

    @staticmethod
    def parse(file: str) -> "Name | None":
        match = re.fullmatch(r"([0-9]{6})-([0-9]{12})\.json", file)
        return match and Name(int(match[1]), int(match[2]))


class Part(BaseModel, frozen=True):
    """Its place follows from numbers and a hash, so a manifest cannot name any other path."""

    writer: Annotated[int, Field(ge=0, lt=10**6)]
    sha256: Hash
    size: Annotated[int, Field(ge=0, le=LARGEST_PART)]

    @property
    def key(self) -> str:
        return f"{PARTS}/{self.writer:06}-{self.sha256}.safetensors"


class Entry(BaseModel):
    part: Part
    chunks: list[Part]


class LevelSummary(BaseModel):
    name: str
    updates: NonNegativeInt


class Summary(BaseModel):
    """What a checkpoint says about its run."""

    run: str
    preset: str
    steps: NonNegativeInt
    best_steps: NonNegativeInt | None
    levels: list[LevelSummary]
    config: dict[str, Any]
    provenance: dict[str, str]


class Manifest(Summary):
    savers: dict[str, Entry]

    def parts(self, prefix: str = "") -> Iterator[Part]:
        for path, entry in self.savers.items():
            if path.startswith(prefix):
                yield from (entry.part, *entry.chunks)

    def to_bytes(self) -> bytes:
        body = self.model_dump()
        document = {**codec.header("checkpoint"), "sha256": _digest(body), "checkpoint": body}
        return json.dumps(document).encode()

    @staticmethod
    def from_bytes(blob: bytes) -> "Manifest":
        with codec.reading("checkpoint"):
            document = json.loads(blob)
            codec.check_header("checkpoint", document)
            if document["sha256"] != _digest(document["checkpoint"]):
                raise FormatError("the manifest does not match its hash")
            try:
                return Manifest.model_validate(document["checkpoint"])
            except ValidationError as error:
                place = ".".join(map(str, error.errors()[0]["loc"]))
                raise FormatError(f"the manifest's {place} is not valid") from None


def _digest(body: Any) -> str:
    return sha256(json.dumps(body, separators=(",", ":")).encode())
