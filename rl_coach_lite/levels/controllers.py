"""Controllers, which make a level's decisions: with an agent, or with the user's function."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.config_data import UserCode, code_name
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Sketch, Sketching
from rl_coach_lite.core.skill_use import SkillCounts
from rl_coach_lite.exploration.sampling import uniform
from rl_coach_lite.levels.config import Scripted
from rl_coach_lite.levels.task import LevelBinding, LevelTask


class Controller(ABC):
    """What decides for a level. It takes raw observations, and acts in the units of the space."""

    extras = 0
    """The number of columns that a decision passes to the learner."""
    state = 0
    """The number of columns that a decision passes to the next one."""
    has_plan = False
    """Whether `sketch` gives a plan."""

    def __init__(self, binding: LevelBinding) -> None:
        self.binding = binding
        self.name = binding.name
        self.level = binding.level
        self.rule = binding.context.rule
        self.steps_limit = binding.context.steps_limit
        self.actions = binding.actions.shape

    def learners(self) -> Iterator[Agent]:
        """The agents in this controller that learn."""
        return iter(())

    def load(self, weights: Weights, steps: int) -> None:
        """Takes the weights to act with, which were published `steps` into the run."""
        self.binding.helpers.load(weights)

    @abstractmethod
    def decide(
        self,
        observation: np.ndarray,
        directive: np.ndarray,
        state: np.ndarray,
        rng: np.random.Generator | None,
        heatup: bool = False,
    ) -> Decision:
        """Decides for a batch of rows. It explores with `rng`, and is greedy without."""

    def handed_down(
        self, observation: np.ndarray, directive: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        """The action that the level below gets: the recorded one, cut to its range."""
        return action

    def sketch(
        self, observation: np.ndarray, directive: np.ndarray, state: np.ndarray
    ) -> Sketch | None:
        """What the first row plans, as points of the goal space, if there is a plan to draw."""
        return None


def new_skill_counts(controllers: Iterable[Controller]) -> dict[str, SkillCounts]:
    """Empty counts for each level that obeys skills, by its name."""
    return {
        level.name: SkillCounts(level.rule.names, level.rule.reachable_names)
        for level in controllers
        if level.rule.names
    }


class AgentController(Controller):
    """Decides with the actor of one agent."""

    def __init__(self, binding: LevelBinding, agent: Agent) -> None:
        super().__init__(binding)
        self.agent = agent
        self.task = LevelTask(binding, agent)
        self.actor = agent.actor(self.task)
        self.extras = self.actor.extras
        self.task.extras = self.extras
        self.state = self.actor.state
        self.has_plan = isinstance(self.actor, Sketching)
        self._frozen = binding.frozen
        self._heats_up_randomly = not (binding.pretrained or self.task.coordinates)

    def learners(self) -> Iterator[Agent]:
        """The agent, unless it is frozen."""
        if not self._frozen:
            yield self.agent

    def load(self, weights: Weights, steps: int) -> None:
        """See `Controller.load`."""
        super().load(weights, steps)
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
        """See `Controller.decide`."""
        task = self.task
        mask = task.mask(observation)
        if heatup and rng and self._heats_up_randomly:
            action = uniform(task.actions, len(observation), mask, rng)
            return Decision(task.scaling.from_agent(action))
        if self._frozen:
            rng = None
        inputs = task.encode(observation, directive)
        action, extras, next_state = self.actor.act(inputs, mask, state, rng)
        action = task.scaling.from_agent(action)
        if task.coordinates:
            action = task.coordinates.to_action(observation, action)
        return Decision(action, extras, next_state)

    def handed_down(
        self, observation: np.ndarray, directive: np.ndarray, action: np.ndarray
    ) -> np.ndarray:
        """See `Controller.handed_down`."""
        return self.task.scaling.clipped(action)

    def sketch(
        self, observation: np.ndarray, directive: np.ndarray, state: np.ndarray
    ) -> Sketch | None:
        """See `Controller.sketch`."""
        if not isinstance(self.actor, Sketching):
            return None
        return self._scaled(self.actor.sketch(self.task.encode(observation, directive), state))

    def _scaled(self, sketch: Sketch) -> Sketch:
        scaled = self.task.scaling.from_agent
        later = tuple(map(self._scaled, sketch.later))
        return Sketch(scaled(sketch.edges), scaled(sketch.path), sketch.situation, later)


class ScriptedController(Controller):
    """Decides with the function of a `Scripted` level, one observation at a time."""

    def __init__(self, binding: LevelBinding, script: Scripted) -> None:
        super().__init__(binding)
        self._function = script.function
        if isinstance(self._function, UserCode):
            raise self._function.missing()
        self._label = f"The Scripted function {code_name(self._function)}"
        self._check_signature()

    def decide(
        self,
        observation: np.ndarray,
        directive: np.ndarray,
        state: np.ndarray,
        rng: np.random.Generator | None,
        heatup: bool = False,
    ) -> Decision:
        """See `Controller.decide`."""
        layout = self.binding.spec.observations
        actions = np.empty((len(observation), self.actions.width), np.float32)
        for row in range(len(observation)):
            arguments = [layout.decode(observation[row])]
            if self.rule.width:
                arguments.append(directive[row].copy())
            action = self._function(*arguments)
            try:
                actions[row] = self.binding.actions.encode(action)
            except InputError as error:
                raise InputError(f"{self._label} gave {error}") from None
        return Decision(actions)

    def _check_signature(self) -> None:
        arguments = ["observation", "directive"] if self.rule.width else ["observation"]
        try:
            inspect.signature(self._function).bind(*arguments)
        except ValueError:
            return  # many built-in functions have no signature
        except TypeError:
            raise InputError(f"{self._label} must take ({', '.join(arguments)}).") from None
