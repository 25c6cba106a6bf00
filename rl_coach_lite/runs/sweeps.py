"""Plans a sweep: which runs it has, where they live, and which of them are done."""

import hashlib
import itertools
import json
import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.config.lookup import Found, find_preset, resolve, with_environment
from rl_coach_lite.config.settings import children_of, class_name_of, flatten, join_path
from rl_coach_lite.core import codec
from rl_coach_lite.core.config import Config, to_data
from rl_coach_lite.core.errors import CoachError, FormatError, InputError
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.runs.sources import first_contact

MOST_RUNS = 1000
LEDGER = "sweep.json"


class Shared(NamedTuple):
    """What every run of a sweep has in common."""

    env: str | None
    env_args: Mapping[str, Any]
    max_episode_steps: int | None
    overrides: Sequence[str]
    steps: int | None
    apply_stop_condition: bool
    tensorboard: bool
    episodes: int


class Trial(NamedTuple):
    name: str  # of its folder
    label: str  # of its group
    preset: Found  # as it was loaded, since its file may be edited while the sweep goes on
    choice: Mapping[str, str]  # its point of the grid, as typed
    seed: int
    settings: Mapping[str, Any]
    defaults: Collection[str] = ()  # the paths of those settings that are at their defaults

    def settings_like(self, stored: Collection[str]) -> dict[str, Any]:
        """Its settings, without those at their defaults that an earlier release did not store."""
        return {
            path: value
            for path, value in self.settings.items()
            if path in stored or path not in self.defaults
        }

    @property
    def overrides(self) -> list[str]:
        return [f"{path}={value}" for path, value in self.choice.items()]


def plan(
    presets: Sequence[str], grid: Mapping[str, Sequence[str]], seeds: Sequence[int], shared: Shared
) -> list[Trial]:
    """Seed by seed, so that a sweep cut short has some of every group."""
    if (count := len(presets) * len(seeds) * math.prod(map(len, grid.values()))) > MOST_RUNS:
        raise InputError(f"A sweep has at most {MOST_RUNS:,} runs, and this one has {count:,}.")
    if "seed" in grid or ("steps" in grid and shared.steps):
        raise InputError("Give seeds with --seeds, and steps with either --steps or --grid.")
    if not shared.episodes:
        raise InputError("A sweep scores each run, so it needs at least one episode.")
    groups: dict[str, Trial] = {}
    for source, values in itertools.product(presets, itertools.product(*grid.values())):
        found = find_preset(source)
        trial = Trial("", "", found, dict(zip(grid, values, strict=True)), 0, {})
        label = " ".join([found.name, *trial.overrides])
        if label in groups:
            raise InputError(f"The sweep has {label} twice. Each preset needs a name of its own.")
        try:
            env = with_environment(found.preset.env, *shared[:3])
            overrides = [*shared.overrides, *trial.overrides]
            config = resolve(found.preset, env, overrides, steps=shared.steps, seed=0)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        data = to_data(config)
        defaults = _paths_at_default(data)
        groups[label] = trial._replace(label=label, settings=flatten(data), defaults=defaults)
    return [
        trial._replace(name=f"{_folder_name(label)}-seed{seed}", seed=seed)
        for seed in dict.fromkeys(seeds)
        for label, trial in groups.items()
    ]


def _paths_at_default(data: Any, path: str = "") -> set[str]:
    """The paths of `flatten` at which a built-in config has the default of its class."""
    config_class = Config.built_in.get(class_name_of(data) or "", Config)
    found: set[str] = set()
    for key, child in children_of(data, path).items():
        field = config_class.model_fields.get(key)
        if field and not field.is_required() and child == to_data(field.default):
            found.update(flatten(child, join_path(path, key)))
        else:
            found.update(_paths_at_default(child, join_path(path, key)))
    return found


def default_name(trials: Sequence[Trial], parent: str | os.PathLike[str] = ".") -> str:
    """The same command comes to the same folder, and so resumes. More seeds join it there.

    The name is a digest of the settings, so a sweep in `parent` from a release that had fewer
    settings is found by leaving out those that it lacks.
    """
    for ledger in sorted(Path(parent).expanduser().glob(f"sweep-*/{LEDGER}")):
        with suppress(CoachError):  # an unreadable ledger matters only if it is this sweep's
            stored = {path for run in _read(ledger).values() for path in run["settings"]}
            name = _name({trial.label: trial.settings_like(stored) for trial in trials})
            if name == ledger.parent.name:
                return name
    return _name({trial.label: trial.settings for trial in trials})


def _name(settings_by_label: Mapping[str, Any]) -> str:
    return f"sweep-{_digest(settings_by_label)}"


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:8]


def _folder_name(label: str) -> str:
    plain = re.sub(r"[^\w.=-]+", "_", label, flags=re.ASCII)[:100]
    return plain if plain == label else f"{plain}-{_digest(label)}"


class SweepState:
    """The settings and the score of each run that the sweep has ever had."""

    def __init__(self, folder: Path, trials: Sequence[Trial], shared: Shared) -> None:
        self._store, self._runs = FolderStore(folder), _read(folder / LEDGER)
        for trial in trials:
            entry = self._runs.get(trial.name)
            settings = trial.settings_like(entry["settings"]) if entry else trial.settings
            wanted = {"settings": settings, "episodes": shared.episodes}
            wanted["stop_at_mark"] = shared.apply_stop_condition
            if entry:
                _check_continues(trial, entry["settings"])
            elif os.path.lexists(folder / trial.name):
                raise InputError(f"{folder / trial.name} exists, and is not part of this sweep.")
            if not entry or entry | wanted != entry or not (folder / trial.name).is_dir():
                self._runs[trial.name] = wanted | {"score": None}
        self._write()

    def score(self, trial: Trial) -> Evaluation | None:
        score = self._runs[trial.name]["score"]
        return score and Evaluation(**score)

    def record(self, trial: Trial, score: Evaluation) -> None:
        self._runs[trial.name]["score"] = score._asdict()
        self._write()

    def _write(self) -> None:
        with first_contact():
            document = {**codec.header("sweep"), "runs": self._runs}
            self._store.put(LEDGER, json.dumps(document).encode())


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        with codec.reading("sweep"):
            document = json.loads(path.read_bytes())
            codec.check_header("sweep", document)
            return document["runs"]
    except FormatError as error:
        raise InputError(f"{path} cannot be used. {error}") from None


def _check_continues(trial: Trial, before: Mapping[str, Any]) -> None:
    """A run trained partly under other settings would spoil the comparison."""
    for path in {**trial.settings_like(before), **before}:
        then, now = before.get(path), trial.settings.get(path)
        if then != now and not (path == "steps" and trial.settings[path] > before[path]):
            raise InputError(
                f"In {trial.label}, {path} was {then} and is now {now}. Only the budget can be "
                "raised. Give the new sweep another name with -e."
            )
