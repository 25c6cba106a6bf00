"""The one encoding of checkpoint parts, snapshots and messages: safetensors plus JSON."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import FormatError, NewerFormatError

# The format version that this release writes, of each kind of data. It reads all earlier ones.
VERSIONS = {
    "checkpoint": 1,
    "part": 1,
    "snapshot": 1,
    "message": 2,
    "config": 1,
    "demonstrations": 1,
    "export": 1,
    "sweep": 1,
    "status": 1,
}


def header(kind: str) -> dict[str, Any]:
    """The keys that say which of `VERSIONS` a JSON document is, and in which version."""
    return {"format": f"rl_coach_lite.{kind}", "version": VERSIONS[kind]}


def check_header(kind: str, document: Any) -> None:
    """Raises `FormatError` unless `document` is of that kind, in a version that can be read."""
    if not isinstance(document, dict) or document.get("format") != header(kind)["format"]:
        raise FormatError(f"This is not an rl_coach_lite {kind}.")
    if document["version"] < 1:
        raise FormatError(f"This {kind} has no valid format version.")
    if document["version"] > VERSIONS[kind]:
        raise NewerFormatError(
            f"This {kind} has format version {document.get('version')!r}, and this release reads "
            f"version {VERSIONS[kind]}. Upgrade rl_coach_lite."
        )


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turns the errors of reading data with the wrong structure into `FormatError`."""
    try:
        yield
    except (
        SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise FormatError(f"This is not a whole rl_coach_lite {what} ({error}).") from None


def pack(kind: str, data: Any, chunks: list[Chunk] | None = None) -> bytes:
    """Encodes nested dicts, lists, scalars, arrays and bytes. Equal data gives equal bytes.

    Each `Chunk` is left out, and appended to `chunks`.
    """
    tensors: dict[str, np.ndarray] = {}

    def reference(value: Any) -> Any:
        """What stands in the JSON for a value that JSON cannot hold."""
        name = str(len(tensors))
        if isinstance(value, np.ndarray):
            tensors[name] = np.asarray(value, order="C")
            return {"$array": name}
        if isinstance(value, bytes):
            tensors[name] = np.frombuffer(value, np.uint8)
            return {"$bytes": name}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Chunk) and chunks is not None:
            chunks.append(value)
            return {"$chunk": len(chunks) - 1}
        raise TypeError(f"{type(value).__name__} is not plain data")

    text = json.dumps({**header(kind), "data": data}, default=reference, separators=(",", ":"))
    tensors["json"] = np.frombuffer(text.encode(), np.uint8)
    return safetensors.numpy.save(tensors)


def unpack(kind: str, blob: bytes, chunks: Sequence[Chunk] = ()) -> Any:
    """Decodes `pack`'s bytes. Tuples come back as lists.

    `chunks` are those that `pack` left out, in the same order.
    """

    def resolve(value: dict[str, Any]) -> Any:
        if "$array" in value:
            return tensors[value["$array"]]
        if "$chunk" in value:
            return chunks[value["$chunk"]]
        if "$bytes" in value:
            return tensors[value["$bytes"]].tobytes()
        return value

    with reading(kind):
        tensors = safetensors.numpy.load(blob)
        document = json.loads(tensors["json"].tobytes(), object_hook=resolve)
        check_header(kind, document)
        return document["data"]
