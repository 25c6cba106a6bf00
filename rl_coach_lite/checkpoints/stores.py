"""Where checkpoints live: the interface, and the folder that implements it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, runtime_checkable

from rl_coach_lite.checkpoints.user_store import UserStore
from rl_coach_lite.core.errors import FormatError, InputError, StoreError


class StoreOutageError(StoreError):
    """A store's server is down, overloaded or out of reach. That is never the user's input."""


@runtime_checkable
class DataStore(Protocol):
    """A place that keeps a run's checkpoints, as bytes under keys.

    Keys are relative paths with slashes. The methods are called from several threads at once. A
    failure that may pass raises `StoreError`, or in a store of your own any `OSError`.

    Attributes:
        url: Names the place, in messages and in the run's folder.
    """

    url: str

    def put(self, key: str, data: bytes) -> None:
        """Writes an object, so that a reader sees all of it or none of it.

        Args:
            key: The object's key. An object that has it already is replaced.
            data: Its contents.
        """

    def create(self, key: str) -> bool:
        """Makes an empty object unless it exists. Of any number of callers, at most one gets True.

        Args:
            key: The object's key.
        """

    def get(self, key: str, limit: int) -> bytes:
        """The contents of an object.

        Args:
            key: The object's key.
            limit: The most bytes that it may have. A larger object need not be read.

        Raises:
            FormatError: It is missing or too large. A store of your own may raise `KeyError` or
                `FileNotFoundError` instead.
        """

    def names(self, folder: str) -> list[str]:
        """The names of the objects directly in a folder, without the folder, sorted.

        Args:
            folder: The start of their keys, without the last slash.
        """

    def delete(self, key: str) -> None:
        """Removes an object. A missing object is no error.

        Args:
            key: The object's key.
        """


def open_store(location: "str | os.PathLike[str] | DataStore") -> DataStore:
    """The store that a path or a URL names, or that the user has made."""
    if not isinstance(location, str | os.PathLike):
        is_built_in = type(location).__module__.startswith("rl_coach_lite.")
        if is_built_in and isinstance(location, DataStore):
            return location
        return UserStore(location)
    location = os.fspath(location)
    scheme, separator, _ = location.partition("://")
    if not separator:
        return FolderStore(Path(location).expanduser())
    if scheme.lower() != "s3":
        raise InputError(
            f"A store is a folder or s3://bucket/prefix, not a {scheme}:// address. "
            "Give an S3 server's address in AWS_ENDPOINT_URL. If it is a DataStore of your own, "
            "pass that object from Python: as store=, or in place of the run."
        )
    from rl_coach_lite.checkpoints.s3 import S3Store

    return S3Store(location)


class FolderStore:
    """A `DataStore` in a folder, with a file for each object. The folder is made when needed."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self.url = str(self._root)

    def put(self, key: str, data: bytes) -> None:
        """See `DataStore.put`. The file is written under another name, and then renamed."""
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
        """See `DataStore.create`."""
        path = self._root / key
        with self._errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                return False
        return True

    def get(self, key: str, limit: int) -> bytes:
        """See `DataStore.get`."""
        path = self._root / key
        with self._errors():
            if not path.is_file():
                raise FormatError(f"{key} is missing")
            if path.stat().st_size > limit:
                raise FormatError(f"{key} is larger than the {limit} bytes that it may have")
            return path.read_bytes()

    def names(self, folder: str) -> list[str]:
        """See `DataStore.names`."""
        with self._errors():
            try:
                with os.scandir(self._root / folder) as entries:
                    return sorted(entry.name for entry in entries if entry.is_file())
            except FileNotFoundError:
                return []

    def delete(self, key: str) -> None:
        """See `DataStore.delete`."""
        with self._errors():
            (self._root / key).unlink(missing_ok=True)

    def written_at(self, key: str) -> float:
        """When an object was last written, in seconds since the epoch."""
        with self._errors():
            return (self._root / key).stat().st_mtime

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"The folder {self.url} cannot be used: {error.strerror}.") from None
