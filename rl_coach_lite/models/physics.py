"""What is known of a task beyond its `step`: its state as a vector, and its batched reward."""

from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError


class Physics:
    """The state vector, the parameters and the batched reward of one environment.

    Subclasses know particular tasks. This base serves a user's environment, whose state is its
    observation, and which may define `physical_parameters`, `batch_reward` and `batch_terminated`.
    """

    def __init__(self, env: Any) -> None:
        self.env = env.unwrapped

    @property
    def parameters(self) -> tuple[str, ...]:
        """The attributes that an inaccurate model scales."""
        return tuple(getattr(self.env, "physical_parameters", ()))

    def update_derived(self) -> None:
        """Recomputes the attributes that follow from the parameters."""

    def get_state(self) -> np.ndarray:
        """The environment's state, as a vector."""
        raise self._no_state_vector()

    def set_state(self, state: np.ndarray) -> None:
        """Moves the environment to a state that `get_state` gave."""
        raise self._no_state_vector()

    def states_of(
        self, observations: np.ndarray, next_observations: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The states that steps between these observations start and end in."""
        return observations, next_observations

    def reward(
        self, states: np.ndarray, actions: np.ndarray, next_states: np.ndarray
    ) -> np.ndarray:
        """The reward of each step in a batch."""
        batch_reward = self._required_method("batch_reward")
        return np.asarray(batch_reward(states, actions, next_states), float)

    def terminated(self, states: np.ndarray) -> np.ndarray:
        """Whether each state in a batch ends its episode."""
        batch_terminated = self._required_method("batch_terminated")
        return np.asarray(batch_terminated(states), bool)

    def _required_method(self, name: str) -> Any:
        if not hasattr(self.env, name):
            raise InputError(
                f"{type(self.env).__name__} has no {name}(). Give it one, or let the model learn "
                "it: kind='learned_dynamics_and_reward'."
            )
        return getattr(self.env, name)

    def _no_state_vector(self) -> InputError:
        return InputError(f"{type(self.env).__name__} has no state vector. Use a snapshot.")


class CartPole(Physics):
    """Gymnasium's CartPole. The state is the position, the speed, the angle and its rate."""

    parameters = ("masscart", "masspole", "length")

    def update_derived(self) -> None:
        env = self.env
        env.total_mass = env.masspole + env.masscart
        env.polemass_length = env.masspole * env.length

    def get_state(self) -> np.ndarray:
        return np.array(self.env.state, float)

    def set_state(self, state: np.ndarray) -> None:
        self.env.state = state
        self.env.steps_beyond_terminated = None

    def reward(
        self, states: np.ndarray, actions: np.ndarray, next_states: np.ndarray
    ) -> np.ndarray:
        if self.env._sutton_barto_reward:
            return -1.0 * self.terminated(next_states)
        return np.ones(len(next_states))

    def terminated(self, states: np.ndarray) -> np.ndarray:
        off_the_track = np.abs(states[:, 0]) > self.env.x_threshold
        fallen = np.abs(states[:, 2]) > self.env.theta_threshold_radians
        return off_the_track | fallen


class Pendulum(Physics):
    """Gymnasium's Pendulum. The state is the angle's cosine and sine, and its rate."""

    parameters = ("m", "l")

    def get_state(self) -> np.ndarray:
        angle, speed = self.env.state
        return np.array([np.cos(angle), np.sin(angle), speed])

    def set_state(self, state: np.ndarray) -> None:
        cosine, sine, speed = state
        self.env.state = np.array([np.arctan2(sine, cosine), speed])

    def reward(
        self, states: np.ndarray, actions: np.ndarray, next_states: np.ndarray
    ) -> np.ndarray:
        angle = np.arctan2(states[:, 1], states[:, 0])
        speed = states[:, 2]
        torque = actions[:, 0]
        return -(angle**2 + 0.1 * speed**2 + 0.001 * torque**2)

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return np.zeros(len(states), bool)


class Robot(Physics):
    """The planning robot. The state is its delayed poses, the true one last, then its commands.

    Rewards are those of the world that the robot is in now.
    """

    POSE_SIZE = 6
    COMMAND_SIZE = 2

    def get_state(self) -> np.ndarray:
        state = self.env.get_state()
        return np.append(state["history"], state["commands"])

    def set_state(self, state: np.ndarray) -> None:
        poses = state[: self._poses_end].reshape(-1, self.POSE_SIZE)
        commands = state[self._poses_end :].reshape(-1, self.COMMAND_SIZE)
        self.env.set_state(
            {
                "world": None,
                "history": [tuple(pose) for pose in poses.tolist()],
                "commands": [tuple(command) for command in commands.tolist()],
            }
        )

    def reward(
        self, states: np.ndarray, actions: np.ndarray, next_states: np.ndarray
    ) -> np.ndarray:
        pairs = zip(self._true_poses(states), self._true_poses(next_states), strict=True)
        return np.array([self.env.pay(old, new, *self.env.outcome(new)) for old, new in pairs])

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return np.array([any(self.env.outcome(pose)) for pose in self._true_poses(states)])

    @property
    def _poses_end(self) -> int:
        return int(self.POSE_SIZE * (self.env.settings.pose_delay + 1))

    def _true_poses(self, states: np.ndarray) -> list[Any]:
        rows = states[:, self._poses_end - self.POSE_SIZE : self._poses_end]
        return [self.env.robot._make(row) for row in rows.tolist()]


class Mujoco(Physics):
    """Any of Gymnasium's MuJoCo tasks. The state is qpos, then qvel."""

    parameters = ("model.body_mass", "model.dof_damping")

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._masses = self.env.model.body_mass.copy()

    def update_derived(self) -> None:
        import mujoco

        model = self.env.model
        old = self._masses
        self._masses = model.body_mass.copy()
        ratios = np.divide(self._masses, old, out=np.ones_like(old), where=old > 0)
        model.body_inertia *= ratios[:, None]
        mujoco.mj_setConst(model, mujoco.MjData(model))

    def get_state(self) -> np.ndarray:
        return np.concatenate([self.env.data.qpos, self.env.data.qvel])

    def set_state(self, state: np.ndarray) -> None:
        positions, velocities = np.split(state, [self.env.model.nq])
        self.env.set_state(positions, velocities)


class Locomotion(Mujoco):
    """HalfCheetah, Hopper and Walker2d, which earn their forward speed."""

    def states_of(
        self, observations: np.ndarray, next_observations: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self.env._exclude_current_positions_from_observation:
            return observations, next_observations
        # The observation lacks x, so the distance covered comes from the mean speed.
        speed_column = self.env.model.nq - 1
        speeds = observations[:, speed_column] + next_observations[:, speed_column]
        distance = self.env.dt * speeds / 2
        states = np.column_stack([np.zeros_like(distance), observations])
        next_states = np.column_stack([distance, next_observations])
        return states, next_states

    def reward(
        self, states: np.ndarray, actions: np.ndarray, next_states: np.ndarray
    ) -> np.ndarray:
        env = self.env
        distance = next_states[:, 0] - states[:, 0]
        forward_reward = env._forward_reward_weight * distance / env.dt
        healthy_reward = getattr(env, "_healthy_reward", 0) * self._healthy(next_states)
        control_cost = env._ctrl_cost_weight * np.square(actions).sum(1)
        return forward_reward + healthy_reward - control_cost

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return ~self._healthy(states) & getattr(self.env, "_terminate_when_unhealthy", False)

    def _healthy(self, states: np.ndarray) -> np.ndarray:
        parts = {"z": states[:, 1:2], "angle": states[:, 2:3], "state": states[:, 2:]}
        healthy = np.ones(len(states), bool)
        for name, values in parts.items():
            low, high = getattr(self.env, f"_healthy_{name}_range", (-np.inf, np.inf))
            healthy &= ((low < values) & (values < high)).all(1)
        return healthy


class Reacher(Mujoco):
    """Reacher. The state is the observation, which has the fingertip as the last step left it."""

    def get_state(self) -> np.ndarray:
        return np.array(self.env._get_obs())

    def set_state(self, state: np.ndarray) -> None:
        angles = np.arctan2(state[2:4], state[:2])
        target = state[4:6]
        joint_speeds = state[6:8]
        target_speeds = [0, 0]
        super().set_state(np.concatenate([angles, target, joint_speeds, target_speeds]))

    def reward(
        self, states: np.ndarray, actions: np.ndarray, next_states: np.ndarray
    ) -> np.ndarray:
        distance = np.linalg.norm(next_states[:, 8:], axis=1)
        effort = np.square(actions).sum(1)
        return -self.env._reward_dist_weight * distance - self.env._reward_control_weight * effort

    def terminated(self, states: np.ndarray) -> np.ndarray:
        return np.zeros(len(states), bool)


# By the module that defines the environment's class, or one of its base classes.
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
    """The most particular `Physics` that fits `env`."""
    for env_class in type(env.unwrapped).__mro__:
        if env_class.__module__ in _KNOWN:
            return _KNOWN[env_class.__module__](env)
    return Physics(env)
