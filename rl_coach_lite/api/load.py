"""`load`: the policy of a checkpoint."""

from rl_coach_lite.config.lookup import (
    PresetSource,
)
from rl_coach_lite.levels.policy import Policy
from rl_coach_lite.runs.sources import Location
from rl_coach_lite.runs.trained import Trained


def load(source: Location, preset: PresetSource | None = None) -> Policy:
    """The policy of a checkpoint. `preset` is needed only if its levels use your own code."""
    trained = Trained(source, preset)
    return Policy(trained.config.stack, trained.spec, trained.weights, trained.steps)
