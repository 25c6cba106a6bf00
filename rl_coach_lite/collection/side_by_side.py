"""Plays an evaluation's episodes side by side, where that gives the very same episodes."""

from collections.abc import Sequence

import gymnasium

from rl_coach_lite.core.config_data import user_code
from rl_coach_lite.core.jobs import EVALUATION, Episode, Job, Phase
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.controllers import Controller

DEFAULT_COUNT = 25
# In these, an episode follows from its seed alone, and a copy is cheap.
_REPEATABLE_MODULES = (
    "rl_coach_lite.tasks.",
    "gymnasium.envs.classic_control.",
    "gymnasium.envs.toy_text.",
    "gymnasium.envs.mujoco.",
)


def evaluation_count(job: Job, env: Env, levels: Sequence[Controller], spec: Spec) -> int:
    """How many environments an evaluation uses, if nobody watches it."""
    # Exploring rows would share one generator, and wrappers' statistics go on from episode to
    # episode.
    if job.phase is not Phase.TEST or spec.wrapper_statistics:
        return 1
    if env.evaluation_count:
        return min(env.evaluation_count, job.amount)
    if _is_repeatable(env) and all(_acts_alike_in_a_batch(level) for level in levels):
        return min(DEFAULT_COUNT, job.amount)
    return 1


def _acts_alike_in_a_batch(level: Controller) -> bool:
    # A user's code may remember, and a learned goal space multiplies all rows at once.
    return not (user_code(level.level) or level.rule.helpers)


def _is_repeatable(env: Env) -> bool:
    if user_code(env) or env.own_process or env.restarts or not env.takes_snapshots:
        return False
    registered = gymnasium.registry.get(env.name)
    return registered is not None and str(registered.entry_point).startswith(_REPEATABLE_MODULES)


class SideBySide(Batch):
    """A batch that plays `amount` episodes. A row that has finished one begins the next."""

    def __init__(self, config: Env, spec: Spec, count: int, amount: int) -> None:
        config = config.replace(snapshots=False)  # none is taken, and they double a copy's cost
        super().__init__(config, spec, [EVALUATION] * count, training=False)
        self._to_begin = iter(range(amount))
        self._playing: dict[int, int] = {}  # the number of each row's episode
        self._finished: list[int] = []  # the numbers of `episodes`

    def episodes_in_order(self) -> list[Episode]:
        """The episodes, as one environment would have played them in turn."""
        by_number = dict(zip(self._finished, self.episodes, strict=True))
        episodes = []
        steps = 0
        for number in sorted(by_number):
            steps += by_number[number].length
            episodes.append(by_number[number]._replace(step=steps))
        return episodes

    def _next_episode(self, row: int) -> None:
        if row in self._playing:
            self._finished.append(self._playing.pop(row))
        number = next(self._to_begin, None)
        if number is None:
            self._stop_row(row)
        else:
            self._playing[row] = number
            super()._next_episode(row)
