"""Which model of the environment a learner gets."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rl_coach_lite.core.config import Config, FixedOnResume


class WorldModel(Config):
    """A copy of the environment to simulate in, which is true, inaccurate or learned."""

    kind: Annotated[
        Literal["true", "inaccurate", "learned_dynamics", "learned_dynamics_and_reward"],
        FixedOnResume("the stored model is of that kind"),
    ]
    error: Annotated[float, Field(ge=0, lt=1)] | None = None
    """For "inaccurate": a coin flip makes each parameter 1 + error or 1 - error times itself."""
    parameters: tuple[str, ...] | None = None
    """Those parameters, as attributes of the unwrapped environment, in place of its own list."""
    seed: Annotated[NonNegativeInt | None, FixedOnResume("the stored model was made with it")] = (
        None
    )
    """Of the coin flips and the first weights. By default it follows from the run's."""
    hidden: Annotated[tuple[PositiveInt, ...], FixedOnResume("it shapes the stored networks")] = (
        64,
        64,
    )
    """This and the rest are for the learned kinds."""
    updates: PositiveInt = 400
    """Gradient steps of each refit."""
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 3e-3
    capacity: PositiveInt = 50_000
    """The newest real transitions that are kept."""

    def model_post_init(self, context: object) -> None:
        if self.kind == "inaccurate" and self.error is None:
            raise ValueError("the kind 'inaccurate' needs error, from 0 up to but not 1")
        if self.kind != "inaccurate" and (self.error or self.parameters):
            raise ValueError(
                f"error and parameters are for the kind 'inaccurate', not {self.kind!r}"
            )

    @property
    def learns(self) -> bool:
        return self.kind.startswith("learned")
