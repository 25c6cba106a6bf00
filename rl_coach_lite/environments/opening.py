"""Opens and closes simulators. One that exists only once is lent to evaluations, not rebuilt."""

import inspect
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rl_coach_lite.core.errors import RemoteError
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.core.loading import load_module
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.external import ExternalSimulator
from rl_coach_lite.environments.instances import OPEN, Instance, InUseError
from rl_coach_lite.environments.layers import layers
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
    """Holds a simulator that exists once open, so that the whole block uses one connection.

    That is a `single_instance`, or an object that the factory did not make, as in `lambda: robot`.
    Closing such an object after the trial step would leave the run with a dead connection.
    """
    existing = _environments_named_by(config.source)
    if not (config.single_instance or existing):
        yield
        return
    with ExitStack() as held:
        instance = acquire(config, EVALUATION, None, is_training=False)
        held.callback(release, instance, is_training=False)
        is_reused = any(instance.innermost is env for env in existing)
        if not (config.single_instance or is_reused):
            held.close()
        yield


def _environments_named_by(source: Any) -> list[Any]:
    """The simulators that exist already, and that a factory function's code refers to."""
    if isinstance(source, str) and ".py:" in source:
        path, _, name = source.rpartition(":")
        source = getattr(load_module(path), name, None)
    if not inspect.isfunction(source):
        return []
    names = inspect.getclosurevars(source)
    found = []
    for value in (*names.nonlocals.values(), *names.globals.values()):
        if hasattr(type(value), "step") and hasattr(type(value), "reset"):
            found.append(layers(value)[-1])
    return found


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
