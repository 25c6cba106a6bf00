"""What a run will ask of an agent, as far as that is known before it starts."""

from typing import NamedTuple

FLOAT_BYTES = 4


class Workload(NamedTuple):
    """The size of a run, from which an agent tells its memory and whether it can learn at all.

    Attributes:
        steps: The primitive steps that the run will have taken. No level makes more decisions.
        learning_steps: At most so many of those come after the heat-up.
        transition_bytes: The size of one of the level's transitions, as it is collected.
        replay_bytes: The least that one adds to a replay memory, which keeps each frame once.
    """

    steps: int
    learning_steps: int
    transition_bytes: int
    replay_bytes: int
