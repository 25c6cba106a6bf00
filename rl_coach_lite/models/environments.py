"""The models as Gymnasium environments. Each wraps a copy of the real one."""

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
from rl_coach_lite.models.physics import physics_of
from rl_coach_lite.models.regressor import Regressor
from rl_coach_lite.snapshots import Snapshotting

_HARMLESS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)


class ModelEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The true model or, with an error, the inaccurate one."""

    def __init__(self, real: Snapshotting, config: WorldModel, seed: int) -> None:
        super().__init__(real.env)
        self._real, self._config, self._physics = real, config, physics_of(real.env)
        self._actions, self._seed, self._started = ActionLayout(real.action_space), seed, False
        names = config.parameters or self._physics.parameters if config.error is not None else ()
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
        """The first takes the model's own seed, unless it is given one."""
        seed = self._seed if seed is None and not self._started else seed
        self.bias.apply()
        first = self.env.reset(seed=seed, options=options)
        self.bias.apply()
        self._started = True
        return first

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        return self.env.step(self._actions.decode(self._actions.encode(action)))

    @property
    def state(self) -> np.ndarray:
        return self._physics.get()

    def set_state(self, state: bytes | np.ndarray) -> None:
        """From a snapshot of the real environment, which has its clock and noise, or a `state`."""
        if not self._started:
            self.reset()
        if not isinstance(state, bytes):
            return self._physics.put(self._checked(state))
        self.bias.lift()
        self._real.restore(state)
        return self.bias.apply()

    def reward(self, states: Any, actions: Any, next_states: Any) -> np.ndarray:
        """Of each step in a batch."""
        actions = np.array([self._actions.decode(self._actions.encode(a)) for a in actions])
        return self._physics.reward(np.asarray(states), actions, np.asarray(next_states))

    def terminated(self, next_states: Any) -> np.ndarray:
        return self._physics.terminated(np.asarray(next_states))

    def _checked(self, state: Any) -> np.ndarray:
        state = np.array(state, float)
        if state.shape != self.state.shape or not np.isfinite(state).all():
            raise InputError(f"A state is {self.state.size} numbers here, not {state!r:.80}.")
        return state


class LearnedEnv(ModelEnv):
    """Its state is the observation, flattened. The copy only gives the starts."""

    def __init__(self, real: Snapshotting, config: WorldModel, seed: int) -> None:
        super().__init__(real, config, seed)
        if not isinstance(space := real.observation_space, spaces.Box):
            raise InputError(f"The kind {config.kind!r} needs a Box observation, not {space}.")
        self._space, self._layout = space, ObservationLayout(space)
        self._regressor = Regressor(config, self._layout, self._actions)
        self._state, self._steps = np.zeros(space.low.size), 0
        self._fitter: Any = None
        limited = real.env.has_wrapper_attr("_max_episode_steps")
        self.horizon = real.env.get_wrapper_attr("_max_episode_steps") if limited else None
        self._knows_pay = config.kind == "learned_dynamics"
        if self._knows_pay:  # or else says now what it lacks
            _require_bare(real.env)
            self.reward([self._state], [self.action_space.sample()], [self._state])
            self.terminated([self._state])

    def load(self, weights: Weights) -> None:
        self._regressor.load(weights)

    def fit(self, *trajectories: Any) -> float:
        """Adds what `rollout` gave to its data, refits, and returns the loss."""
        from rl_coach_lite.models.fitting import Fitter

        self._fitter = self._fitter or Fitter(self._config, self._layout, self._actions, self._seed)
        for observations, actions, rewards, terminated in trajectories:
            states, ends = np.reshape(observations, (len(rewards) + 1, -1)), np.zeros(len(rewards))
            ends[-1] = terminated
            rows = np.array([self._actions.encode(action) for action in actions])
            self._fitter.add(states[:-1], rows, states[1:], np.asarray(rewards), ends)
        loss: float = self._fitter.fit()
        self.load(self._fitter.weights)
        return loss

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, _ = super().reset(seed=seed, options=options)
        self._state, self._steps = np.array(observation, float).ravel(), 0
        return observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        row, before = self._actions.encode(action)[None], self._state[None]
        after, reward = self._regressor.predict(before, row)
        if self._knows_pay:
            known = self._physics.states_of(before, after)
            reward = self._physics.reward(
                known[0], np.array([self._actions.decode(row[0])]), known[1]
            )
        self._state, self._steps = after[0], self._steps + 1
        whole = self._space.dtype is not None and self._space.dtype.kind != "f"
        seen = (
            (np.rint(after) if whole else after)
            .astype(self._space.dtype)
            .reshape(self._space.shape)
        )
        truncated = self.horizon is not None and self._steps >= self.horizon
        return seen, float(reward[0]), bool(self.terminated(after)[0]), truncated, {}

    @property
    def state(self) -> np.ndarray:
        return self._state.copy()

    def set_state(self, state: bytes | np.ndarray) -> None:
        if isinstance(state, bytes):
            state = self._real.restore(state)
            self._steps = (self.horizon and self.env.get_wrapper_attr("_elapsed_steps")) or 0
        self._state = self._checked(np.ravel(state))

    def reward(self, states: Any, actions: Any, next_states: Any) -> np.ndarray:
        states, next_states = np.asarray(states, float), np.asarray(next_states, float)
        if self._knows_pay:
            before, after = self._physics.states_of(states, next_states)
            return super().reward(before, actions, after)
        rows = np.array([self._actions.encode(action) for action in actions])
        return self._regressor.predict(states, rows)[1]

    def terminated(self, next_states: Any) -> np.ndarray:
        states = np.asarray(next_states, float)
        if self._knows_pay:
            return super().terminated(self._physics.states_of(states, states)[1])
        return self._regressor.terminal(states)


def _require_bare(env: gymnasium.Env[Any, Any]) -> None:
    while isinstance(env, gymnasium.Wrapper):
        if not isinstance(env, _HARMLESS):
            raise InputError(
                "The kind 'learned_dynamics' pays as the unwrapped task does, which the wrapper "
                f"{type(env).__name__} may change. Use kind='learned_dynamics_and_reward'."
            )
        env = env.env
