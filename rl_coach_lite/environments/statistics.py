"""Wrappers that keep a running mean, such as Gymnasium's `NormalizeObservation`.

A new instance of such a wrapper starts empty, and would show a trained policy other numbers than
those that it learned from. So the statistics of the first training environment travel with the
top level's weights, and every new instance starts from them.
"""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.environments.layers import layers

log = logging.getLogger(__name__)
PREFIX = "wrappers/"  # of their keys among the top level's weights
_COUNT = re.compile(r"count|^_*(n|t|steps|samples)$|^_*(n|num)_", re.IGNORECASE)
# In a wrapper of observations, these names too are taken for statistics.
_MEASURE = re.compile(
    r"mean|(^|_)(mu|avg|average|ema|sum|var|std|min|max|minimum|maximum|lo|hi|low|high)s?($|_)",
    re.IGNORECASE,
)
_REWARD = re.compile(r"reward|return|\b_*re[tw]_", re.IGNORECASE)
_ADVICE = "A filter needs none of this: replace the wrapper by filters=[NormalizeObservation()]."


class _Holder(NamedTuple):
    """An object whose attributes may be running statistics: a wrapper, or something in a layer."""

    name: str
    value: Any
    inside: Any  # the environment that its layer wraps; None for the simulator itself
    changes_observations: bool  # its layer is an `ObservationWrapper`, of Gymnasium or of gym


def _holders(env: Any) -> Iterator[_Holder]:
    """Names are made of class and attribute names, so they are the same in every instance."""
    stack = layers(env)
    kinds: list[str] = []
    for layer, inside in zip(stack, [*stack[1:], None], strict=True):
        kind = type(layer).__name__
        name = f"{kind}#{kinds.count(kind) + 1}" if kind in kinds else kind
        kinds.append(kind)
        observes = inside is not None and hasattr(type(layer), "observation")
        if inside is not None:
            yield _Holder(name, layer, inside, observes)
        for attribute, value in getattr(layer, "__dict__", {}).items():
            if isinstance(value, dict):
                for key, item in value.items():
                    yield _Holder(f"{name}.{attribute}.{key}", item, inside, observes)
            elif not any(value is other for other in stack):
                yield _Holder(f"{name}.{attribute}", value, inside, observes)


def _numbers(holder: Any) -> Weights:
    """Copies of the attributes that are numbers or arrays of numbers."""
    found = {}
    for name, value in getattr(holder, "__dict__", {}).items():
        if isinstance(value, int | float | np.number | np.ndarray):
            array = np.array(value)
            if array.dtype.kind in "fiu":
                found[name] = array
    return found


def read_candidates(env: Any) -> dict[str, Weights]:
    """The numbers of all that may be a statistic in `env`, to be compared by `find_running`."""
    found = {}
    for holder in _holders(env):
        numbers = _numbers(holder.value)
        has_mean = any("mean" in str(name).lower() for name in numbers)
        has_count = any(_COUNT.search(str(name)) for name in numbers)
        # Much of a simulator's own state has a mean without being a statistic.
        is_running_mean = has_mean and (holder.inside is not None or has_count)
        has_measure = any(_MEASURE.search(str(name)) for name in numbers)
        if is_running_mean or (holder.changes_observations and has_measure):
            found[holder.name] = numbers
    return found


def find_running(before: Mapping[str, Weights], after: Mapping[str, Weights]) -> tuple[str, ...]:
    """The names of the candidates that a trial step has changed. A fixed mean needs no care."""
    running = []
    for name, numbers in after.items():
        earlier = before.get(name, {})
        changed = [key for key in numbers if not np.array_equal(earlier.get(key, ()), numbers[key])]
        # A wrapper may count steps for any reason, but an object beside a mean counts samples.
        counted = "." in name and any(_COUNT.search(key) for key in changed)
        if counted or any(_MEASURE.search(key) for key in changed):
            running.append(name)
    return tuple(running)


class WrapperStatistics:
    """Reads and sets the running statistics of one environment. `names` are `find_running`'s."""

    def __init__(self, env: Any, names: Sequence[str]) -> None:
        self._env = env
        self._names = names
        self._spied_on: Any = None
        self.raw_reward: Any = None
        """After `spy_on_rewards`, the last step's reward before it was normalised."""

    def read(self) -> Weights:
        """The statistics, under keys that start with `PREFIX`."""
        return {
            f"{PREFIX}{holder.name}/{attribute}": value
            for holder in self._running()
            for attribute, value in _numbers(holder.value).items()
        }

    def load(self, weights: Weights) -> None:
        """Sets the statistics that `weights` holds."""
        for holder in self._running():
            prefix = f"{PREFIX}{holder.name}/"
            for key, value in weights.items():
                if key.startswith(prefix):
                    copy = value.copy() if value.ndim else value.item()
                    setattr(holder.value, key.removeprefix(prefix), copy)

    def require_all(self) -> None:
        """Refuses an environment that lacks one of the named statistics of observations."""
        present = [holder.name for holder in self._running()]
        if wrappers := observation_wrappers([name for name in self._names if name not in present]):
            raise InputError(f"The policy was trained behind {wrappers}, which {self._env} lacks.")

    def spy_on_rewards(self) -> None:
        """Keeps `raw_reward` up to date, if a wrapper normalises the rewards."""
        below = [holder.inside for holder in self._running() if is_of_rewards(holder.name)]
        if not below or below[-1] is None or self._spied_on is not None:
            return
        step = below[-1].step

        def step_and_note_reward(action: Any) -> Any:
            result = step(action)
            self.raw_reward = result[1]
            return result

        self._spied_on = below[-1]
        self._spied_on.step = step_and_note_reward

    def stop_spying(self) -> None:
        """Undoes `spy_on_rewards`."""
        if self._spied_on is not None:
            del self._spied_on.step
        self._spied_on = None
        self.raw_reward = None

    def _running(self) -> list[_Holder]:
        if not self._names:
            return []
        return [holder for holder in _holders(self._env) if holder.name in self._names]


def restore_wrappers(env: Any, names: Sequence[str], weights: Weights) -> None:
    """Fills the wrappers of a user's environment, or those of each row of a `SyncVectorEnv`."""
    rows = getattr(layers(env)[-1], "envs", None)
    is_wrapped_whole = any(holder.name in names for holder in _holders(env))
    if is_wrapped_whole or not isinstance(rows, list):
        rows = [env]
    for row in rows:
        statistics = WrapperStatistics(row, names)
        statistics.require_all()
        statistics.load(weights)


def is_of_rewards(name: str) -> bool:
    """Whether the statistics of that name describe rewards, and not observations."""
    wrapper, _, attribute = name.partition(".")
    if "obs" in attribute.lower():
        return False
    return bool(_REWARD.search(attribute) or "reward" in wrapper.lower())


def statistics_in(weights: Weights) -> Weights:
    """The wrappers' part of the top level's weights."""
    return {key: value for key, value in weights.items() if key.startswith(PREFIX)}


def names_in_snapshot(snapshot: bytes) -> tuple[str, ...]:
    """The statistics that a slot's stored state shows, for a run whose spec does not list them."""
    found = re.search(rb"\w*Normali[sz]e\w*Obs\w*|obs_rms", snapshot)
    if found is None:
        return ()
    wrapper = "NormalizeObservation" if found[0] == b"obs_rms" else found[0].decode()
    return (f"{wrapper}.obs_rms",)


def observation_wrappers(names: Sequence[str]) -> str:
    """The classes that keep statistics of observations, for a message. Empty if there are none."""
    return _classes([name for name in names if not is_of_rewards(name)])


def warn_before_training(names: Sequence[str]) -> None:
    """Says what a run does about the wrappers that keep the statistics of these names."""
    if wrappers := observation_wrappers(names):
        log.warning(
            "%s keeps running statistics inside the environment. Evaluations start from those of "
            "the first training environment, but a loaded or exported policy needs observations "
            "that are normalised already. %s",
            wrappers,
            _ADVICE,
        )
    if wrappers := _classes([name for name in names if is_of_rewards(name)]):
        log.warning(
            "%s scales rewards by running statistics, so the returns of training episodes are in "
            "units that drift. Evaluations report the rewards from before it. The filter "
            "ScaleReward changes only what the agent learns from.",
            wrappers,
        )


def warn_of_missing(names: Sequence[str], weights: Weights) -> None:
    """Warns if an environment has such wrappers, and a policy has no statistics for them."""
    missing = []
    for name in names:
        if not any(key.startswith(f"{PREFIX}{name}/") for key in weights):
            missing.append(name)
    if wrappers := observation_wrappers(missing):
        log.warning(
            "%s keeps running statistics, which this checkpoint's policy does not hold. They start "
            "empty, so the policy sees other numbers than in training, and may score less. %s",
            wrappers,
            _ADVICE,
        )


def warn_of_absent_wrappers(trained_with: Sequence[str], present: Sequence[str]) -> None:
    """Warns if a policy is to act without a wrapper that normalised its observations."""
    if not observation_wrappers(present) and (wrappers := observation_wrappers(trained_with)):
        log.warning(
            "The policy was trained behind %s, and no wrapper keeps such statistics here. Unless "
            "the observations are normalised in the same way, it will score less.",
            wrappers,
        )


def warn_outside_a_run(names: Sequence[str], weights: Weights, remedy: str) -> None:
    """Warns that a policy needs its wrappers' statistics. `remedy` says how to get them."""
    if not statistics_in(weights):
        warn_of_missing(names, weights)
    elif wrappers := observation_wrappers(names):
        log.warning(
            "This policy takes observations that %s has normalised with the statistics of "
            "training, and a new wrapper starts without them. %s %s",
            wrappers,
            remedy,
            _ADVICE,
        )


def _classes(names: Sequence[str]) -> str:
    return " and ".join(dict.fromkeys(re.split(r"[.#]", name)[0] for name in names))
