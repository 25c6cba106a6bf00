"""The learning side of a `CompositeAgent`: each member learns from its own transitions."""

from collections.abc import Mapping

import numpy as np

from rl_coach_lite.agents.common.rollout_requests import requests_rollouts
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Saver, State
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.graph.agent_trainer import AgentTrainer
from rl_coach_lite.graph.events import Health
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.graph.rollout_trainer import RolloutTrainer
from rl_coach_lite.levels.composite import CompositeController, member_weights
from rl_coach_lite.levels.controllers import AgentController, Controller


def trainer_for(controller: Controller, seed: int) -> LevelTrainer:
    if isinstance(controller, CompositeController):
        return CompositeTrainer(controller, seed)
    if isinstance(controller, AgentController) and not controller.seat.frozen:
        kind = RolloutTrainer if requests_rollouts(controller.agent) else AgentTrainer
        return kind(controller, np.random.default_rng(seed))
    return LevelTrainer(controller)


class _Together:
    """Several savers as one."""

    def __init__(self, savers: Mapping[str, Saver]) -> None:
        self._savers = savers

    def state(self) -> State:
        return {name: saver.state() for name, saver in self._savers.items()}

    def restore(self, state: State) -> None:
        for name, saver in self._savers.items():
            saver.restore(state[name])


class CompositeTrainer(LevelTrainer):
    def __init__(self, team: CompositeController, seed: int) -> None:
        super().__init__(team)
        self._team = team
        self.members = {
            name: trainer_for(member, derive(seed, name)) for name, member in team.members.items()
        }
        self.networks = _Together({name: m.networks for name, m in self.members.items()})
        self._published: list[Weights] = []

    @property
    def updates(self) -> int:
        return sum(member.updates for member in self.members.values())

    def take(self, weights: Weights, networks: State) -> None:
        if networks.keys() != self.members.keys():
            raise InputError(f"The stored level is not made of the agents {list(self.members)}.")
        for name, member in self.members.items():
            if not member.pinned:
                member.take(member_weights(weights, name), networks[name])

    def load_filters(self, weights: Weights) -> None:
        for name, member in self.members.items():
            member.load_filters(member_weights(weights, name))

    def observe_below(self, block: Transitions) -> None:
        for member in self.members.values():
            member.observe_below(block)

    def emulate_step_on_trainer(self, block: Transitions | None, steps: int, learn: bool) -> None:
        super().emulate_step_on_trainer(block, steps, learn)
        for name, member in self.members.items():
            if own := block and self._team.own_transitions(name, block):
                member.emulate_step_on_trainer(own, int(own.duration.sum()), learn)

    def train(self, steps: int) -> None:
        for member in self.members.values():
            member.train(steps)

    def sync(self) -> None:
        for member in self.members.values():
            member.sync()
        published = [member.weights for member in self.members.values()]
        if list(map(id, published)) != list(map(id, self._published)):
            self._published = published
            self.weights = {
                f"{name}.{key}": value
                for name, member in self.members.items()
                for key, value in member.weights.items()
            }

    def report(self) -> list[Health]:
        return super().report() + [row for m in self.members.values() for row in m.report()]

    def state(self) -> State:
        return {**super().state(), "members": _Together(self.members).state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        _Together(self.members).restore(state["members"])
