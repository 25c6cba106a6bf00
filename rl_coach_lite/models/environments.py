"""World models as Gymnasium environments. Each wraps a copy of the real environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.models.bias import Bias
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.models.fitting import WorldModelLearner
from rl_coach_lite.models.physics import physics_of
from rl_coach_lite.models.regressor import Regressor
from rl_coach_lite.snapshots import Snapshotting

# Wrappers that change neither the observations nor the rewards.
_HARMLESS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)


class ModelEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A model that is a copy of the environment: exact, or with scaled physical parameters.

    `factors` holds the factor of each scaled parameter, by name.
    """

    def __init__(self, real: Snapshotting, config: WorldModel, seed: int) -> None:
        super().__init__(real.env)
        self._real = real
        self._config = config
        self._physics = physics_of(real.env)
        self._actions = ActionLayout(real.action_space)
        self._seed = seed
        self._started = False

        names: tuple[str, ...] = ()
        if config.error is not None:
            names = config.parameters or self._physics.parameters
        if config.kind == "inaccurate" and not names:
            raise InputError(
                f"{type(self.unwrapped).__name__} names no parameters to make inaccurate. List its "
                "attributes in its physical_parameters, or in WorldModel.parameters."
            )
        self.bias = Bias(self._physics, names, config.error or 0, np.random.default_rng(seed))
        self.factors = self.bias.factors

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode. The first one takes the model's own seed, unless it is given one."""
        if seed is None and not self._started:
            seed = self._seed
        # Both before and after, since a reset may read the parameters, and may set them.
        self.bias.apply()
        observation, info = self.env.reset(seed=seed, options=options)
        self.bias.apply()
        self._started = True
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Takes one step, with the action clipped to its space."""
        return self.env.step(self._clipped(action))

    @property
    def state(self) -> np.ndarray:
        """The present state, as a vector."""
        return self._physics.get_state()

    def set_state(self, state: bytes | np.ndarray) -> None:
        """Moves the model to a state.

        Args:
            state: A vector like `state`, or a snapshot of the real environment, which also has
                its clock and its noise.
        """
        if not self._started:
            self.reset()
        if isinstance(state, bytes):
            self.bias.remove()
            self._real.restore(state)
            self.bias.apply()
        else:
            self._physics.set_state(self._checked(state))

    def reward(self, states: Any, actions: Any, next_states: Any) -> np.ndarray:
        """The reward of each step in a batch.

        Args:
            states: The state vectors before the steps.
            actions: The action of each step.
            next_states: The state vectors after them.
        """
        actions = np.array([self._clipped(action) for action in actions])
        return self._physics.reward(np.asarray(states), actions, np.asarray(next_states))

    def terminated(self, next_states: Any) -> np.ndarray:
        """Whether each step in a batch ends its episode.

        Args:
            next_states: The state vectors after the steps.
        """
        return self._physics.terminated(np.asarray(next_states))

    def _clipped(self, action: Any) -> Any:
        return self._actions.decode(self._actions.encode(action))

    def _checked(self, state: Any) -> np.ndarray:
        state = np.array(state, float)
        if state.shape != self.state.shape or not np.isfinite(state).all():
            raise InputError(f"A state is {self.state.size} numbers here, not {state!r:.80}.")
        return state


class LearnedEnv(ModelEnv):
    """A model whose steps a network predicts. Its state is the flattened observation.

    The copy of the real environment gives only the first state of each episode.
    """

    def __init__(self, real: Snapshotting, config: WorldModel, seed: int) -> None:
        super().__init__(real, config, seed)
        space = real.observation_space
        if not isinstance(space, spaces.Box):
            raise InputError(f"The kind {config.kind!r} needs a Box observation, not {space}.")
        self._space = space
        self._layout = ObservationLayout(space)
        self._regressor = Regressor(config, self._layout, self._actions)
        self._learner: Any = None
        self._state = np.zeros(space.low.size)
        self._steps = 0

        self.horizon = None
        if real.env.has_wrapper_attr("_max_episode_steps"):
            self.horizon = real.env.get_wrapper_attr("_max_episode_steps")

        self._has_true_reward = config.kind == "learned_dynamics"
        if self._has_true_reward:
            # Tried once, so that an environment that lacks them is refused now.
            _require_harmless_wrappers(real.env)
            self.reward([self._state], [self.action_space.sample()], [self._state])
            self.terminated([self._state])

    def load(self, weights: Weights) -> None:
        """Predicts with `weights` from here on."""
        self._regressor.load(weights)

    def fit(self, *trajectories: Any) -> float:
        """Adds trajectories to the model's data, and refits it.

        Args:
            *trajectories: Episodes, as `rollout` gives them.

        Returns:
            The mean squared error at the end of the fit, in variances of the data.
        """
        if self._learner is None:
            self._learner = WorldModelLearner(self._config, self._layout, self._actions, self._seed)
        for observations, actions, rewards, terminated in trajectories:
            states = np.reshape(observations, (len(rewards) + 1, -1))
            action_rows = np.array([self._actions.encode(action) for action in actions])
            terminals = np.zeros(len(rewards))
            terminals[-1] = terminated
            self._learner.add(states[:-1], action_rows, states[1:], np.asarray(rewards), terminals)
        loss: float = self._learner.fit()
        self.load(self._learner.weights)
        return loss

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, _ = super().reset(seed=seed, options=options)
        self._state = np.array(observation, float).ravel()
        self._steps = 0
        return observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        states = self._state[None]
        action_rows = self._actions.encode(action)[None]
        next_states, rewards = self._regressor.predict(states, action_rows)
        if self._has_true_reward:
            rewards = self.reward(states, [action], next_states)
        self._state = next_states[0]
        self._steps += 1

        terminated = bool(self.terminated(next_states)[0])
        truncated = self.horizon is not None and self._steps >= self.horizon
        return self._observation(), float(rewards[0]), terminated, truncated, {}

    @property
    def state(self) -> np.ndarray:
        return self._state.copy()

    def set_state(self, state: bytes | np.ndarray) -> None:
        if isinstance(state, bytes):
            state = self._real.restore(state)
            self._steps = 0
            if self.horizon:
                self._steps = self.env.get_wrapper_attr("_elapsed_steps") or 0
        self._state = self._checked(np.ravel(state))

    def reward(self, states: Any, actions: Any, next_states: Any) -> np.ndarray:
        states = np.asarray(states, float)
        next_states = np.asarray(next_states, float)
        if self._has_true_reward:
            states, next_states = self._physics.states_of(states, next_states)
            return super().reward(states, actions, next_states)
        action_rows = np.array([self._actions.encode(action) for action in actions])
        _, rewards = self._regressor.predict(states, action_rows)
        return rewards

    def terminated(self, next_states: Any) -> np.ndarray:
        next_states = np.asarray(next_states, float)
        if self._has_true_reward:
            _, next_states = self._physics.states_of(next_states, next_states)
            return super().terminated(next_states)
        return self._regressor.terminal(next_states)

    def _observation(self) -> np.ndarray:
        values = self._state
        if np.dtype(self._space.dtype).kind != "f":
            values = np.rint(values)
        return values.astype(self._space.dtype).reshape(self._space.shape)


def _require_harmless_wrappers(env: gymnasium.Env[Any, Any]) -> None:
    while isinstance(env, gymnasium.Wrapper):
        if not isinstance(env, _HARMLESS):
            raise InputError(
                "The kind 'learned_dynamics' gives the unwrapped task's rewards, which the wrapper "
                f"{type(env).__name__} may change. Use kind='learned_dynamics_and_reward'."
            )
        env = env.env
