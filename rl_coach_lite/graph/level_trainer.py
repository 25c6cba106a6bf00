"""The base of a level's trainer, which takes in its transitions and publishes its weights."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rl_coach_lite.core.dataset import DataRound, Dataset
from rl_coach_lite.core.jobs import Result, Weights
from rl_coach_lite.core.protocols import Saver, State
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.statistics import statistics_in
from rl_coach_lite.graph.events import Health
from rl_coach_lite.graph.helper_trainer import FrozenHelper, HelperTrainer
from rl_coach_lite.graph.learning import Measures
from rl_coach_lite.levels.controllers import Controller, new_skill_counts
from rl_coach_lite.levels.helpers import PREFIX, helper_weights
from rl_coach_lite.relabeling.subgoal_tests import failed_tests


class LevelTrainer(ABC):
    """The trainer's side of one level, or of one member of a composite agent.

    This base counts the level's health and trains its helper networks. A subclass does the same
    for what decides there. The trainer is also the saver of all but the level's networks.

    Attributes:
        weights: What the level acts with, as of the last `sync`.
        agent_networks: The saver of the agent's networks. A subclass sets it.
        wrapper_statistics: Those of the environment's wrappers, which a top level publishes.
        pinned: Whether it has a source of its own, which `--weights-only` does not replace.
    """

    agent_networks: Saver

    def __init__(self, controller: Controller, seed: int) -> None:
        self.controller = controller
        self.name = controller.name
        self.weights: Weights = {}
        self.wrapper_statistics: Weights = {}
        self.pinned = False
        self.measures = Measures(self.name)
        self.helpers: dict[str, FrozenHelper] = {}
        for name, helper in controller.binding.helpers.own.items():
            if controller.binding.frozen:
                self.helpers[name] = FrozenHelper(helper)
            else:
                rng = np.random.default_rng(derive(seed, "helper", name))
                self.helpers[name] = HelperTrainer(helper, rng, self.measures)
        self._counts: Counter[str] = Counter()
        self._skill_counts = new_skill_counts([controller]).get(self.name)
        self._published: list[Weights] = []  # the parts from which `weights` was made

    @property
    def networks(self) -> Saver:
        """The saver of every network: the agent's and the helpers'."""
        return _NetworksSaver(self)

    @property
    def updates(self) -> int:
        """The gradient steps that the level's agents have taken."""
        return 0

    @property
    def mid_update(self) -> bool:
        """Whether the level needs another round to finish an update."""
        return False

    def check_lag(self, lag: int) -> None:  # noqa: B027
        """Raises `InputError` if the level cannot learn from rounds that are planned ahead."""

    def request_rollouts(self, slots: int) -> Sequence[State] | None:
        """A top level's request for each slot's next job, or None for an ordinary round."""
        return None

    def receive_results(self, results: Sequence[Result], steps: int) -> None:  # noqa: B027
        """Shows a top level the whole results of a round, before any level trains."""

    def take(self, weights: Weights, networks: State) -> None:
        """Starts from the published weights and the networks of another run's level."""
        agent_weights = {key: weights[key] for key in weights if not key.startswith(PREFIX)}
        self.take_agent(agent_weights, _without_helpers(networks))
        for name, helper in self.helpers.items():
            helper.take(helper_weights(weights, name), networks.get(PREFIX, {}).get(name))

    @abstractmethod
    def take_agent(self, weights: Weights, networks: State) -> None:
        """The part of `take` that is not the helpers'."""

    def load_filters(self, weights: Weights) -> None:  # noqa: B027
        """Takes back the statistics that are among published weights."""

    def observe_below(self, block: Transitions) -> None:  # noqa: B027
        """Takes in the transitions of the level below, before its own of the same job."""

    def observe_above(self, block: Transitions) -> None:
        """Takes in the transitions of the level above, each of which is one episode of this one."""
        if self._skill_counts:
            directive = self.controller.rule.accept(block.observation, block.action)
            self._skill_counts.add(directive, block.duration, block.below)

    def emulate_step_on_trainer(self, block: Transitions | None, steps: int, learn: bool) -> None:
        """Takes in the level's transitions of a job of `steps` steps, wherever it ran.

        `learn` is False during the heat-up, whose steps earn no updates.
        """
        for helper in self.helpers.values():
            helper.observe(block, steps, learn)
        if block is None:
            return
        counts = self._counts
        counts["decisions"] += block.size
        counts["steps"] += int(block.duration.sum())
        counts["attempts"] += int(np.count_nonzero(block.end))  # the level's episodes; a stored key
        counts["reached"] += int(np.count_nonzero(block.end & End.REACHED))
        if self.controller.binding.context.below:
            counts["tests"] += int(np.count_nonzero(block.below & End.TESTED))
            counts["failed"] += int(np.count_nonzero(failed_tests(block)))

    def train(self, steps: int) -> None:
        """Does the learning that is due, `steps` into the run."""
        for helper in self.helpers.values():
            helper.train(steps)

    def use_data(self, data: Dataset) -> list[str]:
        """Gives the logs to the level's learners. Returns the names of those that take them."""
        return [helper.helper.name for helper in self.helpers.values() if helper.use_data(data)]

    def measure_data(self, data: Dataset) -> None:  # noqa: B027
        """Takes the level's statistics from the logs, before a new run's first round."""

    def learn_from_data(self, data_round: DataRound) -> None:
        """Does one round of learning from the logs alone."""
        for helper in self.helpers.values():
            helper.learn_from_data(data_round)

    @abstractmethod
    def publish_agent(self) -> Weights:
        """The newest weights of what decides at the level. It is a new dict only after a change."""

    def sync(self) -> None:
        """Brings `weights` up to date. It is a new dict only after a change."""
        agent_weights = self.publish_agent()
        for helper in self.helpers.values():
            helper.publish()
        parts = [agent_weights, self.wrapper_statistics]
        parts += [helper.weights for helper in self.helpers.values()]
        if same_objects(parts, self._published):
            return
        self._published = parts
        self.weights = {**agent_weights, **self.wrapper_statistics}
        for name, helper in self.helpers.items():
            for key, array in helper.weights.items():
                self.weights[f"{PREFIX}{name}/{key}"] = array
        # The trainer works out rewards and relabels with the same weights as the actors get.
        self.controller.binding.helpers.load(self.weights)

    def health(self) -> list[Health]:
        """The level's health in the present period, then that of any members."""
        counts = self._counts

        def ratio(part: str, whole: str) -> float | None:
            return counts[part] / counts[whole] if counts[whole] else None

        health = Health(
            level=self.name,
            updates=self.updates,
            decisions=counts["decisions"],
            reached=ratio("reached", "attempts") if self.controller.rule.reachable else None,
            duration=ratio("steps", "attempts"),
            failed_tests=ratio("failed", "tests"),
            losses=self.measures.means(),
        )
        if self._skill_counts:
            health = health._replace(skills=self._skill_counts.uses())
        return [health]

    def begin_period(self) -> None:
        """Forgets what `health` has counted so far."""
        self._counts = Counter()
        self.measures.sums = {}
        if self._skill_counts:
            self._skill_counts.table = np.zeros_like(self._skill_counts.table)

    def collect_savers(self) -> dict[str, Saver]:
        """The level's savers, by the last part of their paths in a checkpoint."""
        return {"policy": _PolicySaver(self), "networks": self.networks, "learner": self}

    def state(self) -> State:
        """All that a resume needs of the level, apart from its weights and its networks."""
        state: State = {"counts": self._counts, "losses": self.measures.sums}
        if self.helpers:
            state["helpers"] = {name: helper.state() for name, helper in self.helpers.items()}
        if self._skill_counts:
            state["skills"] = self._skill_counts.table
        return state

    def restore(self, state: State) -> None:
        """Goes back to what `state` gave."""
        self._counts = Counter(state["counts"])
        self.measures.sums = state["losses"]
        if self._skill_counts and "skills" in state:
            self._skill_counts.table = state["skills"]
        for name, helper in self.helpers.items():
            helper.restore(state["helpers"][name])


def same_objects(first: Sequence[object], second: Sequence[object]) -> bool:
    """Whether two lists hold the very same objects, which says that no weights have changed."""
    return len(first) == len(second) and all(a is b for a, b in zip(first, second, strict=True))


def _without_helpers(networks: State) -> State:
    return {key: value for key, value in networks.items() if key != PREFIX}


class _NetworksSaver:
    """Saves the networks of a level's agent, and under one more key those of any helpers."""

    def __init__(self, level: LevelTrainer) -> None:
        self._level = level

    def state(self) -> State:
        state = self._level.agent_networks.state()
        if not self._level.helpers:
            return state
        helpers = {name: helper.networks_state() for name, helper in self._level.helpers.items()}
        return {**state, PREFIX: helpers}

    def restore(self, state: State) -> None:
        self._level.agent_networks.restore(_without_helpers(state))
        for name, helper in self._level.helpers.items():
            helper.restore_networks(state[PREFIX][name])


class _PolicySaver:
    """Saves all that acting needs. A resume takes only the statistics back from it."""

    def __init__(self, level: LevelTrainer) -> None:
        self._level = level

    def state(self) -> State:
        return self._level.weights

    def restore(self, state: State) -> None:
        self._level.load_filters(state)
        self._level.wrapper_statistics = statistics_in(state)
