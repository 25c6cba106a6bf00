"""`load`: the policy of a checkpoint."""

from rl_coach_lite.config.lookup import PresetSource
from rl_coach_lite.core.seeding import preserved_global_generators
from rl_coach_lite.levels.policy import Policy
from rl_coach_lite.runs.sources import RunSource
from rl_coach_lite.runs.trained import LoadedPolicy, Trained


@preserved_global_generators()
def load(
    source: RunSource, preset: PresetSource | None = None, *, player: str | None = None
) -> Policy:
    """Loads a trained policy, to act with in a loop of your own.

    It needs neither the environment nor, unless the networks are your own Keras models, TensorFlow.

    Args:
        source: The result of `train`; or a run's folder or store, which "@STEP" or "@best" may
            follow.
        preset: The run's preset, if its levels use your own code and `source` is not a result of
            this process. Stored data never loads code.
        player: In a game in which several policies learn, the name of a player or of its policy.

    Returns:
        Every level, with its filters and action scaling.

    Raises:
        InputError: There is no such checkpoint, or it names code that `preset` does not hold.

    Example:
        ```python
        policy = coach.load("experiments/rooms@best")
        policy.reset()
        action = policy.act(observation)
        ```
    """
    return LoadedPolicy(Trained(source, preset), player)
