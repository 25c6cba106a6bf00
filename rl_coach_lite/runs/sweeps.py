"""Plans a sweep: which runs it has, where they live, and which of them are done."""

import hashlib
import itertools
import json
import math
import os
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.config.lookup import NamedPreset, find_preset, resolve, with_environment
from rl_coach_lite.config.settings import children_of, class_name_of, flatten, join_path, spell
from rl_coach_lite.core import codec
from rl_coach_lite.core.config import Config, marker_of
from rl_coach_lite.core.config_data import to_data, user_code
from rl_coach_lite.core.errors import CoachError, FormatError, InputError
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.markers import AbsentMeans
from rl_coach_lite.runs.sources import first_contact

MOST_RUNS = 1000
STATE_FILE = "sweep.json"
LONGEST_FOLDER_NAME = 100  # letters, before any digest


class Shared(NamedTuple):
    """The arguments that every run of a sweep has in common."""

    env: str | None
    env_args: Mapping[str, Any]
    max_episode_steps: int | None
    overrides: Sequence[str]
    steps: int | None
    apply_stop_condition: bool
    tensorboard: bool
    episodes: int  # on which each run is scored


class Trial(NamedTuple):
    """One run of a sweep: a preset, a point of the grid and a seed."""

    name: str  # of its folder
    label: str  # of its group, which has a trial for each seed
    preset: NamedPreset  # as it was loaded, since its file may be edited while the sweep goes on
    choice: Mapping[str, str]  # its point of the grid, as typed
    seed: int
    settings: Mapping[str, Any]  # by path
    # The settings that are at their defaults. Each has the value that it had in releases without
    # it, as `-cp` takes it, or None if that is the default.
    defaults: Mapping[str, str | None]
    earlier_values: Sequence[str] = ()  # overrides that make it like the sweep's older runs

    @property
    def overrides(self) -> list[str]:
        """What it changes beyond the sweep's shared overrides, as `-cp` takes it."""
        return [*_as_overrides(self.choice), *self.earlier_values]

    def as_of_release(self, stored: Mapping[str, Any]) -> "Trial":
        """The trial as it was in the release that recorded the settings `stored`.

        A newer setting stays among its `settings` only if it is not at its default.
        """
        newer = [path for path in self.defaults if path not in stored]
        settings = {path: value for path, value in self.settings.items() if path not in newer}
        earlier = [path for path in newer if self.defaults[path]]
        if newer:  # that release may also have had other defaults
            for path, value in self.defaults.items():
                if path in stored and spell(stored[path]) == value:
                    settings[path] = stored[path]
                    earlier.append(path)
        earlier_values = [f"{path}={self.defaults[path]}" for path in earlier]
        return self._replace(settings=settings, earlier_values=earlier_values)


def plan(
    presets: Sequence[str], grid: Mapping[str, Sequence[str]], seeds: Sequence[int], shared: Shared
) -> list[Trial]:
    """A trial for each preset, point of the grid and seed.

    They come seed by seed, so that a sweep that is cut short has some of every group.
    """
    count = len(presets) * len(seeds) * math.prod(len(values) for values in grid.values())
    if count > MOST_RUNS:
        raise InputError(f"A sweep has at most {MOST_RUNS:,} runs, and this one has {count:,}.")
    if "seed" in grid or ("steps" in grid and shared.steps):
        raise InputError("Give seeds with --seeds, and steps with either --steps or --grid.")
    if not shared.episodes:
        raise InputError("A sweep scores each run, so it needs at least one episode.")
    groups: dict[str, Trial] = {}
    for source, values in itertools.product(presets, itertools.product(*grid.values())):
        trial = _plan_group(find_preset(source), dict(zip(grid, values, strict=True)), shared)
        if trial.label in groups:
            raise InputError(
                f"The sweep has {trial.label} twice. Each preset needs a name of its own."
            )
        groups[trial.label] = trial
    return [
        trial._replace(name=f"{trial.name}-seed{seed}", seed=seed)
        for seed in dict.fromkeys(seeds)
        for trial in groups.values()
    ]


def default_name(trials: Sequence[Trial], parent: str | os.PathLike[str] = ".") -> str:
    """The name of a sweep's folder in `parent`, if the user gives none.

    It is a digest of the settings, so the same command comes to the same folder and resumes, and
    more seeds join it there. A sweep from a release that had fewer settings is found too.
    """
    for path in sorted(Path(parent).expanduser().glob(f"sweep-*/{STATE_FILE}")):
        with suppress(CoachError):  # an unreadable file matters only if it is this sweep's
            stored = ChainMap(*(run["settings"] for run in _read_runs(path).values()))
            name = _sweep_name([trial.as_of_release(stored) for trial in trials])
            if name == path.parent.name:
                return name
    return _sweep_name(trials)


class SweepState:
    """A sweep's sweep.json: the settings and the score of each run that it has ever had.

    Making one adds the trials to the file, or refuses them if they differ from what it has.

    Attributes:
        trials: The trials as they are to be run, with the settings of their groups' older runs.
    """

    def __init__(self, folder: Path, trials: Sequence[Trial], shared: Shared) -> None:
        self._store = FolderStore(folder)
        self._runs = _read_runs(folder / STATE_FILE)
        self.trials = [self._like_its_group(trial) for trial in trials]
        for trial in self.trials:
            wanted = {
                "settings": trial.settings,
                "episodes": shared.episodes,
                "stop_at_mark": shared.apply_stop_condition,
            }
            stored = self._runs.get(trial.name)
            if stored:
                _check_continues(trial, stored["settings"])
            elif os.path.lexists(folder / trial.name):
                raise InputError(f"{folder / trial.name} exists, and is not part of this sweep.")
            is_unchanged = stored and all(stored.get(key) == wanted[key] for key in wanted)
            if not (is_unchanged and (folder / trial.name).is_dir()):
                self._runs[trial.name] = {**wanted, "score": None}
        self._write()

    def score(self, trial: Trial) -> Evaluation | None:
        """The trial's score, or None if it has yet to be finished."""
        score = self._runs[trial.name]["score"]
        return Evaluation(**score) if score else None

    def record(self, trial: Trial, score: Evaluation) -> None:
        """Stores the score of a trial that has finished."""
        self._runs[trial.name]["score"] = score._asdict()
        self._write()

    def _like_its_group(self, trial: Trial) -> Trial:
        group = trial.name.rpartition("-seed")[0]
        in_group = [name for name in self._runs if name.rpartition("-seed")[0] == group]
        if not in_group:
            return trial
        model = trial.name if trial.name in in_group else in_group[0]
        return trial.as_of_release(self._runs[model]["settings"])

    def _write(self) -> None:
        document = {**codec.header("sweep"), "runs": self._runs}
        with first_contact():
            self._store.put(STATE_FILE, json.dumps(document).encode())


def _plan_group(named_preset: NamedPreset, choice: Mapping[str, str], shared: Shared) -> Trial:
    """The trial from which those of each seed are made."""
    label = " ".join([named_preset.name, *_as_overrides(choice)])
    try:
        env = with_environment(
            named_preset.preset.env, shared.env, shared.env_args, shared.max_episode_steps
        )
        overrides = [*shared.overrides, *_as_overrides(choice)]
        config = resolve(named_preset.preset, env, overrides, steps=shared.steps, seed=0)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    data = to_data(config)
    return Trial(
        name=_folder_name(label),
        label=label,
        preset=named_preset,
        choice=choice,
        seed=0,
        settings=flatten(data),
        defaults=_settings_at_default(data, user_code(config)),
    )


def _as_overrides(choice: Mapping[str, str]) -> list[str]:
    return [f"{path}={value}" for path, value in choice.items()]


def _settings_at_default(
    data: Any, code: Mapping[str, Any], path: str = ""
) -> dict[str, str | None]:
    """See `Trial.defaults`. `code` has the user's classes by their paths."""
    config_class = Config.built_in.get(class_name_of(data) or "", Config)
    if isinstance(data, dict) and "$class" in data:
        config_class = code.get(f".{path}", Config)
    defaults: dict[str, str | None] = {}
    for key, child in children_of(data, path).items():
        child_path = join_path(path, key)
        field = config_class.model_fields.get(key)
        if field is None or field.is_required() or child != to_data(field.default):
            defaults.update(_settings_at_default(child, code, child_path))
            continue
        defaults.update(dict.fromkeys(flatten(child, child_path)))
        defaults.update(_settings_at_default(child, code, child_path))
        if marker := marker_of(config_class, key, AbsentMeans):
            defaults[child_path] = spell(to_data(marker.value))
    return defaults


def _sweep_name(trials: Sequence[Trial]) -> str:
    settings_by_label = {trial.label: trial.settings for trial in trials}
    return f"sweep-{_digest(settings_by_label)}"


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:8]


def _folder_name(label: str) -> str:
    """The label, made safe for a file system. A digest tells apart labels that lost letters."""
    name = re.sub(r"[^\w.=-]+", "_", label, flags=re.ASCII)[:LONGEST_FOLDER_NAME]
    return name if name == label else f"{name}-{_digest(label)}"


def _read_runs(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        with codec.reading("sweep"):
            document = json.loads(path.read_bytes())
            codec.check_header("sweep", document)
            return dict(document["runs"])
    except FormatError as error:
        raise InputError(f"{path} cannot be used. {error}") from None


def _check_continues(trial: Trial, stored_settings: Mapping[str, Any]) -> None:
    """Refuses other settings, since a run trained partly under each would spoil the comparison."""
    for path in {**trial.settings, **stored_settings}:
        old = stored_settings.get(path)
        new = trial.settings.get(path)
        is_budget = path in ("steps", "updates") and old is not None and new is not None
        is_raised_budget = is_budget and trial.settings[path] > stored_settings[path]
        if old != new and not is_raised_budget:
            raise InputError(
                f"In {trial.label}, {path} was {old} and is now {new}. Only the budget can be "
                "raised. Give the new sweep another name with -e."
            )
