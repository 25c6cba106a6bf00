"""Lets a learner call the `compute_reward` of an environment that it does not step itself."""

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.goal_contract import Verdicts
from rl_coach_lite.environments.instances import OPEN, Instance
from rl_coach_lite.environments.opening import acquire, release
from rl_coach_lite.environments.spec import Spec


class BorrowingJudge:
    """A `Judge` that asks any instance of the environment that is open in this process.

    If there is none, as when workers have them all, it opens one of its own until `close`.
    """

    def __init__(self, config: Env, spec: Spec, has_workers: bool = False) -> None:
        self._has_workers = has_workers
        self._config = config
        self._spec = spec
        self._own: Instance | None = None

    def __call__(self, achieved: np.ndarray, desired: np.ndarray, info: np.ndarray) -> Verdicts:
        """The environment's verdicts on some goals."""
        instance = self._own or self._borrow() or self._open()
        verdicts: Verdicts = instance.simulator.judge_goals(achieved, desired, info)
        if self._config.per_slot_arguments:
            self.close()  # it has the arguments of the evaluation environment, which needs them
        return verdicts

    def require_access(self) -> None:
        """Refuses an environment whose only instances are those that the workers hold."""
        config = self._config
        if self._has_workers and (config.single_instance or config.per_slot_arguments):
            raise InputError(
                f"Learning needs the compute_reward of {config.name}, but workers hold its "
                "instances, and the trainer cannot open another. Run without workers, or give "
                "TaskGoal a tolerance to learn from in its place."
            )

    def close(self) -> None:
        """Closes its own instance, if it has opened one."""
        if self._own:
            release(self._own, is_training=False)
            self._own = None

    def _borrow(self) -> Instance | None:
        for instance in OPEN:
            is_alike = instance.simulator.spec.goal_findings == self._spec.goal_findings
            if is_alike and self._config.same_as(instance.config):
                return instance
        return None

    def _open(self) -> Instance:
        self.require_access()
        # Without a spec it is reset and stepped once, as it was when it was probed.
        self._own = acquire(self._config, EVALUATION, None, is_training=False)
        self._own.simulator.adopt_goals(self._spec)
        return self._own
