"""Where a run starts: afresh, from its own checkpoint, or from another run's."""

import logging
import secrets
from pathlib import Path
from typing import Any

from rl_coach_lite.checkpoints.reader import Checkpoint, Loaded, load_newest
from rl_coach_lite.checkpoints.savers import SaverCollection
from rl_coach_lite.checkpoints.stores import FolderStore, open_store
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.provenance import ENVIRONMENT_CODE
from rl_coach_lite.core.config import differences, keep_earlier_meanings, to_data
from rl_coach_lite.core.errors import FormatError, InputError, NewerFormatError
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.runs.changes import check_changes, describe_change, report_changes
from rl_coach_lite.runs.folder import check_unused, read_record, set_logs_aside
from rl_coach_lite.runs.sources import (
    Location,
    Source,
    fetch_policy,
    newest_first,
    open_source,
    stored_networks,
)

log = logging.getLogger(__name__)


class StartPoint:
    """Everything up to `restore` only reads, so bad input leaves an existing run as it was."""

    def __init__(
        self, folder: Path, store: Location | None, restore: Location | None, weights_only: bool
    ) -> None:
        if weights_only and restore is None:
            raise InputError("--weights-only needs -crd SOURCE.")
        record = read_record(folder)
        self.folder = FolderStore(folder)
        store = store or (record and record.store)
        self.store = open_store(store) if store else self.folder
        if self.store.url == self.folder.url:
            self.store = self.folder
        self._stores = [self.store] + [self.folder] * (self.store is not self.folder)
        own = newest_first(self._stores)
        if not own and record and record.store and record.store != self.store.url:
            self._stores.append(open_store(record.store))  # the run moves to the new store
            own = newest_first(self._stores)
        self.resumes = bool(own)
        self._source = open_source(restore) if restore and not own else Source(own, False)
        self._weights_only = not own and (weights_only or self._source.best)
        self._head: Loaded | None = None
        if self._source.candidates:
            self._head = self._load(self._source.candidates, whole=False)
        self.run = record.run if record else secrets.token_hex(8)
        self._stored = record.config if record else None
        if self._head and not self._weights_only:
            self._stored = self._head.manifest.config
        if self._head and own:
            if record and record.run != self._head.manifest.run:
                raise InputError(f"{self.store.url} holds another run than the one in {folder}.")
            self.run = self._head.manifest.run
        self._named_before = bool(record or own)
        self._changes: list[str] = []
        if not (record or (own and own[0].store is self.folder)):
            check_unused(folder)

    @property
    def continued_config(self) -> dict[str, Any] | None:
        """That of the run whose whole state this one takes over."""
        return self._head.manifest.config if self._head and not self._weights_only else None

    @property
    def continued_savers(self) -> list[str] | None:
        """The savers' paths in the checkpoint whose whole state this run takes over."""
        return list(self._head.manifest.savers) if self._head and not self._weights_only else None

    @property
    def source_config(self) -> dict[str, Any] | None:
        return self._head.manifest.config if self._head else None

    def adopt(self, preset: Preset, workers: int) -> Preset:
        """The preset with its seed and slots settled, once it is known to fit what is stored."""
        preset = keep_earlier_meanings(preset, self.source_config)
        stored = self._stored or {}
        seed = stored.get("seed", 0) if preset.seed is None else preset.seed
        continues = self.continued_config is not None
        slots = max(preset.slots, workers, stored["slots"] if continues else 1)
        preset = preset.replace(seed=seed, slots=slots)
        # A full -crd may take another seed; a run that is named again may not.
        if self._named_before and (self.resumes or not continues) and stored["seed"] != seed:
            raise InputError(
                f"This run exists with seed {stored['seed']}, not {seed}. Give the new run a name."
            )
        if continues:
            self._changes = check_changes(stored, preset, self.resumes)
        elif self._head:
            changed = differences(self._head.manifest.config, to_data(preset))
            self._changes = [describe_change(*change) for change in changed]
        if (
            self._head
            and continues
            and not self.resumes
            and self._head.manifest.steps >= preset.steps
        ):
            raise InputError(
                f"The budget of {preset.steps} steps is already spent: the checkpoint is at step "
                f"{self._head.manifest.steps}. Raise --steps, or use --weights-only."
            )
        return preset

    def check_fit(self, spec: Spec, levels: int) -> None:
        if self._head is None:
            return
        if misfit := Spec.from_data(self._head.states["environment"]).misfit(spec):
            raise InputError(f"The checkpoint does not fit: {misfit}.")
        if (stored := len(self._head.manifest.levels)) != levels:
            raise InputError(f"The checkpoint has {stored} levels, and the preset {levels}.")

    def restore(
        self, loop: TrainingLoop, savers: SaverCollection, provenance: dict[str, str]
    ) -> Loaded | None:
        """Returns what was loaded. For a resume, call it after older writers have been stopped."""
        if not self.resumes:
            set_logs_aside(Path(self.folder.url))
        if self._head is None:
            return None
        if self._weights_only:
            loaded = self._take_weights(loop)
        else:
            loaded = self._take_all(loop, savers, provenance.get(ENVIRONMENT_CODE))
        before = {} if self._weights_only else loaded.manifest.provenance
        report_changes(self._changes, before, provenance)
        return loaded

    def _take_all(self, loop: TrainingLoop, savers: SaverCollection, code: str | None) -> Loaded:
        candidates = newest_first(self._stores) if self.resumes else self._source.candidates
        loaded = self._load(candidates, whole=True)
        # Another run's logs and its best evaluation stay its own.
        skipped = ["environment"] if self.resumes else ["environment", "logs", "best"]
        if code and loaded.manifest.provenance.get(ENVIRONMENT_CODE, code) != code:
            # A snapshot would put the old code's attributes back.
            log.warning("The environment's code has changed, so every slot starts a new episode.")
            skipped.append("slot")
        states = loaded.states
        savers.restore({path: states[path] for path in states if path.split("/")[0] not in skipped})
        same_target = not any(change.startswith(("mark", "env")) for change in self._changes)
        loop.counters.target_met &= self.resumes and same_target
        log.info("Continuing from step %d.", loaded.manifest.steps)
        return loaded

    def _take_weights(self, loop: TrainingLoop) -> Loaded:
        loaded, steps, weights = fetch_policy(self._source, networks=True)
        networks = stored_networks(self._source, loaded)
        for level, *stored in zip(loop.levels, weights, networks, strict=True):
            if not level.pinned:
                level.take(*stored)
        loop.counters.random_heatup = False
        log.info("Starting from the networks and filters of step %d.", steps)
        return loaded

    def _load(self, candidates: list[Checkpoint], whole: bool) -> Loaded:
        try:
            return load_newest(
                candidates, lambda manifest: manifest.savers if whole else ["environment"], whole
            )
        except NewerFormatError:
            raise
        except FormatError as error:
            raise FormatError(
                f"{error}\nIf its networks are whole, a new run can start from them: "
                f"-crd {candidates[0].store.url} --weights-only"
            ) from None
