"""Refuses at the start a run that the machine's memory cannot hold."""

import gc
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rl_coach_lite.agents.common.config import NetworkAgent, ReplayAgent
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.distributed.launch import Placement
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.composite import CompositeController
from rl_coach_lite.levels.controllers import AgentController, Controller
from rl_coach_lite.memories.ring import DEFAULT_BYTES, DEFAULT_ROWS

MOST_ENVIRONMENTS = 2**16
WORKER_BYTES, TRAINER_BYTES = 60 * 2**20, 500 * 2**20  # at least, for their imports
LARGE_BYTES = 2**25  # learners that are worth a garbage collection, of about 0.3 seconds
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory() -> int:
    """In bytes: the machine's, or the container's if that is less."""
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else ""
    return min(whole, int(limit)) if limit.isdigit() else whole


def require(needed: float, what: str, advice: str) -> None:
    if needed > memory():
        raise InputError(
            f"{what} would need at least {needed / 2**30:,.1f} GB of memory, and there are "
            f"{memory() / 2**30:,.1f} GB. {advice}"
        )


def check_processes(preset: Preset, placement: Placement) -> None:
    if (count := preset.slots * preset.env.count) > MOST_ENVIRONMENTS:
        raise InputError(
            f"A run has at most {MOST_ENVIRONMENTS:,} environments (slots times env.count), and "
            f"this one has {count:,}."
        )
    if placement.launcher == "local":
        apart = count if preset.env.own_process or preset.env.restarts else 0
        processes = placement.workers + apart
        needed = TRAINER_BYTES + processes * WORKER_BYTES
        require(needed, f"{processes:,} processes", "Lower -n or env.count.")


def check_learners(controllers: Sequence[Controller], spec: Spec, steps: int) -> None:
    """The sizes are lower bounds, so that nothing that would fit is refused."""
    needs = [need for level in controllers for need in _needs(level, spec, steps)]
    total = sum(size for size, _ in needs)
    if needs:
        require(total, "The learners", f"Most of it is for {max(needs)[1]}: lower that.")
    if total > LARGE_BYTES:
        gc.collect()  # earlier runs' learners lie in cycles, which Python frees only now and then


def _needs(level: Controller, spec: Spec, steps: int) -> Iterator[tuple[int, str]]:
    if isinstance(level, CompositeController):
        for member in level.members.values():
            yield from _needs(member, spec, steps)
    if not isinstance(level, AgentController) or level.seat.frozen:
        return
    agent, task, owner = level.agent, level.task, f"of level {level.name!r}"
    observation = spec.observations.width * spec.observations.dtype.itemsize
    if isinstance(agent, NetworkAgent) and not agent.model:
        widths = (task.inputs[0][0], *agent.hidden)
        weights = sum(a * b for a, b in zip(widths, agent.hidden, strict=False))
        yield 16 * weights, f"`hidden` {owner}"  # float32, with a gradient and Adam's two moments
    if isinstance(agent, ReplayAgent):
        row = 2 * observation
        if task.frames:  # each is kept once, so a transition may add just one
            row = 2 * task.frames[0].start + min(span.stop - span.start for span in task.frames)
        row += 4 * (level.rule.width + task.actions.width + level.extras) + 20
        capacity = agent.memory.capacity or min(DEFAULT_ROWS, DEFAULT_BYTES // row, steps)
        yield capacity * row, f"`memory.capacity` {owner}"
