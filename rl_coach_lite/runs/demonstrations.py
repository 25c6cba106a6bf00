"""Gives the agents of a new run their demonstrations. From then on, checkpoints hold them."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from rl_coach_lite.agents.common.config import (
    Demonstrations,
    ImitatingAgent,
    ScriptedDemonstrations,
)
from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Phase
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.datasets.demonstrations import Demonstration, read_demonstrations
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.graph.agent_trainer import AgentTrainer
from rl_coach_lite.graph.composite_trainer import CompositeTrainer
from rl_coach_lite.graph.evaluation import evaluate
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.levels.binding import naming
from rl_coach_lite.levels.config import Scripted
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.reporting.takes import Demonstrating

log = logging.getLogger(__name__)


def demonstrate(trainers: list[LevelTrainer], preset: Preset) -> None:
    """Reads or plays the demonstrations of each agent that has any, and gives them to it."""
    for trainer in _agent_trainers(trainers):
        agent = trainer.task.agent
        if not (isinstance(agent, ImitatingAgent) and agent.demonstrations):
            continue
        with naming(f"Level {trainer.name!r}", needed=preset.agent is None):
            if trainer.task.span_length:
                raise InputError("Demonstrations lack the steps that OffPolicyCorrection needs.")
            episodes = _episodes_of(agent.demonstrations, trainer.controller, preset)
            for index, episode in enumerate(episodes):
                # Negative streams are those of no environment.
                block = transitions(episode, trainer.controller, stream=-1 - index)
                trainer.observe_demonstration(block)
        log.info(
            "%d demonstrations of %d steps, with mean return %g.",
            len(episodes),
            sum(len(episode.rewards) for episode in episodes),
            np.mean([episode.rewards.sum() for episode in episodes]),
        )


def transitions(episode: Demonstration, controller: Controller, stream: int) -> Transitions:
    """A demonstration as the transitions that a level would have recorded.

    A level that obeys subgoals is taken to have sought, for each `steps_limit` steps, the point
    that the demonstration reached at their end.
    """
    rule = controller.rule
    size = len(episode.actions)
    observation = episode.observations[:-1]
    next_observation = episode.observations[1:]
    end = np.zeros(size, np.uint8)
    end[-1] = End.TERMINATED if episode.terminated else End.TRUNCATED
    if episode.success:
        end[-1] |= End.SUCCEEDED

    kind = controller.level.directive
    obeys_level_above = rule.width and kind is not None and kind.from_above
    limit = controller.steps_limit
    if not obeys_level_above:
        directive = rule.accept(observation, np.zeros((size, 0), np.float32))
    elif isinstance(rule, GoalRule) and limit:
        last_steps = np.minimum((np.arange(size) // limit + 1) * limit, size) - 1
        directive = rule.nearest(rule.achieved(next_observation[last_steps]))
        end[last_steps] |= End.LIMIT
    else:
        raise InputError("Demonstrations name no skill. Give each skill an agent of its own.")

    ones = np.ones(size, np.int32)
    return Transitions(
        stream=stream * ones,
        observation=observation,
        directive=directive,
        action=episode.actions,
        extras=np.full((size, controller.extras), np.nan, np.float32),
        next_observation=next_observation,
        reward=episode.rewards.astype(np.float32),
        duration=ones,
        span=ones,
        end=end,
        below=np.zeros(size, np.uint8),
    )


def _agent_trainers(trainers: Iterable[LevelTrainer]) -> Iterator[AgentTrainer]:
    for trainer in trainers:
        if isinstance(trainer, CompositeTrainer):
            yield from _agent_trainers(trainer.members.values())
        elif isinstance(trainer, AgentTrainer):
            yield trainer


def _episodes_of(
    demonstrations: Demonstrations, controller: Controller, preset: Preset
) -> list[Demonstration]:
    if isinstance(demonstrations, ScriptedDemonstrations):
        return _play_script(demonstrations, controller, preset)
    binding = controller.binding
    spec = replace(binding.spec, action_space=binding.actions.space)
    if binding.context.below:
        spec = replace(spec, name="this level", mask_key="")
    return read_demonstrations(demonstrations, spec)


def _play_script(
    script: ScriptedDemonstrations, controller: Controller, preset: Preset
) -> list[Demonstration]:
    spec = controller.binding.spec
    if controller.binding.actions is not spec.actions:
        raise InputError("A script demonstrates the environment's own actions, not this level's.")
    assert preset.seed is not None
    lineup = Preset(env=preset.env, agent=Scripted(function=script.function), steps=1).lineup
    episodes: list[Demonstration] = []
    recording = Demonstrating(episodes.append)
    with closing(LocalRunner(preset.env, lineup, spec, watchers=[recording])) as runner:
        evaluate(
            runner,
            weights=[{}],
            steps=0,
            episodes=script.episodes,
            seed=derive(preset.seed, "script"),
            phase=Phase.TEST,
        )
    recording.close()
    return episodes
