"""How many threads a run's learners get, where its preset does not say."""

import itertools
import math
from collections.abc import Sequence

from rl_coach_lite.agents.common.config import NetworkAgent
from rl_coach_lite.core.cpus import cpu_count
from rl_coach_lite.graph.schedule import RunSchedule
from rl_coach_lite.levels.composite import learning_controllers
from rl_coach_lite.levels.controllers import AgentController, Controller

# With fewer multiplications in a batch's forward pass, waking a thread costs more than it saves.
WORK_PER_THREAD = 8_000_000
WORK_PER_PIXEL = 256  # about that of the default convolutions
MOST_THREADS = 4
_runs_at_once = 1


def share_cpus(runs_at_once: int) -> None:
    """Says that so many runs have the CPUs of this process between them, as in a sweep."""
    global _runs_at_once
    _runs_at_once = runs_at_once


def free_cpus() -> int:
    """The CPUs that a run in this process can count on."""
    return max(cpu_count() // _runs_at_once, 1)


def choose_threads(controllers: Sequence[Controller], schedule: RunSchedule, cpus: int) -> int:
    """As many as the learners can keep busy: the largest one alone, or all side by side."""
    works = [work for work in map(_work, learning_controllers(controllers)) if work]
    collecting = schedule.slots if schedule.lag else 0
    for_largest = min(max(works, default=0) // WORK_PER_THREAD, cpus - collecting)
    for_all = min(len(works), cpus)
    return min(max(for_largest, for_all, 1), MOST_THREADS)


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
