"""The controllers of a `CompositeAgent`, whose named members take turns or share the action."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.levels.controllers import AgentController, Controller
from rl_coach_lite.levels.task import LevelBinding

ALL = slice(None)


class MemberShare(NamedTuple):
    """The part of a batch of decisions that falls to one member."""

    rows: np.ndarray | slice
    action_columns: np.ndarray | slice
    directive: np.ndarray  # the member's own, in those rows


def member_weights(weights: Weights, name: str) -> Weights:
    """One member's weights. A composite agent stores them under the member's name and a dot."""
    prefix = f"{name}."
    own_keys = [key for key in weights if key.startswith(prefix)]
    return {key.removeprefix(prefix): weights[key] for key in own_keys}


class CompositeController(Controller):
    """Decides with several named controllers. Each has its own columns of extras and of state."""

    def __init__(self, binding: LevelBinding, members: dict[str, Controller]) -> None:
        super().__init__(binding)
        self.members = members
        self._extras_columns: dict[str, slice] = {}
        self._state_columns: dict[str, slice] = {}
        for name, member in members.items():
            self._extras_columns[name] = slice(self.extras, self.extras + member.extras)
            self._state_columns[name] = slice(self.state, self.state + member.state)
            self.extras += member.extras
            self.state += member.state

    @abstractmethod
    def share(self, name: str, observation: np.ndarray, directive: np.ndarray) -> MemberShare:
        """The part of a batch that the named member decides."""

    def learners(self) -> Iterator[Agent]:
        """The agents of all members that learn."""
        for member in self.members.values():
            yield from member.learners()

    def load(self, weights: Weights, steps: int) -> None:
        """Gives each member its weights."""
        super().load(weights, steps)
        for name, member in self.members.items():
            member.load(member_weights(weights, name), steps)

    def decide(
        self,
        observation: np.ndarray,
        directive: np.ndarray,
        state: np.ndarray,
        rng: np.random.Generator | None,
        heatup: bool = False,
    ) -> Decision:
        """Lets each member decide its share."""
        action = np.empty_like(state, np.float32, shape=(len(state), self.actions.width))
        extras = np.full_like(state, np.nan, np.float32, shape=(len(state), self.extras))
        state = state.copy()
        for name, member in self.members.items():
            rows, action_columns, own_directive = self.share(name, observation, directive)
            if not len(own_directive):
                continue
            own_state = state[rows, self._state_columns[name]]
            decision = member.decide(observation[rows], own_directive, own_state, rng, heatup)
            action[rows, action_columns] = decision.action
            if decision.extras is not None:
                extras[rows, self._extras_columns[name]] = decision.extras
            if decision.state is not None:
                state[rows, self._state_columns[name]] = decision.state
        return Decision(action, extras, state)

    def handed_down(
        self, observation: np.ndarray, directive: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        """Lets each member cut its share of the action to its range."""
        action = action.copy()
        for name, member in self.members.items():
            rows, columns, own_directive = self.share(name, observation, directive)
            own_action = action[rows, columns]
            action[rows, columns] = member.handed_down(observation[rows], own_directive, own_action)
        return action

    def own_transitions(self, name: str, block: Transitions) -> Transitions | None:
        """A member's transitions, as if it were the level's only agent. None if it has none."""
        share = self.share(name, block.observation, block.directive)
        block = block.take(share.rows)
        if not block.size:
            return None
        return block._replace(
            directive=share.directive,
            action=block.action[:, share.action_columns],
            extras=block.extras[:, self._extras_columns[name]],
        )


class SkillsController(CompositeController):
    """A composite agent whose members take turns. The level's `Skill` says whose turn it is."""

    def share(self, name: str, observation: np.ndarray, directive: np.ndarray) -> MemberShare:
        """The whole action, in the rows where it is the member's turn."""
        rows = np.flatnonzero(directive[:, 0] == list(self.members).index(name))
        # A pretrained skill may seek the task's goal, which it reads from the observation.
        own_directive = self.members[name].rule.accept(observation[rows], directive[rows, :0])
        return MemberShare(rows, ALL, own_directive)


class PartsController(CompositeController):
    """A composite agent whose members act together, each on its own key of a `Dict` action."""

    def share(self, name: str, observation: np.ndarray, directive: np.ndarray) -> MemberShare:
        """The member's part of the action, in every row."""
        return MemberShare(ALL, self.members[name].binding.actions.columns, directive)


def learning_controllers(controllers: Iterable[Controller]) -> Iterator[AgentController]:
    """The controller of each agent that learns, among these and their members."""
    for controller in controllers:
        if isinstance(controller, CompositeController):
            yield from learning_controllers(controller.members.values())
        elif isinstance(controller, AgentController) and list(controller.learners()):
            yield controller
