"""Fits a `DataStore` of the user's own to what the checkpoint code expects of a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rl_coach_lite.core.errors import FormatError, InputError, StoreError

METHODS = ("put", "create", "get", "names", "delete")


class UserStore:
    """Passes calls on to a user's store, and turns Python's usual errors into a store's."""

    def __init__(self, store: Any) -> None:
        kind = type(store).__name__
        if isinstance(store, type):
            raise InputError(f"The store {store.__name__} is a class. Give an instance of it.")
        missing = [name for name in ("url", *METHODS) if not hasattr(store, name)]
        if missing:
            raise InputError(
                f"A store is a folder, s3://bucket/prefix or a DataStore, and this {kind} lacks "
                f"{', '.join(missing)}."
            )
        self._store = store
        self.url = str(store.url)
        if "://" not in self.url and not Path(self.url).is_absolute():
            # A run's folder records the URL, which must not be taken for a relative path later.
            self.url = f"{kind}://{self.url}"

    def put(self, key: str, data: bytes) -> None:
        """See `DataStore.put`."""
        with self._outages():
            self._store.put(key, data)

    def create(self, key: str) -> bool:
        """See `DataStore.create`."""
        with self._outages():
            created = self._store.create(key)
        if created is None:  # the caller would try one key after another for ever
            raise InputError(f"The method create of {self.url} must return True or False.")
        return bool(created)

    def get(self, key: str, limit: int) -> bytes:
        """See `DataStore.get`."""
        with self._outages():
            try:
                data = self._store.get(key, limit)
            except (KeyError, FileNotFoundError):
                data = None
        if data is None:
            raise FormatError(f"{key} is missing")
        if len(data) > limit:
            raise FormatError(f"{key} is larger than the {limit} bytes that it may have")
        return bytes(data)

    def names(self, folder: str) -> list[str]:
        """See `DataStore.names`."""
        with self._outages():
            try:
                names = sorted(self._store.names(folder))
            except FileNotFoundError:
                return []
        for name in names:
            if "/" in name:  # no checkpoint would be found, and the run would start over
                raise InputError(
                    f"The method names of {self.url} must leave out the folder {folder!r}, and it "
                    f"gave {name!r}."
                )
        return names

    def delete(self, key: str) -> None:
        """See `DataStore.delete`."""
        with self._outages():
            try:
                self._store.delete(key)
            except (KeyError, FileNotFoundError):
                return

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"The store {self.url} cannot be used: {error}.") from None
