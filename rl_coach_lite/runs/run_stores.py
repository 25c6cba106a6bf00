"""The stores of a run that starts: the one that it writes, and those that it may resume from."""

import logging
import shlex
from pathlib import Path

from rl_coach_lite.checkpoints.reader import Checkpoint
from rl_coach_lite.checkpoints.stores import DataStore, FolderStore, open_store
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.runs.folder import Record
from rl_coach_lite.runs.ownership import find_original, locate_store, may_be_copy
from rl_coach_lite.runs.sources import Location, first_contact, newest_first

log = logging.getLogger(__name__)


class RunStores:
    """Decides where a run's checkpoints go, from its folder and the store that the user named.

    Attributes:
        folder: The run's folder, as a store.
        target: The store that is written. It may be `folder`.
        previous: A store that is only read: the one that the run leaves, or that of the run whose
            folder was copied. None if the run stays where it is.
        is_copy: Whether the folder is a copy, which becomes a run of its own.
    """

    def __init__(self, folder: Path, record: Record | None, named: Location | None) -> None:
        self.folder = FolderStore(folder)
        is_named = named is not None and named != ""
        self.target: DataStore = self.folder
        if named is not None and is_named:
            self.target = self._open(named)
        self.previous: DataStore | None = None
        self.is_copy = False
        if record is None or record.store is None:
            return
        recorded = locate_store(folder, record)
        original = find_original(folder, record, recorded)

        if is_named and not _same_place(self.target.url, recorded):
            self.is_copy = original is not None
            if not newest_first([self.target]):
                self.previous = self._open(recorded)
        elif is_named and original:
            raise InputError(
                f"{folder} is a copy of {original}, whose store is {recorded}. Leave out --store "
                "or give an empty one, and the copy goes on as a run of its own."
            )
        elif not is_named:
            self._choose(folder, record, recorded, original)

    @property
    def is_local(self) -> bool:
        """Whether checkpoints go to the run's own folder."""
        return self.target is self.folder

    def checkpoints(self) -> list[Checkpoint]:
        """All that the run may resume from, newest first."""
        stores = [self.target]
        if not self.is_local:
            stores.append(self.folder)  # it takes the last checkpoint in an outage
        if self.previous:
            stores.append(self.previous)
        return newest_first(stores)

    def _choose(self, folder: Path, record: Record, recorded: str, original: Path | None) -> None:
        """Without a named store, the recorded one is written, unless it may be another folder's."""
        if original:
            log.warning(
                "This folder is a copy of %s. It goes on as a run of its own, and leaves %s alone.",
                original,
                recorded,
            )
            self.is_copy = True
            self.previous = self._open(recorded)
            return
        with first_contact():
            in_doubt = recorded == record.store and may_be_copy(folder, record, recorded)
        if in_doubt:
            log.warning(
                "This folder may be a copy, so it leaves %s alone. If no other run writes there, "
                "give --store %s.",
                recorded,
                shlex.quote(recorded),
            )
            self.previous = self._open(recorded)
        else:
            self.target = self._open(recorded)

    def _open(self, location: Location) -> DataStore:
        store = open_store(location)
        return self.folder if _same_place(store.url, self.folder.url) else store


def _same_place(first_url: str, second_url: str) -> bool:
    if "://" in first_url or "://" in second_url:
        return first_url == second_url
    return Path(first_url).resolve() == Path(second_url).resolve()
