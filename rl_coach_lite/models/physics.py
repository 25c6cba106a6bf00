"""What is known of a task beyond its `step`: its state as a vector, and its pay over batches."""

from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError


class Physics:
    """As it stands, it serves a user's environment, whose state is its observation."""

    def __init__(self, env: Any) -> None:
        self.env = env.unwrapped

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(getattr(self.env, "physical_parameters", ()))

    def refresh(self) -> None:
        """Works out what follows from the parameters."""

    def get(self) -> np.ndarray:
        raise self._no_vector()

    def put(self, state: np.ndarray) -> None:
        raise self._no_vector()

    def states_of(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states that steps between these observations start and end in."""
        return before, after

    def reward(self, states: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.asarray(self._own("batch_reward")(states, actions, after), float)

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return np.asarray(self._own("batch_terminated")(states), bool)

    def _own(self, name: str) -> Any:
        if not hasattr(self.env, name):
            raise InputError(
                f"{type(self.env).__name__} has no {name}(). Give it one, or let the model learn "
                "it: kind='learned_dynamics_and_reward'."
            )
        return getattr(self.env, name)

    def _no_vector(self) -> InputError:
        return InputError(f"{type(self.env).__name__} has no state vector. Use a snapshot.")


class CartPole(Physics):
    parameters = ("masscart", "masspole", "length")

    def refresh(self) -> None:
        env = self.env
        env.total_mass, env.polemass_length = env.masspole + env.masscart, env.masspole * env.length

    def get(self) -> np.ndarray:
        return np.array(self.env.state, float)

    def put(self, state: np.ndarray) -> None:
        self.env.state, self.env.steps_beyond_terminated = state, None

    def reward(self, states: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        return (
            -1.0 * self.terminated(after) if self.env._sutton_barto_reward else np.ones(len(after))
        )

    def terminated(self, states: np.ndarray) -> np.ndarray:
        limits = self.env.x_threshold, self.env.theta_threshold_radians
        return (np.abs(states[:, ::2]) > limits).any(1)


class Pendulum(Physics):
    parameters = ("m", "l")

    def get(self) -> np.ndarray:
        angle, speed = self.env.state
        return np.array([np.cos(angle), np.sin(angle), speed])

    def put(self, state: np.ndarray) -> None:
        self.env.state = np.array([np.arctan2(state[1], state[0]), state[2]])

    def reward(self, states: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        angle = np.arctan2(states[:, 1], states[:, 0])
        return -(angle**2 + 0.1 * states[:, 2] ** 2 + 0.001 * actions[:, 0] ** 2)

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return np.zeros(len(states), bool)


class Robot(Physics):
    """The state is each remembered `Tricycle`, the true one last, then the delayed commands.
    Pay is for the world that the robot is in."""

    def get(self) -> np.ndarray:
        state = self.env.get_state()
        return np.append(state["history"], state["commands"])

    def put(self, state: np.ndarray) -> None:
        history, commands = np.split(state, [self._end])
        rows = {"history": history.reshape(-1, 6), "commands": commands.reshape(-1, 2)}
        self.env.set_state(
            {"world": None, **{k: list(map(tuple, v.tolist())) for k, v in rows.items()}}
        )

    def reward(self, states: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        pairs = zip(self._robots(states), self._robots(after), strict=True)
        return np.array([self.env.pay(old, new, *self.env.outcome(new)) for old, new in pairs])

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return np.array([any(self.env.outcome(robot)) for robot in self._robots(states)])

    @property
    def _end(self) -> int:
        return int(6 * (self.env.settings.pose_delay + 1))

    def _robots(self, states: np.ndarray) -> list[Any]:
        return list(map(self.env.robot._make, states[:, self._end - 6 : self._end].tolist()))


class Mujoco(Physics):
    """The state is qpos, then qvel."""

    parameters = ("model.body_mass", "model.dof_damping")

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._masses = self.env.model.body_mass.copy()

    def refresh(self) -> None:
        import mujoco

        model, before = self.env.model, self._masses
        self._masses = model.body_mass.copy()
        model.body_inertia *= np.divide(
            self._masses, before, out=np.ones_like(before), where=before > 0
        )[:, None]
        mujoco.mj_setConst(model, mujoco.MjData(model))

    def get(self) -> np.ndarray:
        return np.concatenate([self.env.data.qpos, self.env.data.qvel])

    def put(self, state: np.ndarray) -> None:
        self.env.set_state(*np.split(state, [self.env.model.nq]))


class Locomotion(Mujoco):
    """HalfCheetah, and with rules of health Hopper and Walker2d."""

    def states_of(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.env._exclude_current_positions_from_observation:
            return before, after
        # The observation lacks x, so the way comes from the mean speed.
        speed = self.env.model.nq - 1
        way = self.env.dt * (before[:, speed] + after[:, speed]) / 2
        return np.column_stack([0 * way, before]), np.column_stack([way, after])

    def reward(self, states: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        env = self.env
        forward = env._forward_reward_weight * (after[:, 0] - states[:, 0]) / env.dt
        health = getattr(env, "_healthy_reward", 0) * self._healthy(after)
        return forward + health - env._ctrl_cost_weight * np.square(actions).sum(1)

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return ~self._healthy(states) & getattr(self.env, "_terminate_when_unhealthy", False)

    def _healthy(self, states: np.ndarray) -> np.ndarray:
        healthy = np.ones(len(states), bool)
        for name, part in {"z": slice(1, 2), "angle": slice(2, 3), "state": slice(2, None)}.items():
            low, high = getattr(self.env, f"_healthy_{name}_range", (-np.inf, np.inf))
            healthy &= ((low < states[:, part]) & (states[:, part] < high)).all(1)
        return healthy


class Reacher(Mujoco):
    """The state is the observation, which holds the fingertip as the last step left it."""

    def get(self) -> np.ndarray:
        return np.array(self.env._get_obs())

    def put(self, state: np.ndarray) -> None:
        angles = np.arctan2(state[2:4], state[:2])
        super().put(np.concatenate([angles, state[4:8], [0, 0]]))

    def reward(self, states: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        env, distance = self.env, np.linalg.norm(after[:, 8:], axis=1)
        effort = np.square(actions).sum(1)
        return -env._reward_dist_weight * distance - env._reward_control_weight * effort

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return np.zeros(len(states), bool)


_KNOWN: dict[str, type[Physics]] = {
    "gymnasium.envs.classic_control.cartpole": CartPole,
    "gymnasium.envs.classic_control.pendulum": Pendulum,
    "gymnasium.envs.mujoco.half_cheetah_v5": Locomotion,
    "gymnasium.envs.mujoco.hopper_v5": Locomotion,
    "gymnasium.envs.mujoco.walker2d_v5": Locomotion,
    "gymnasium.envs.mujoco.reacher_v5": Reacher,
    "gymnasium.envs.mujoco.mujoco_env": Mujoco,
    "rl_coach_lite.tasks.robot.task": Robot,
}


def physics_of(env: Any) -> Physics:
    modules = (kind.__module__ for kind in type(env.unwrapped).__mro__)
    return next((_KNOWN[module] for module in modules if module in _KNOWN), Physics)(env)
