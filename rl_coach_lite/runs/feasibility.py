"""Tells before training whether a run fits in memory, and whether its levels can ever learn."""

import logging
import math
from collections.abc import Sequence

from rl_coach_lite.agents.common.config import Agent, NetworkAgent
from rl_coach_lite.agents.common.workload import FLOAT_BYTES, Workload
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.schedules import Steps
from rl_coach_lite.directives.task_goal import JudgedGoalRule, TaskGoalRule
from rl_coach_lite.environments.goal_access import BorrowingJudge
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.statistics import observation_wrappers
from rl_coach_lite.graph.events import Listener
from rl_coach_lite.graph.loop import TrainingLoop, heatup_of, round_steps_of
from rl_coach_lite.levels.composite import learning_controllers
from rl_coach_lite.levels.controllers import AgentController, Controller
from rl_coach_lite.runs.limits import check_training

log = logging.getLogger(__name__)
BOOKKEEPING_BYTES = 20  # of a transition: its reward, its duration and its flags


def check_feasible(controllers: Sequence[Controller], spec: Spec, preset: Preset) -> bool:
    """Refuses a run that cannot fit in memory, and warns of one that cannot learn.

    The second is no error, since a short run may be meant as a trial, or be resumed with a higher
    budget. The sizes are lower bounds, so that nothing that would fit is refused.

    Returns:
        Whether it has warned that a level cannot learn.
    """
    learners = list(learning_controllers(controllers))
    agents = [controller.agent for controller in learners]
    heatup = heatup_of(preset, agents)
    round_size = 1
    if all(_has_ordinary_rounds(agent) for agent in agents):
        steps_per_environment = math.ceil(round_steps_of(preset, agents) / preset.env.count)
        round_size = preset.slots * preset.env.count * steps_per_environment
    steps = _round_up(preset.steps, round_size)
    # An episode has at least one step, so this holds for a heat-up in episodes too.
    learning_steps = max(steps - _round_up(heatup.count, round_size), 0)
    workloads = [_workload(learner, spec, steps, learning_steps) for learner in learners]

    round_setting = "`round_steps`" if preset.round_steps or not agents else "`update_every`"
    needs = {f"a round, whose length is {round_setting}": round_size * 2 * _observation_bytes(spec)}
    for learner, workload in zip(learners, workloads, strict=True):
        for setting, size in learner.agent.memory_needs(learner.task, workload).items():
            name = f"`{setting}` of level {learner.name!r}"
            needs[name] = needs.get(name, 0) + size
    check_training(needs)

    if preset.update_budget:
        return False
    if learners and steps and learning_steps == 0:
        log.warning(
            "Nothing will be learned: the heatup of %s %s takes the whole budget of %s steps. "
            "Raise --steps, or lower heatup.",
            f"{heatup.count:,}",
            "steps" if isinstance(heatup, Steps) else "episodes",
            f"{preset.steps:,}",
        )
        return True
    warned = False
    for learner, workload in zip(learners, workloads, strict=True):
        if reason := learner.agent.why_it_cannot_learn(workload):
            log.warning("Level %r will not learn: %s.", learner.name, reason)
            warned = True
    if learners and round_size > preset.steps > 0:
        log.warning(
            "One round is longer than the budget of %s steps, so the run takes %s steps and "
            "learns only at their end. Raise --steps, or lower %s.",
            f"{preset.steps:,}",
            f"{round_size:,}",
            round_setting.strip("`"),
        )
    return warned


def check_goals(controllers: Sequence[Controller], spec: Spec, judge: BorrowingJudge) -> None:
    """Refuses a level that cannot get its goal's rewards, and warns of one that gets wrong ones."""
    for learner in learning_controllers(controllers):
        rule = learner.rule
        if not isinstance(rule, TaskGoalRule):
            continue
        agent = learner.agent
        learns_here = isinstance(agent, NetworkAgent) and _has_ordinary_rounds(agent)
        if learns_here and isinstance(rule, JudgedGoalRule):
            judge.require_access()
        if rule.exceeds_goal_region(spec):
            assert spec.goal_region
            log.warning(
                "The tolerance of level %r reaches further than the goal of %s, whose reach along "
                "its axes is %s. So the level is rewarded where the task is not solved. Leave out "
                "the tolerance, and compute_reward decides.",
                learner.name,
                spec.name,
                spec.goal_region.half_widths,
            )
        if spec.info_goal and (wrappers := observation_wrappers(spec.wrapper_statistics)):
            raise InputError(
                f"Level {learner.name!r} seeks the goal in info[{spec.info_goal.key!r}], but "
                f"{wrappers} rescales the observations that it is compared with. Replace the "
                "wrapper by filters=[NormalizeObservation()]."
            )


class UntrainedLevels(Listener):
    """Warns at the end of the budget of networks that never got an update.

    How often an upper level decides, or how long episodes last, shows only in training.
    """

    def __init__(self, loop: TrainingLoop) -> None:
        self._loop = loop

    def close(self) -> None:
        loop = self._loop
        if not loop.budget_is_spent or not loop.counters.steps:
            return
        for level in loop.levels:
            has_networks = any(isinstance(a, NetworkAgent) for a in level.controller.learners())
            if has_networks and level.updates == 0:
                log.warning(
                    "Level %r has not learned: it made too few decisions for its first update. "
                    "Raise --steps, or lower heatup, its update_every or its batch_size.",
                    level.name,
                )


def _has_ordinary_rounds(agent: Agent) -> bool:
    """False for an agent that learns from its rollout requests alone, as evolution does."""
    return getattr(agent, "has_ordinary_rounds", True)


def _round_up(steps: int, round_size: int) -> int:
    return math.ceil(steps / round_size) * round_size


def _observation_bytes(spec: Spec) -> int:
    return spec.observations.width * spec.observations.dtype.itemsize


def _workload(learner: AgentController, spec: Spec, steps: int, learning_steps: int) -> Workload:
    task = learner.task
    columns = learner.rule.width + task.actions.width + learner.extras
    other_bytes = FLOAT_BYTES * columns + BOOKKEEPING_BYTES
    transition_bytes = 2 * _observation_bytes(spec) + other_bytes
    replay_bytes = transition_bytes
    if task.frames:  # each is kept once, so a transition may add just one
        smallest_frame = min(frame.stop - frame.start for frame in task.frames)
        replay_bytes = 2 * task.frames[0].start + smallest_frame + other_bytes
    return Workload(steps, learning_steps, transition_bytes, replay_bytes)
