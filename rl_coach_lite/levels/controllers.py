"""What decides for a level: an agent, or the user's function."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.config import UserCode, code_name
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Sketch, Sketching
from rl_coach_lite.exploration.sampling import uniform
from rl_coach_lite.levels.config import Scripted
from rl_coach_lite.levels.task import LevelBinding, LevelTask


class Controller(ABC):
    """Works on raw observations, and gives actions in the units of the space below."""

    extras = state = 0  # as for an `Actor`
    remembers = False  # even its greedy actions depend on its state

    def __init__(self, seat: LevelBinding) -> None:
        self.seat, self.name, self.level = seat, seat.name, seat.level
        self.rule, self.steps_limit = seat.place.rule, seat.place.steps_limit
        self.actions = seat.actions.shape

    def learners(self) -> Iterator[Agent]:
        """The agents in it that learn."""
        return iter(())

    def load(self, weights: Weights, steps: int) -> None:  # noqa: B027
        pass

    @abstractmethod
    def decide(
        self,
        observation: np.ndarray,
        directive: np.ndarray,
        state: np.ndarray,
        rng: np.random.Generator | None,
        heatup: bool = False,
    ) -> Decision:
        """Explores with `rng`, and is greedy without."""

    def handed_down(
        self, observation: np.ndarray, directive: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        """A recorded action, cut to its range."""
        return action

    def sketch(
        self, observation: np.ndarray, directive: np.ndarray, state: np.ndarray
    ) -> Sketch | None:
        """What the first row plans, as points of the goal space."""
        return None


class AgentController(Controller):
    def __init__(self, seat: LevelBinding, agent: Agent) -> None:
        super().__init__(seat)
        self.agent, self.task = agent, LevelTask(seat, agent)
        self.actor = agent.actor(self.task)
        self.extras, self.state = self.actor.extras, self.actor.state
        self.remembers = agent.in_goal_space or bool(getattr(agent, "recurrence", None))

    def learners(self) -> Iterator[Agent]:
        return iter(() if self.seat.frozen else [self.agent])

    def load(self, weights: Weights, steps: int) -> None:
        self.task.load(weights)
        self.actor.load(weights, steps)

    def decide(
        self,
        observation: np.ndarray,
        directive: np.ndarray,
        state: np.ndarray,
        rng: np.random.Generator | None,
        heatup: bool = False,
    ) -> Decision:
        task, mask = self.task, self.task.mask(observation)
        if heatup and rng and not (self.seat.pretrained or task.goal_space):
            return Decision(task.from_agent(uniform(task.actions, len(observation), mask, rng)))
        inputs, rng = task.encode(observation, directive), None if self.seat.frozen else rng
        action, extras, after = self.actor.act(inputs, mask, state, rng)
        action = task.from_agent(action)
        if task.goal_space:
            action = task.goal_space.propose(observation, action)
        return Decision(action, extras, after)

    def handed_down(
        self, observation: np.ndarray, directive: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        return self.task.clipped(action)

    def sketch(
        self, observation: np.ndarray, directive: np.ndarray, state: np.ndarray
    ) -> Sketch | None:
        if not (self.task.goal_space and isinstance(self.actor, Sketching)):
            return None
        sketch = self.actor.sketch(self.task.encode(observation, directive), state)
        return Sketch(*map(self.task.from_agent, sketch))


class ScriptedController(Controller):
    def __init__(self, seat: LevelBinding, script: Scripted) -> None:
        super().__init__(seat)
        self._function = script.function
        if isinstance(self._function, UserCode):
            raise self._function.missing()
        self._name = f"The Scripted function {code_name(self._function)}"
        arguments = ["observation", "directive"][: 1 + bool(self.rule.width)]
        try:
            with suppress(ValueError):  # many built-in functions have no signature
                inspect.signature(self._function).bind(*arguments)
        except TypeError:
            raise InputError(f"{self._name} must take ({', '.join(arguments)}).") from None

    def decide(
        self,
        observation: np.ndarray,
        directive: np.ndarray,
        state: np.ndarray,
        rng: np.random.Generator | None,
        heatup: bool = False,
    ) -> Decision:
        layout, actions = self.seat.spec.observations, self.seat.actions
        chosen = np.empty((len(observation), actions.shape.width), np.float32)
        for row, seen in enumerate(observation):
            told = [directive[row].copy()] if self.rule.width else []
            action = self._function(layout.decode(seen), *told)
            try:
                chosen[row] = actions.encode(action)
            except InputError as error:
                raise InputError(f"{self._name} gave {error}") from None
        return Decision(chosen)
