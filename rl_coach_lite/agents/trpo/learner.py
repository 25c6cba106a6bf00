import logging
import math
from collections.abc import Sequence

import numpy as np

from rl_coach_lite.agents.trpo.config import TRPO, VineTRPO
from rl_coach_lite.agents.trpo.gradients import BatchLearner, Objective, Samples, single_path
from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.core.jobs import Result
from rl_coach_lite.core.protocols import State, Task
from rl_coach_lite.exploration.distribution import draw_noise, sample
from rl_coach_lite.networks.numpy_network import NumpyNetwork

log = logging.getLogger(__name__)
SHRINK, TRIES = 0.7, 15  # of the line search


class TRPOLearner(BatchLearner):
    config: TRPO

    def update(self, steps: int, periods: int) -> dict[str, float]:
        rollout = self.make_batch(self.take_transitions())
        return self.improve(*single_path(rollout)) | self.fit_epochs(rollout, steps, periods)

    def improve(self, samples: Samples, objective: Objective) -> dict[str, float]:
        """The longest natural step that raises the objective and keeps within the bound, if any."""
        bound, old = self.config.max_kl, self.distribution(samples)
        before, gradient = (
            objective(old.log_prob(samples.action))[0],
            self.gradient(samples, objective),
        )
        direction = self.natural(samples, gradient)
        curvature = direction @ gradient
        for attempt in range(TRIES if curvature > 0 else 0):
            position = (
                self.position + SHRINK**attempt * math.sqrt(2 * bound / curvature) * direction
            )
            new = self.distribution(samples, position)
            gain, kl = objective(new.log_prob(samples.action))[0] - before, old.kl(new)
            if gain > 0 and kl <= bound:
                self.move_to(position)
                return {"policy_loss": -gain, "kl": kl}
        return {"policy_loss": 0.0, "kl": 0.0}


def vine(values: np.ndarray, log_proposal: np.ndarray) -> Objective:
    """The mean over states of sum(w Q) / sum(w), where w = p(a) / proposal(a).

    The arrays are [states, actions]. With all actions and a flat proposal, that is sum(p(a) Q).
    """

    def objective(log_prob: np.ndarray) -> tuple[float, np.ndarray]:
        log_w = log_prob.reshape(values.shape) - log_proposal
        shares = np.exp(log_w - np.logaddexp.reduce(log_w, 1, keepdims=True))
        means = (shares * values).sum(1, keepdims=True)
        return float(means.mean()), (shares * (values - means)).ravel() / len(values)

    return objective


class VineLearner(TRPOLearner):
    """An update takes two kinds of round: trunks, which bring forks, and then branches."""

    config: VineTRPO

    def __init__(self, config: VineTRPO, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self._forks: list[State] = []
        self.mid_update = self._resumed = False
        shape = task.actions
        self._tries_all = (
            shape.width == len(shape.choices) == 1 and shape.choices[0] <= config.branches
        )
        self._count = shape.choices[0] if self._tries_all else config.branches

    def update(self, steps: int, periods: int) -> dict[str, float]:
        self.mid_update = bool(self._forks)
        return self.fit_epochs(self.make_batch(self.take_transitions()), steps, periods)

    def request_rollouts(self, slots: int) -> list[State] | None:
        if not self.mid_update:
            return None
        config, count, (inputs, mask, _) = self.config, self._count, self._samples()
        if self._tries_all:
            actions = np.tile(np.arange(count, dtype=np.float32), len(self._forks))[:, None]
        else:
            outputs = NumpyNetwork(self.policy.network, self.weights).predict(inputs)
            noise = draw_noise(self.task.actions, len(mask), self.rng)
            log_std, allowed = self.weights["policy/log_std"], mask if mask.size else None
            actions = sample(outputs, log_std, self.task.actions, allowed, noise)
        seeds = self.rng.integers(2**62, size=(len(self._forks), count))
        if config.common_noise:
            seeds[:] = seeds[:, :1]
        asked = []
        rows = zip(
            self._forks, actions.reshape(*seeds.shape, -1), seeds, self._tried(mask), strict=True
        )
        for fork, own, noises, tried in rows:
            fork["actions"] = own
            asked.append({**fork, "actions": own[tried], "seeds": noises[tried].tolist()})
        shares = np.array_split(np.arange(len(asked)), slots)
        return [{"forks": [asked[index] for index in share]} for share in shares]

    def receive_results(self, results: Sequence[Result], steps: int) -> dict[str, float]:
        findings = [result.findings or {} for result in results]
        if not self.mid_update:
            self._forks += [fork for found in findings for fork in found["forks"]]
            return {}
        resumed, self._resumed = self._resumed, False
        for error in [found["error"] for found in findings if "error" in found]:
            if not resumed:
                raise SnapshotError(error)
            log.warning("One update is left out, as the stored forks no longer fit: %s", error)
            self._forks, self.mid_update = [], False
            return {}
        samples = self._samples()._replace(
            action=np.concatenate([f["actions"] for f in self._forks])
        )
        tried = self._tried(samples.mask)
        values = np.zeros(tried.shape)
        values[tried] = np.concatenate([found["values"] for found in findings])
        log_proposal = np.zeros(tried.shape)
        if not self._tries_all:
            log_proposal = self.distribution(samples).log_prob(samples.action).reshape(tried.shape)
        self._forks, self.mid_update = [], False
        return self.improve(samples, vine(values, log_proposal))

    def state(self) -> State:
        return {**super().state(), "forks": list(self._forks), "mid_update": self.mid_update}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._forks, self.mid_update = state["forks"], state["mid_update"]
        self._resumed = bool(self._forks)

    def _samples(self) -> Samples:
        """A row for each branch, still without its action."""
        observation = np.repeat([fork["observation"] for fork in self._forks], self._count, 0)
        nothing, mask = np.zeros((len(observation), 0), np.float32), self.task.mask(observation)
        inputs = self.task.encode(observation, self.task.directive_at(observation))
        return Samples(inputs, nothing if mask is None else mask, nothing)

    def _tried(self, mask: np.ndarray) -> np.ndarray:
        """[states, actions]: all but the forbidden ones."""
        if self._tries_all and mask.size:
            return mask[:: self._count] > 0
        return np.ones((len(self._forks), self._count), bool)
