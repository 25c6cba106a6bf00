"""Gives the agents of a new run their demonstrations. From then on, checkpoints hold them."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from rl_coach_lite.agents.common.config import ImitatingAgent, ScriptedDemonstrations
from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Phase
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.datasets.demonstrations import Demonstration, read_demonstrations
from rl_coach_lite.directives.goals import GoalRule
from rl_coach_lite.graph.agent_trainer import AgentTrainer
from rl_coach_lite.graph.composite_trainer import CompositeTrainer
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.graph.loop import evaluate
from rl_coach_lite.levels.binding import naming
from rl_coach_lite.levels.config import Level, Scripted
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.reporting.takes import Demonstrating

log = logging.getLogger(__name__)


def demonstrate(trainers: list[LevelTrainer], preset: Preset) -> None:
    for trainer in _agents(trainers):
        agent = trainer.task.agent
        if not (isinstance(agent, ImitatingAgent) and agent.demonstrations):
            continue
        with naming(f"Level {trainer.name!r}", preset.agent is None):
            if trainer.task.span_length:
                raise InputError("Demonstrations lack the steps that OffPolicyCorrection needs.")
            seat = trainer.controller.seat
            if isinstance(agent.demonstrations, ScriptedDemonstrations):
                episodes = _scripted(agent.demonstrations, trainer.controller, preset)
            else:
                spec = replace(seat.spec, action_space=seat.actions.space)
                spec = replace(spec, name="this level", mask_key="") if seat.place.below else spec
                episodes = read_demonstrations(agent.demonstrations, spec)
            for index, shown in enumerate(episodes):
                trainer.observe_demonstration(transitions(shown, trainer.controller, -1 - index))
        steps, mean = (
            sum(len(e.rewards) for e in episodes),
            np.mean([e.rewards.sum() for e in episodes]),
        )
        log.info("%d demonstrations of %d steps, with mean return %g.", len(episodes), steps, mean)


def transitions(shown: Demonstration, controller: Controller, stream: int) -> Transitions:
    """A level that obeys subgoals is taken to have sought the point where each attempt ends."""
    rule, size = controller.rule, len(shown.actions)
    before, after = shown.observations[:-1], shown.observations[1:]
    end, ones = np.zeros(size, np.uint8), np.ones(size, np.int32)
    end[-1] = (
        End.TERMINATED if shown.terminated else End.TRUNCATED
    ) | End.SUCCEEDED * shown.success
    if not (rule.width and controller.level.directive and controller.level.directive.from_above):
        directive = rule.accept(before, np.zeros((size, 0), np.float32))
    elif isinstance(rule, GoalRule) and (limit := controller.steps_limit):
        lasts = np.minimum((np.arange(size) // limit + 1) * limit, size) - 1
        directive = rule.nearest(rule.achieved(after[lasts]))
        end[lasts] |= End.LIMIT
    else:
        raise InputError("Demonstrations name no skill. Give each skill an agent of its own.")
    return Transitions(
        stream=stream * ones,
        observation=before,
        directive=directive,
        action=shown.actions,
        extras=np.full((size, controller.extras), np.nan, np.float32),
        next_observation=after,
        reward=shown.rewards.astype(np.float32),
        duration=ones,
        span=ones,
        end=end,
        below=np.zeros(size, np.uint8),
    )


def _agents(trainers: list[LevelTrainer]) -> Iterator[AgentTrainer]:
    for trainer in trainers:
        if isinstance(trainer, CompositeTrainer):
            yield from _agents(list(trainer.members.values()))
        elif isinstance(trainer, AgentTrainer):
            yield trainer


def _scripted(
    script: ScriptedDemonstrations, controller: Controller, preset: Preset
) -> list[Demonstration]:
    spec, episodes = controller.seat.spec, list[Demonstration]()
    if controller.seat.actions is not spec.actions:
        raise InputError("A script demonstrates the environment's own actions, not this level's.")
    levels = {"script": Level(agent=Scripted(function=script.function))}
    recording = Demonstrating(episodes.append)
    with closing(LocalRunner(preset.env, levels, spec, watchers=[recording])) as runner:
        evaluate(runner, [{}], 0, script.episodes, derive(preset.seed or 0, "script"), Phase.TEST)
    recording.close()
    return episodes
