"""Skill discovery (Eysenbach et al. 2019, "Diversity is all you need")."""

import math
from typing import Annotated

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from rl_coach_lite.extending import (
    Helper,
    HelperBatch,
    HelperLearner,
    HelperNetwork,
    InputError,
    Learner,
    Settings,
    Spec,
    Tensor,
    Transitions,
    WarnOnResume,
    gaussian_log_prob,
    tf,
)

CHANGES_REWARDS = WarnOnResume("The level's critic has learned the old rewards.")
LEAST_REWARD = -10.0  # of log q - log p, which has no lower bound where q is sure and wrong
LOG_STD_RANGE = (-3.0, 1.0)  # of q for a directive of numbers, in the prior's deviations
PRIOR_RATE = 0.01  # the least share of the way that the prior moves to each batch
LEAST_VARIANCE = 1e-8
PRIOR = "prior"  # among the weights: the directives' means, then their variances


class DIAYN(HelperNetwork):
    """Rewards a level for states that give its directive away (Eysenbach et al. 2019).

    A discriminator q guesses the directive z from the observation s after each decision, and the
    level earns log q(z | s) - log p(z). Under a `Skill`, that makes the skills differ. For any
    other directive, such as a subgoal, q and p are Gaussians.

    Example:
        ```python
        Level(agent=SAC(), directive=Skill(names=("a", "b")), steps_limit=50, helpers=[DIAYN()])
        ```
    """

    weight: Annotated[NonNegativeFloat, CHANGES_REWARDS] = 1
    """Of log q(z | s) - log p(z) in the level's reward."""
    reward_share: Annotated[NonNegativeFloat | None, CHANGES_REWARDS] = None
    """This much of the level's other reward is kept. By default none under a `Skill`, as in the
    paper, and all under any other directive."""
    capacity: PositiveInt | None = 10_000
    """How many of the newest transitions it learns from. Older ones show what the skills did
    once."""

    def bind(self, spec: Spec) -> Helper:
        return Discriminator(self, spec)

    def learner(self, helper: Helper, rng: np.random.Generator) -> Learner:
        assert isinstance(helper, Discriminator)
        if helper.skills:
            return SkillDiscriminatorLearner(helper, rng)
        return GaussianDiscriminatorLearner(helper, rng)


class Discriminator(Helper):
    """The NumPy side of `DIAYN`, which works out its reward."""

    config: DIAYN

    def set_directive(self, width: int, names: tuple[str, ...]) -> None:
        """Describes q. It gives a logit for each skill, or else means and log deviations."""
        if not width:
            raise InputError(
                "DIAYN guesses its level's directive, and there is none. Give it to a lower level "
                "that has a directive, such as Skill(names=('a', 'b', 'c'))."
            )
        if len(names) == 1:
            raise InputError("DIAYN needs at least two skills to tell apart.")
        self.skills = len(names)
        self.width = width
        self.network = self.add_network("discriminator", outputs=self.skills or 2 * width)

    def reward(self, block: Transitions, reward: np.ndarray) -> np.ndarray:
        share = self.config.reward_share
        if share is None:
            share = 0 if self.skills else 1
        return share * reward + self._own_reward(block)

    def measures(self, block: Transitions) -> dict[str, float]:
        return {"reward": float(self._own_reward(block).mean())}

    def _own_reward(self, block: Transitions) -> np.ndarray:
        outputs = self.predict(self.network, self.encode(block.next_observation))
        if self.skills:
            log_ratio = self._skill_log_ratio(outputs, block.directive)
        else:
            log_ratio = self._gaussian_log_ratio(outputs, block.directive)
        return self.config.weight * np.maximum(log_ratio, LEAST_REWARD)

    def _skill_log_ratio(self, logits: np.ndarray, directive: np.ndarray) -> np.ndarray:
        logits = logits - logits.max(1, keepdims=True)
        log_q = logits - np.log(np.exp(logits).sum(1, keepdims=True))
        log_p = -math.log(self.skills)
        return np.take_along_axis(log_q, directive.astype(int), 1)[:, 0] - log_p

    def _gaussian_log_ratio(self, outputs: np.ndarray, directive: np.ndarray) -> np.ndarray:
        prior_mean, prior_variance = self.weights[PRIOR]
        standardized = (directive - prior_mean) / np.sqrt(prior_variance + LEAST_VARIANCE)
        mean, log_std = np.split(outputs, 2, 1)
        log_std = log_std.clip(*LOG_STD_RANGE)
        # Both leave out the same constant.
        log_q = -0.5 * np.square((standardized - mean) / np.exp(log_std)) - log_std
        log_p = -0.5 * np.square(standardized)
        return (log_q - log_p).sum(1)


class SkillDiscriminatorLearner(HelperLearner):
    """Minimizes -log q(z | s), where z is a skill's number."""

    def __init__(self, helper: Discriminator, rng: np.random.Generator) -> None:
        super().__init__(helper, rng)
        self.skills = helper.skills
        self.network = self.add_network(helper.network, publish=True)
        self.optimizer = self.add_optimizer(self.network)

    def step(self, batch: HelperBatch, settings: Settings) -> dict[str, Tensor]:
        skill = tf.one_hot(tf.cast(batch.directive[:, 0], tf.int32), self.skills)
        # Each skill counts alike, so p stays uniform where the level above has favourites.
        weight = tf.reduce_sum(skill / tf.maximum(tf.reduce_sum(skill, 0), 1.0), 1)
        weight /= tf.reduce_sum(weight)
        with tf.GradientTape() as tape:
            logits = self.network(batch.next_inputs)
            log_q = tf.reduce_sum(skill * tf.nn.log_softmax(logits), 1)
            loss = -tf.reduce_sum(weight * log_q)
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        is_right = tf.cast(tf.argmax(logits, 1) == tf.argmax(skill, 1), tf.float32)
        return {"loss": loss, "accuracy": tf.reduce_sum(weight * is_right)}


class GaussianDiscriminatorLearner(HelperLearner):
    """Minimizes -log q(z | s), where z is a row of numbers, and fits p to the recent z."""

    def __init__(self, helper: Discriminator, rng: np.random.Generator) -> None:
        super().__init__(helper, rng)
        self.network = self.add_network(helper.network, publish=True)
        self.optimizer = self.add_optimizer(self.network)
        standard = [np.zeros(helper.width), np.ones(helper.width)]
        self.prior = self.add_variable(PRIOR, standard, publish=True, trainable=False)
        self.batches = self.add_variable("batches", 0, publish=False, trainable=False)

    def step(self, batch: HelperBatch, settings: Settings) -> dict[str, Tensor]:
        self.batches.assign_add(1.0)
        rate = tf.maximum(1 / self.batches.value, PRIOR_RATE)
        moments = tf.stack(tf.nn.moments(batch.directive, 0))
        prior = self.prior.value + rate * (moments - self.prior.value)
        self.prior.assign(prior)

        standardized = (batch.directive - prior[0]) / tf.sqrt(prior[1] + LEAST_VARIANCE)
        with tf.GradientTape() as tape:
            mean, log_std = tf.split(self.network(batch.next_inputs), 2, 1)
            log_std = tf.clip_by_value(log_std, *LOG_STD_RANGE)
            noise = (standardized - mean) / tf.exp(log_std)
            loss = -tf.reduce_mean(gaussian_log_prob(noise, log_std))
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"loss": loss}
