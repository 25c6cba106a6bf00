"""Where checkpoints live: the interface, and the folder that implements it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, runtime_checkable

from rl_coach_lite.core.errors import FormatError, InputError, StoreError


@runtime_checkable
class DataStore(Protocol):
    """Keys are relative paths with slashes. A failure that may pass raises `StoreError`."""

    url: str

    def put(self, key: str, data: bytes) -> None:
        """A reader sees all of `data` or none of it."""

    def create(self, key: str) -> bool:
        """Makes an empty object. Of any number of callers, at most one gets True."""

    def get(self, key: str, limit: int) -> bytes:
        """Raises `FormatError` if the object is missing or has more than `limit` bytes."""

    def names(self, folder: str) -> list[str]:
        """The names of the objects directly in `folder`, sorted."""

    def delete(self, key: str) -> None:
        """A missing object is no error."""


def open_store(location: "str | os.PathLike[str] | DataStore") -> DataStore:
    if isinstance(location, DataStore):
        return location
    location = os.fspath(location)
    scheme, separator, _ = location.partition("://")
    if not separator:
        return FolderStore(Path(location).expanduser())
    if scheme.lower() != "s3":
        raise InputError(
            f"A store is a folder or s3://bucket/prefix, not a {scheme}:// address. "
            "Give an S3 server's address in AWS_ENDPOINT_URL."
        )
    from rl_coach_lite.checkpoints.s3 import S3Store

    return S3Store(location)


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self.url = str(self._root)

    def put(self, key: str, data: bytes) -> None:
        path = self._root / key
        temporary = path.with_name(f"{path.name}.{secrets.token_hex(4)}.tmp")
        with self._errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with temporary.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)

    def create(self, key: str) -> bool:
        path = self._root / key
        with self._errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                return False
        return True

    def get(self, key: str, limit: int) -> bytes:
        path = self._root / key
        with self._errors():
            if not path.is_file():
                raise FormatError(f"{key} is missing")
            if path.stat().st_size > limit:
                raise FormatError(f"{key} is larger than the {limit} bytes that it may have")
            return path.read_bytes()

    def names(self, folder: str) -> list[str]:
        with self._errors():
            try:
                return sorted(e.name for e in os.scandir(self._root / folder) if e.is_file())
            except FileNotFoundError:
                return []

    def delete(self, key: str) -> None:
        with self._errors():
            (self._root / key).unlink(missing_ok=True)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"The folder {self.url} cannot be used: {error.strerror}.") from None
