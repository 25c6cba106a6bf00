"""Opens and closes simulators. One that exists only once is lent to evaluations, not rebuilt."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rl_coach_lite.core.errors import RemoteError
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.external import ExternalSimulator
from rl_coach_lite.environments.instances import OPEN, Instance, InUseError
from rl_coach_lite.environments.simulator import Simulator
from rl_coach_lite.environments.spec import Spec

log = logging.getLogger(__name__)


def acquire(config: Env, number: int, spec: Spec | None, is_training: bool) -> Instance:
    """An open environment, which the caller gives back with `release`.

    Args:
        config: The environment.
        number: Which of the run's instances it is, for `PerSlot` arguments.
        spec: What is known of it. With None, a new simulator finds out by trying a step.
        is_training: The caller carries an episode from job to job, which only one user may do.

    Raises:
        InUseError: The environment exists only once, and cannot be shared with this caller.
    """
    try:
        instance = _open(config, number, spec)
    except InUseError as error:
        instance = error.instance
        if (is_training and instance.is_training) or not config.same_as(instance.config):
            raise
        if not instance.exists_once:
            _warn_of_turns(instance, error.__cause__)
            instance.exists_once = True
    instance.users += 1
    instance.is_training |= is_training
    return instance


def release(instance: Instance, is_training: bool) -> None:
    """Gives back what `acquire` returned, and closes it if nobody else uses it."""
    instance.users -= 1
    if is_training:
        instance.is_training = False
    if instance.users == 0:
        OPEN.discard(instance)
        instance.simulator.close()


@contextmanager
def kept_open(config: Env) -> Iterator[None]:
    """Holds a `single_instance` open, so that everything within the block uses one connection."""
    if not config.single_instance:
        yield
        return
    instance = acquire(config, EVALUATION, None, is_training=False)
    try:
        yield
    finally:
        release(instance, is_training=False)


def _open(config: Env, number: int, spec: Spec | None) -> Instance:
    config.require_free()
    try:
        instance = _build(config, number, spec)
    except InUseError:
        raise
    except Exception as error:
        twins = [other for other in OPEN if config.same_as(other.config)]
        if len(twins) != 1 or config.per_slot_arguments:
            raise
        # The same call worked while nothing was open, so the first instance is in the way.
        refusal = InUseError(twins[0])
        refusal.args = (f"{refusal} Opening it again gave {_last_line(error)}",)
        raise refusal from error
    OPEN.add(instance)
    return instance


def _build(config: Env, number: int, spec: Spec | None) -> Instance:
    if not (config.own_process or config.restarts):
        simulator = Simulator(config, number, spec)
        return Instance(config, simulator, simulator.innermost, config.single_instance)
    external = ExternalSimulator(config, number, spec)
    if number == EVALUATION:
        external.connect()  # if a training instance is in its way, that must show here
    return Instance(config, external, None, config.single_instance)


def _last_line(error: BaseException) -> str:
    """An error's class and message. That of a child process comes with a whole traceback."""
    if isinstance(error, RemoteError):
        return str(error).splitlines()[-1]
    return f"{type(error).__name__}: {error}"


def _warn_of_turns(instance: Instance, cause: BaseException | None) -> None:
    symptom = "gives the same object each time"
    if cause is not None:
        symptom = f"cannot be opened twice ({_last_line(cause)})"
    log.warning(
        "%s %s, so training and evaluation take turns on that one instance, and training starts "
        "a new episode after each evaluation. Set env.single_instance=True to open it only once.",
        instance.config.name,
        symptom,
    )
