"""How pressed keys become actions."""

from collections.abc import Mapping, Set
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.errors import InputError

AXES = ("ad", "sw", "qe", "fr", "gt", "hy", "ju", "ki")  # the keys for less, and for more
MOST_KEYS = 10  # choices that each get a digit
_LEFT_NONE_RIGHT = {"a": 0, "": 1, "d": 2}
# The keys of environments that have no `keyboard()` method, by class name.
_TABLES: dict[str, dict[str, int]] = {
    "CartPoleEnv": {"a": 0, "d": 1},
    "MountainCarEnv": _LEFT_NONE_RIGHT,
    "AcrobotEnv": _LEFT_NONE_RIGHT,
    "LunarLander": {"": 0, "a": 1, "w": 2, "d": 3},
    "FrozenLakeEnv": {"a": 0, "s": 1, "d": 2, "w": 3},
    "CliffWalkingEnv": {"w": 0, "d": 1, "s": 2, "a": 3},
    "StochasticChain": {"a": 0, "d": 1},
}


class Keyboard(Protocol):
    """A mapping from pressed keys to actions, with a line of `help` for the player."""

    help: str

    def __call__(self, pressed: Set[str]) -> Any:
        """The action, or None to wait. A key is its character; the arrows are w, a, s and d."""


class TableKeys:
    """A keyboard with an action for each key combination. The longest one that is held wins."""

    def __init__(self, table: Mapping[Any, Any]) -> None:
        self._table = {frozenset(keys): action for keys, action in table.items()}
        singles = sorted(key for keys in self._table if len(keys) == 1 for key in keys)
        self.help = "The keys are " + ", ".join(key.strip() or "space" for key in singles) + "."

    def __call__(self, pressed: Set[str]) -> Any:
        held = [keys for keys in self._table if keys <= pressed]
        return self._table[max(held, key=len)] if held else None


class AxisKeys:
    """A keyboard for continuous actions: a pair of keys takes an entry to its two bounds."""

    def __init__(self, space: spaces.Box, axes: tuple[str, ...] = AXES) -> None:
        self._axes = axes[: space.low.size]
        # An entry without a bound gets a range of 2.
        self._low = np.where(space.bounded_below, space.low, np.minimum(space.high, 1) - 2)
        self._high = np.where(space.bounded_above, space.high, np.maximum(self._low, -1) + 2)
        pairs = ", ".join("/".join(pair) for pair in self._axes)
        self.help = f"The pairs {pairs} lower and raise entries."

    def __call__(self, pressed: Set[str]) -> np.ndarray:
        less = np.reshape([pair[0] in pressed for pair in self._axes], self._low.shape)
        more = np.reshape([pair[1] in pressed for pair in self._axes], self._low.shape)
        at_rest = np.clip(0, self._low, self._high)
        return np.select([less & ~more, more & ~less], [self._low, self._high], at_rest)


def keys_for_space(space: gymnasium.Space[Any], owner: str) -> Keyboard:
    """The default keyboard for an action space. `owner` names it if there is none."""
    if isinstance(space, spaces.Discrete) and space.n <= MOST_KEYS:
        return TableKeys({"1234567890"[i]: int(space.start) + i for i in range(space.n)})
    if isinstance(space, spaces.Box) and space.low.size <= len(AXES):
        return AxisKeys(space)
    raise InputError(
        f"The actions of {owner}, {space}, do not fit a keyboard. That takes up to 10 choices or "
        f"{len(AXES)} continuous entries, or an environment with a keyboard() method."
    )


def keys_for(env: gymnasium.Env[Any, Any]) -> Keyboard:
    """A keyboard for `env`. It is a new one at each call, since a keyboard may have state."""
    name = type(env.unwrapped).__name__
    if env.has_wrapper_attr("keyboard"):
        return env.get_wrapper_attr("keyboard")()
    if isinstance(env.action_space, spaces.Discrete):
        if name in _TABLES:
            return TableKeys(_TABLES[name])
        if env.has_wrapper_attr("get_keys_to_action"):  # Gymnasium's convention, as in Atari
            table = env.get_wrapper_attr("get_keys_to_action")()
            return TableKeys({(): 0, **{_characters(keys): a for keys, a in table.items()}})
    return keys_for_space(env.action_space, name)


def _characters(keys: Any) -> tuple[str, ...]:
    """Gymnasium's name for a key combination, which may hold key codes, as characters."""
    if isinstance(keys, int):
        keys = (keys,)
    return tuple(chr(key % 0x110000) if isinstance(key, int) else key for key in keys)
