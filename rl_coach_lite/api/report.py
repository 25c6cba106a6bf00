"""`coach report`: films the rollouts, and writes the file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.config.lookup import PresetSource, find_preset
from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.core.protocols import Sketch
from rl_coach_lite.environments.config import short_name_of
from rl_coach_lite.reporting.report import FORMATS, render
from rl_coach_lite.reporting.runs import Group, Run
from rl_coach_lite.reporting.tables import FILES
from rl_coach_lite.reporting.takes import Filming, PlanWatcher, Take
from rl_coach_lite.reporting.viewer import Viewer
from rl_coach_lite.runs.sources import first_contact
from rl_coach_lite.runs.trained import Trained

log = logging.getLogger(__name__)
ROLLOUT_FRAMES = 100


def output_path(output: str | os.PathLike[str]) -> Path:
    """The absolute path of a report. A name of no known format, or of a run's log, is refused."""
    path = Path(output).expanduser().absolute()
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"A report's name ends in one of {', '.join(FORMATS)}, unlike {output}.")
    if path.name in FILES:
        raise InputError(f"{path.name} is the name of a run's log. Give the report another.")
    return path


def write_report(
    groups: Sequence[Group],
    path: Path,
    rollouts: int,
    presets: Sequence[PresetSource] = (),
    env: str | None = None,
) -> None:
    """Writes the report on `groups` to `path`, in the format of its suffix.

    A page shows an episode of each of the first `rollouts` groups. `presets` and `env` name the
    user's code again, for the runs that used it.
    """
    suffix = path.suffix.lower()
    presets_by_name = {find_preset(source).name: source for source in presets}
    if suffix == ".html":
        # Another library's runs have no settings, and no policy that could be loaded.
        loadable = [group for group in groups if group.runs[0].settings]
        for group in loadable[:rollouts]:
            run = group.runs[0]
            same_env = env is not None and short_name_of(env) == group.env
            preset = presets_by_name.get(run.preset)
            group.rollout = _film_episode(run, preset, env if same_env else None)
            group.plan = _first_plan(run, preset, env if same_env else None)
    data = render(groups, suffix)
    with first_contact():
        FolderStore(path.parent).put(path.name, data)


def _film_episode(run: Run, preset: PresetSource | None, env: str | None) -> Take | str:
    """One greedy episode of the run's policy, or the reason why there is none."""
    takes: list[Take] = []
    try:
        trained = Trained(run.url, preset)
        environment = Viewer.prepare(trained.environment(env, None, None))
        spec = trained.spec_in(environment)
        watchers = [Filming(takes.append, ROLLOUT_FRAMES)]
        trained.evaluate(environment, spec, watchers, episodes=1, seed=0, deterministic=True)
    except Exception as error:  # a simulator that cannot draw here must not cost the curves
        log.info("No rollout of %s. %s", run.name, _reason(error))
        return _reason(error)
    return takes[0]


def _first_plan(run: Run, preset: PresetSource | None, env: str | None) -> Sketch | None:
    """What the run's planner intends after one step, if it has one. Nothing is rendered."""
    watcher = PlanWatcher()
    has_plan = False
    try:
        trained = Trained(run.url, preset)
        has_plan = any(level.has_plan for level in trained.lineup.bind(trained.spec))
        if has_plan:
            environment = trained.environment(env, None, 1)
            spec = trained.spec_in(environment)
            trained.evaluate(environment, spec, [watcher], episodes=1, seed=0, deterministic=True)
    except Exception as error:  # as for a rollout
        if has_plan:
            log.info("No plan of %s. %s", run.name, _reason(error))
    return watcher.plan


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, CoachError) else repr(error)
