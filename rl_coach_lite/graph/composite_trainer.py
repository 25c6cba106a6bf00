"""The trainer of a `CompositeAgent`, and the choice of a trainer for any level."""

from collections.abc import Mapping

from rl_coach_lite.agents.common.rollout_requests import requests_rollouts
from rl_coach_lite.core.dataset import DataRound, Dataset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Saver, State
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.graph.agent_trainer import AgentTrainer
from rl_coach_lite.graph.events import Health
from rl_coach_lite.graph.fixed_trainer import FixedTrainer
from rl_coach_lite.graph.level_trainer import LevelTrainer, same_objects
from rl_coach_lite.graph.rollout_trainer import RolloutTrainer
from rl_coach_lite.levels.composite import CompositeController, member_weights
from rl_coach_lite.levels.controllers import AgentController, Controller


def trainer_for(controller: Controller, seed: int) -> LevelTrainer:
    """A new trainer of the kind that the level needs. All its draws follow from `seed`."""
    if isinstance(controller, CompositeController):
        return CompositeTrainer(controller, seed)
    if not isinstance(controller, AgentController) or controller.binding.frozen:
        return FixedTrainer(controller, seed)
    if requests_rollouts(controller.agent):
        return RolloutTrainer(controller, seed)
    return AgentTrainer(controller, seed)


class _SaverGroup:
    """Several savers as one, whose state has each one's under its name."""

    def __init__(self, savers: Mapping[str, Saver]) -> None:
        self._savers = savers

    def state(self) -> State:
        return {name: saver.state() for name, saver in self._savers.items()}

    def restore(self, state: State) -> None:
        for name, saver in self._savers.items():
            saver.restore(state[name])


class CompositeTrainer(LevelTrainer):
    """Has a trainer for each member, which learns from that member's own transitions."""

    def __init__(self, controller: CompositeController, seed: int) -> None:
        super().__init__(controller, seed)
        self._composite = controller
        self.members = {
            name: trainer_for(member, derive(seed, name))
            for name, member in controller.members.items()
        }
        self.agent_networks = _SaverGroup(
            {name: member.networks for name, member in self.members.items()}
        )
        self._member_weights: list[Weights] = []  # those that `_agent_weights` holds
        self._agent_weights: Weights = {}

    @property
    def updates(self) -> int:
        """The gradient steps of all members."""
        return sum(member.updates for member in self.members.values())

    def take_agent(self, weights: Weights, networks: State) -> None:
        """Starts each member from the stored one of its name, unless it is pinned."""
        if networks.keys() != self.members.keys():
            raise InputError(f"The stored level is not made of the agents {list(self.members)}.")
        for name, member in self.members.items():
            if not member.pinned:
                member.take(member_weights(weights, name), networks[name])

    def load_filters(self, weights: Weights) -> None:
        """See `LevelTrainer.load_filters`."""
        for name, member in self.members.items():
            member.load_filters(member_weights(weights, name))

    def observe_below(self, block: Transitions) -> None:
        """See `LevelTrainer.observe_below`."""
        for member in self.members.values():
            member.observe_below(block)

    def emulate_step_on_trainer(self, block: Transitions | None, steps: int, learn: bool) -> None:
        """Gives each member the decisions that it made, and the steps that they took."""
        super().emulate_step_on_trainer(block, steps, learn)
        if block is None:
            return
        for name, member in self.members.items():
            own = self._composite.own_transitions(name, block)
            if own is not None:
                member.emulate_step_on_trainer(own, int(own.duration.sum()), learn)

    def train(self, steps: int) -> None:
        """See `LevelTrainer.train`."""
        for member in self.members.values():
            member.train(steps)
        super().train(steps)

    def use_data(self, data: Dataset) -> list[str]:
        """See `LevelTrainer.use_data`."""
        names = super().use_data(data)
        for member in self.members.values():
            names += member.use_data(data)
        return names

    def measure_data(self, data: Dataset) -> None:
        """See `LevelTrainer.measure_data`."""
        for member in self.members.values():
            member.measure_data(data)

    def learn_from_data(self, data_round: DataRound) -> None:
        """See `LevelTrainer.learn_from_data`."""
        for member in self.members.values():
            member.learn_from_data(data_round)
        super().learn_from_data(data_round)

    def publish_agent(self) -> Weights:
        """The members' weights, each under its name and a dot."""
        for member in self.members.values():
            member.sync()
        newest = [member.weights for member in self.members.values()]
        if not same_objects(newest, self._member_weights):
            self._member_weights = newest
            self._agent_weights = {
                f"{name}.{key}": array
                for name, member in self.members.items()
                for key, array in member.weights.items()
            }
        return self._agent_weights

    def health(self) -> list[Health]:
        """See `LevelTrainer.health`."""
        rows = super().health()
        for member in self.members.values():
            rows += member.health()
        return rows

    def begin_period(self) -> None:
        """See `LevelTrainer.begin_period`."""
        super().begin_period()
        for member in self.members.values():
            member.begin_period()

    def state(self) -> State:
        """See `LevelTrainer.state`."""
        return {**super().state(), "members": _SaverGroup(self.members).state()}

    def restore(self, state: State) -> None:
        """See `LevelTrainer.restore`."""
        super().restore(state)
        _SaverGroup(self.members).restore(state["members"])
