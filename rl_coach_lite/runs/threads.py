"""How many threads a run's learners get, where its preset does not say."""

import itertools
import math
from collections.abc import Sequence

from rl_coach_lite.agents.common.config import NetworkAgent
from rl_coach_lite.graph.schedule import RunSchedule
from rl_coach_lite.levels.composite import learning_controllers
from rl_coach_lite.levels.controllers import AgentController, Controller

# With fewer multiplications in a batch's forward pass, waking a thread costs more than it saves.
WORK_PER_THREAD = 8_000_000
WORK_PER_PIXEL = 256  # about that of the default convolutions
MOST_THREADS = 4


def choose_threads(controllers: Sequence[Controller], schedule: RunSchedule, cpus: int) -> int:
    """As many as the largest learner can keep busy, of the CPUs that are free while it learns."""
    work = max(map(_work, learning_controllers(controllers)), default=0)
    collecting = schedule.slots if schedule.lag else 0
    return max(min(work // WORK_PER_THREAD, cpus - collecting, MOST_THREADS), 1)


def _work(controller: AgentController) -> int:
    """About how many multiplications one batch takes on its way through one network."""
    agent = controller.agent
    if not isinstance(agent, NetworkAgent):
        return 0
    vector, *images = controller.task.inputs
    widths = [vector[0], *agent.hidden]
    dense = sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
    pixels = sum(math.prod(shape) for shape in images)
    return agent.batch_size * (dense + WORK_PER_PIXEL * pixels)
