"""What a level is told to do. A kind is plain data; bound to an observation, it is a `Rule`."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.spec import Spec


class Rule:
    """A directive kind's pure functions over batches of observation rows.

    This base is the rule of a level without a directive: it earns the environment's reward.
    """

    width = 0
    """Columns of a directive, which stays the same for a whole attempt."""
    space: Space[Any] = spaces.Discrete(1)
    """The action space of the level above."""
    hidden: tuple[str, ...] = ()
    """Observation keys that no level sees by default, since the directive stands for them."""
    reachable = False
    """`check` or `verdict` can say that a directive is reached."""
    weights: Weights = {}  # noqa: RUF012  (it is replaced, never changed)
    """What it has learned, if it learns. They travel and are saved with its level's weights."""

    def learn(self, block: Transitions) -> Weights:
        """The next `weights`, after one job's decisions of its level."""
        return self.weights

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The directive that an action of the level above stands for."""
        return action[:, : self.width]

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The directive as network inputs."""
        return directive

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """`End` flags of the rows that must hand back, or None if none must."""
        return None

    def verdict(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """Further `End` flags for attempts that are over anyway."""
        return None

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """See `Task.pay`. `block.reward` has been through the level's filters."""
        return block.reward, np.where(block.end & End.TERMINATED, 0, np.float32(discount))

    def value_range(self, discount: float) -> tuple[float, float] | None:
        return None


class Directive(Config):
    from_above: ClassVar[bool] = True
    """It is chosen by the level above, and not read from the observation."""

    @abstractmethod
    def bind(self, spec: Spec) -> Rule: ...


def number_for_each(
    function: Callable[..., Any], what: str, layout: ObservationLayout, *observations: np.ndarray
) -> np.ndarray:
    """Calls a user's function on batches of observations."""
    values, size = np.asarray(function(*map(layout.decode, observations))), len(observations[0])
    if values.size != size or values.dtype.kind not in "fiub":
        raise InputError(
            f"{what} must give one number for each of a batch of observations. For {size} it gave "
            f"{values!r:.80}."
        )
    return values.ravel()
