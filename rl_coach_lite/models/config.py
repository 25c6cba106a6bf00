"""Which model of the environment a learner gets."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.markers import FixedOnResume

_MADE_THE_MODEL = FixedOnResume("the stored model was made with it")
_SHAPES_THE_NETWORKS = FixedOnResume("it shapes the stored networks")


class WorldModel(Config):
    """A copy of the environment to simulate in, which is true, inaccurate or learned."""

    kind: Annotated[
        Literal["true", "inaccurate", "learned_dynamics", "learned_dynamics_and_reward"],
        FixedOnResume("the stored model is of that kind"),
    ]
    """Whether the model is the true environment, an inaccurate copy of it, or learned."""
    error: Annotated[float, Field(ge=0, lt=1)] | None = None
    """For "inaccurate": a coin flip makes each parameter 1 + error or 1 - error times itself."""
    parameters: tuple[str, ...] | None = None
    """For "inaccurate": the attributes of the unwrapped environment to change, in place of its
    own list."""
    seed: Annotated[NonNegativeInt | None, _MADE_THE_MODEL] = None
    """The seed of the coin flips and the first weights. By default it follows from the run's."""
    hidden: Annotated[tuple[PositiveInt, ...], _SHAPES_THE_NETWORKS] = (64, 64)
    """Units in each hidden layer of a learned model."""
    updates: PositiveInt = 400
    """Gradient steps each time that a learned model is fitted."""
    batch_size: PositiveInt = 128
    """Transitions in each of those gradient steps."""
    learning_rate: PositiveFloat = 3e-3
    """The size of Adam's steps for a learned model."""
    capacity: PositiveInt = 50_000
    """How many of the newest real transitions a learned model is fitted to."""

    def model_post_init(self, context: object) -> None:
        if self.kind == "inaccurate" and self.error is None:
            raise ValueError("the kind 'inaccurate' needs error, from 0 up to but not 1")
        if self.kind != "inaccurate" and (self.error or self.parameters):
            raise ValueError(
                f"error and parameters are for the kind 'inaccurate', not {self.kind!r}"
            )

    @property
    def learns(self) -> bool:
        """Whether the model is fitted to the run's transitions."""
        return self.kind.startswith("learned")
