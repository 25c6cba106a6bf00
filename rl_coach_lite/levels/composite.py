"""A `CompositeAgent` at work: named members that take turns, or share the action."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.levels.task import LevelBinding

Index = np.ndarray | slice
ALL = slice(None)


def member_weights(weights: Weights, name: str) -> Weights:
    """A team's weights are its members', each under its name and a dot."""
    parts = (key.partition(".") for key in weights)
    return {rest: weights[f"{name}.{rest}"] for owner, _, rest in parts if owner == name}


class CompositeController(Controller):
    """Each member has its own columns of the extras and of the state."""

    def __init__(self, seat: LevelBinding, members: dict[str, Controller]) -> None:
        super().__init__(seat)
        self.members = members
        self.remembers = any(member.remembers for member in members.values())
        self._columns: dict[str, tuple[slice, slice]] = {}
        for name, member in members.items():
            extras, state = self.extras + member.extras, self.state + member.state
            self._columns[name] = slice(self.extras, extras), slice(self.state, state)
            self.extras, self.state = extras, state

    @abstractmethod
    def share(
        self, name: str, observation: np.ndarray, directive: np.ndarray
    ) -> tuple[Index, Index, np.ndarray]:
        """The rows and the action columns that a member decides, and its directive there."""

    def learners(self) -> Iterator[Agent]:
        return (agent for member in self.members.values() for agent in member.learners())

    def load(self, weights: Weights, steps: int) -> None:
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
        size, state = len(observation), state.copy()
        action = np.empty((size, self.seat.actions.shape.width), np.float32)
        extras = np.full((size, self.extras), np.nan, np.float32)
        for name, member in self.members.items():
            rows, columns, told = self.share(name, observation, directive)
            if not len(told):
                continue
            own_extras, own_state = self._columns[name]
            decision = member.decide(observation[rows], told, state[rows, own_state], rng, heatup)
            action[rows, columns] = decision.action
            if decision.extras is not None:
                extras[rows, own_extras] = decision.extras
            if decision.state is not None:
                state[rows, own_state] = decision.state
        return Decision(action, extras, state)

    def handed_down(
        self, observation: np.ndarray, directive: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        action = action.copy()
        for name, member in self.members.items():
            rows, columns, told = self.share(name, observation, directive)
            action[rows, columns] = member.handed_down(
                observation[rows], told, action[rows, columns]
            )
        return action

    def own_transitions(self, name: str, block: Transitions) -> Transitions | None:
        """A member's decisions, as if it were the level's only agent."""
        rows, columns, told = self.share(name, block.observation, block.directive)
        block = block.take(rows)
        extras = block.extras[:, self._columns[name][0]]
        block = block._replace(directive=told, action=block.action[:, columns], extras=extras)
        return block if block.size else None


class SkillsController(CompositeController):
    """The directive says whose turn it is."""

    def share(
        self, name: str, observation: np.ndarray, directive: np.ndarray
    ) -> tuple[Index, Index, np.ndarray]:
        rows = np.flatnonzero(directive[:, 0] == list(self.members).index(name))
        # A pretrained skill may seek the task's goal, which it reads from the observation.
        return rows, ALL, self.members[name].rule.accept(observation[rows], directive[rows, :0])


class PartsController(CompositeController):
    """Every member acts, on its own key of a Dict action."""

    def share(
        self, name: str, observation: np.ndarray, directive: np.ndarray
    ) -> tuple[Index, Index, np.ndarray]:
        return ALL, self.members[name].seat.actions.columns, directive
