"""Where a run starts: afresh, from its own checkpoint, or from another run's."""

import logging
import secrets
import shlex
from pathlib import Path
from typing import Any

from rl_coach_lite.checkpoints.manifest import Manifest
from rl_coach_lite.checkpoints.reader import Checkpoint, Loaded, load_newest
from rl_coach_lite.checkpoints.savers import SaverCollection
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.provenance import ENVIRONMENT_CODE
from rl_coach_lite.core.config_data import differences, from_data, keep_earlier_meanings, to_data
from rl_coach_lite.core.errors import FormatError, InputError, NewerFormatError
from rl_coach_lite.core.protocols import State
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.statistics import statistics_in, warn_of_absent_wrappers
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.runs.changes import check_changes, describe_change, report_changes
from rl_coach_lite.runs.data import SAVER, check_same_data
from rl_coach_lite.runs.folder import Record, check_unused, read_record, set_logs_aside
from rl_coach_lite.runs.run_stores import RunStores
from rl_coach_lite.runs.sources import (
    Location,
    RunSource,
    Source,
    fetch_policy,
    open_source,
    stored_networks,
)

log = logging.getLogger(__name__)


class StartPoint:
    """What a run starts from, and whether its preset fits that.

    Everything up to `restore` only reads, so bad input leaves an existing run as it was.

    Args:
        folder: The run's folder, which need not exist.
        store: The store that the user named, if any.
        restore: Another run to start from. It is ignored once this run has a checkpoint.
        weights_only: Whether to take only the networks and filters of `restore`.

    Attributes:
        stores: Where the run's checkpoints are, and where they go.
        resumes: Whether the run has a checkpoint of its own.
        run: The run's id.
    """

    def __init__(
        self, folder: Path, store: Location | None, restore: RunSource | None, weights_only: bool
    ) -> None:
        if weights_only and restore is None:
            raise InputError("--weights-only needs -crd SOURCE.")
        self._folder = folder
        self._record = read_record(folder)
        self.stores = RunStores(folder, self._record, store)
        own = self.stores.checkpoints()
        self.resumes = bool(own)

        self._source = Source(own, best=False)
        self._weights_only = False
        if restore and self.resumes:
            log.info("This run has a checkpoint of its own, so -crd is ignored.")
        elif restore:
            self._source = open_source(restore)
            self._weights_only = weights_only or self._source.best
        self._head: Loaded | None = None  # the checkpoint's manifest and spec, without its bulk
        if self._source.candidates:
            self._head = self._load(self._source.candidates, whole=False)
        self._changes: list[str] = []

        self.run = self._run_id()
        has_checkpoint_in_folder = self.resumes and own[0].store is self.stores.folder
        if self._record is None and not has_checkpoint_in_folder:
            check_unused(folder)

    @property
    def continued_config(self) -> dict[str, Any] | None:
        """The config of the run whose whole state this one takes over, if there is one."""
        return self._continued.config if self._continued else None

    @property
    def continued_savers(self) -> list[str] | None:
        """The savers' paths in the checkpoint whose whole state this run takes over."""
        return list(self._continued.savers) if self._continued else None

    @property
    def continued_threads(self) -> int | None:
        """The threads of the run whose whole state this one takes over, if there is one."""
        recorded = self._continued.provenance.get("threads") if self._continued else None
        return int(recorded) if recorded else None

    @property
    def source_config(self) -> dict[str, Any] | None:
        """The config of the checkpoint that the run starts from, if only with its weights."""
        return self._head.manifest.config if self._head else None

    @property
    def _continued(self) -> Manifest | None:
        if self._head is None or self._weights_only:
            return None
        return self._head.manifest

    def adopt(self, preset: Preset, workers: int) -> Preset:
        """Settles the preset's seed and slots, and refuses changes that the state cannot take."""
        preset = keep_earlier_meanings(preset, self.source_config, only_fixed=self._weights_only)
        preset = self._with_settings_from_data(preset)
        continued = self._continued
        slots = max(preset.slots, workers)
        if continued:
            slots = max(slots, continued.config["slots"])
        preset = preset.replace(seed=self._seed(preset.seed), slots=slots)

        if continued:
            self._changes = check_changes(continued.config, preset, self.resumes)
        elif self._head:
            changed = differences(self._head.manifest.config, to_data(preset))
            self._changes = [describe_change(*change) for change in changed]
        is_spent = continued and continued.steps >= preset.steps
        if (
            continued
            and not self.resumes
            and is_spent
            and continued.updates >= preset.update_budget
        ):
            raise InputError(
                f"The budget of {preset.steps} steps is already spent: the checkpoint is at step "
                f"{continued.steps}. Raise --steps, or use --weights-only."
            )
        return preset

    def _with_settings_from_data(self, preset: Preset) -> Preset:
        """Keeps what a run without an environment has taken from its data, and its weights mean."""
        stored = self.source_config["env"] if self.source_config else {}
        env = preset.env
        if stored.get("action_bounds") and env.action_bounds is None:
            env = env.replace(action_bounds=from_data(stored["action_bounds"], {}))
        if stored.get("goal_entries") == "all" and env.goal_entries is None:
            env = env.replace(goal_entries="all")
        return preset if env is preset.env else preset.replace(env=env)

    def check_data(self, data: State | None) -> None:
        """Refuses to go on with other data. `data` is what `RunData.record` gave, if any."""
        if self._head and self._continued:
            check_same_data(self._head.states.get(SAVER), data, self.resumes)

    def check_fit(self, spec: Spec, levels: int) -> None:
        """Refuses a checkpoint of other spaces, or of another number of levels."""
        if self._head is None:
            return
        stored = Spec.from_data(self._head.states["environment"])
        if mismatch := stored.mismatch(spec, may_gain_mask=self._weights_only):
            raise InputError(f"The checkpoint does not fit: {mismatch}.")
        warn_of_absent_wrappers(stored.wrapper_statistics, spec.wrapper_statistics)
        if stored.goal_info != spec.goal_info and not self._weights_only:
            raise InputError(
                "The stored transitions do not hold the values of info that compute_reward needs "
                "with these settings. Start a new run with -crd SOURCE --weights-only."
            )
        stored_levels = len(self._head.manifest.levels)
        if stored_levels != levels:
            raise InputError(f"The checkpoint has {stored_levels} levels, and the preset {levels}.")

    def record(self, preset_name: str, preset: Preset) -> Record:
        """The config.json of the run as it starts now."""
        return Record(
            run=self.run,
            preset=preset_name,
            store=None if self.stores.is_local else self.stores.target.url,
            config=to_data(preset),
            folder=str(self._folder),
        )

    def restore(
        self, loop: TrainingLoop, savers: SaverCollection, provenance: dict[str, str]
    ) -> Loaded | None:
        """Gives the loop and the savers their state, and returns the checkpoint that had it.

        For a resume, call it after older writers have been stopped.
        """
        if not self.resumes:
            set_logs_aside(self._folder, self.stores.target.url)
        if self._head is None:
            return None
        if self._weights_only:
            loaded = self._take_weights(loop)
            report_changes(self._changes, {}, provenance)
        else:
            loaded = self._take_all(loop, savers, provenance.get(ENVIRONMENT_CODE))
            report_changes(self._changes, loaded.manifest.provenance, provenance)
        return loaded

    def _run_id(self) -> str:
        if self.stores.is_copy:
            return secrets.token_hex(8)  # so that it never passes for the original again
        if self._head is None or not self.resumes:
            return self._record.run if self._record else secrets.token_hex(8)
        if self._record and self._record.run != self._head.manifest.run:
            raise InputError(
                f"{self._head.checkpoint.store.url} holds another run than the one in "
                f"{self._folder}. Give another name (-e) or another store."
            )
        return self._head.manifest.run

    def _seed(self, given: int | None) -> int:
        if self._continued:
            stored = self._continued.config["seed"]
        elif self._record:
            stored = self._record.config["seed"]
        else:
            return 0 if given is None else given
        if given is None or given == stored:
            return int(stored)
        if self._continued and not self.resumes:
            return given  # a new run may go on from another's state with a seed of its own
        advice = "a name (-e)" if self.stores.is_local else "a name (-e) and a store"
        raise InputError(
            f"This run exists with seed {stored}, not {given}. Give the new run {advice} of its "
            "own."
        )

    def _take_all(
        self, loop: TrainingLoop, savers: SaverCollection, environment_code: str | None
    ) -> Loaded:
        # An older writer may have added a checkpoint since they were listed.
        candidates = self.stores.checkpoints() if self.resumes else self._source.candidates
        loaded = self._load(candidates, whole=True)
        skipped = ["environment", SAVER]
        if not self.resumes:
            skipped += ["logs", "best"]  # another run's stay its own
        stored_code = loaded.manifest.provenance.get(ENVIRONMENT_CODE, environment_code)
        if environment_code and stored_code != environment_code:
            # A snapshot would put the old code's attributes back.
            log.warning("The environment's code has changed, so every slot starts a new episode.")
            skipped.append("slot")
        states = loaded.states
        savers.restore({path: states[path] for path in states if path.split("/")[0] not in skipped})

        target_changed = any(change.startswith(("mark", "env")) for change in self._changes)
        if target_changed or not self.resumes:
            loop.counters.target_met = False
        updates = f" and update {loaded.manifest.updates}" if loaded.manifest.updates else ""
        log.info("Continuing from step %d%s.", loaded.manifest.steps, updates)
        return loaded

    def _take_weights(self, loop: TrainingLoop) -> Loaded:
        policy = fetch_policy(self._source, networks=True)
        all_networks = stored_networks(self._source, policy.loaded)
        for level, weights, networks in zip(loop.levels, policy.weights, all_networks, strict=True):
            if not level.pinned:
                level.take(weights, networks)
        if statistics := statistics_in(policy.weights[0]):
            loop.levels[0].wrapper_statistics = statistics
        loop.counters.random_heatup = False
        log.info("Starting from the networks and filters of step %d.", policy.steps)
        return policy.loaded

    def _load(self, candidates: list[Checkpoint], whole: bool) -> Loaded:
        def paths(manifest: Manifest) -> list[str]:
            if whole:
                return list(manifest.savers)
            return ["environment", SAVER] if SAVER in manifest.savers else ["environment"]

        try:
            return load_newest(candidates, paths, warn=whole)
        except NewerFormatError:
            raise
        except FormatError as error:
            if not whole:  # the weights cannot be taken without the spec either
                raise
            raise FormatError(
                f"{error}\nIf its networks are whole, a new run can start from them, with a name "
                f"and any store of its own: -e NEW -crd {shlex.quote(candidates[0].store.url)} "
                "--weights-only"
            ) from None
