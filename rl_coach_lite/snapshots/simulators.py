"""Handles the state that MuJoCo, the Atari emulator, Box2D and PyBullet keep outside Python.

Each simulator is imported only by an environment that uses it.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

# How the names of the solver's arrays in MjData begin. They change in size, and every step
# rebuilds them.
_SOLVER_ARRAYS = ("efc_", "i", "bvh_", "solver_", "maxuse_")
# How the names of the saved arrays of MjModel begin.
_MODEL_ARRAYS = (
    *("body_", "geom_", "site_", "jnt_", "dof_", "actuator_", "tendon_", "eq_", "pair_"),
    *("cam_", "light_", "mat_", "sensor_", "numeric_", "hfield_", "qpos"),
)
# How the names of the saved integer arrays end. Other integers are sizes and addresses, which a
# snapshot must not be able to change.
_SWITCH_ARRAYS = ("_active", "_active0", "limited", "_contype", "_conaffinity")
_CONTACT_FIELDS = ("dist", "pos", "frame", "friction", "geom", "geom1", "geom2", "dim", "exclude")


class _MujocoArrays:
    """The arrays of an MjModel or an MjData, which never move in memory."""

    def __init__(self, target: Any, names: list[str]) -> None:
        self.target = target
        self.arrays: list[np.ndarray] = []
        for name in names:
            array = getattr(target, name)
            if not (isinstance(array, np.ndarray) and array.size):
                continue
            if array.dtype.kind == "f" or name.endswith(_SWITCH_ARRAYS):
                self.arrays.append(array)
        self._memories = [array.data.cast("B") for array in self.arrays]
        self._starts = np.array([array.ctypes.data for array in self.arrays])
        self._ends = self._starts + [array.nbytes for array in self.arrays]

    def locate(self, view: np.ndarray) -> int | None:
        """The index of the array that `view` lies in, if any."""
        address = view.ctypes.data
        indices = np.flatnonzero((self._starts <= address) & (address < self._ends))
        return int(indices[0]) if len(indices) else None

    def _get_bytes(self) -> bytes:
        return b"".join(self._memories)

    def _set_bytes(self, data: bytes) -> None:
        start = 0
        for memory in self._memories:
            end = start + len(memory)
            memory[:] = data[start:end]
            start = end


class MujocoModel(_MujocoArrays):
    """What tasks and domain randomisation change in an MjModel: not its meshes or structure."""

    def __init__(self, model: Any) -> None:
        super().__init__(model, [name for name in dir(model) if name.startswith(_MODEL_ARRAYS)])
        self._options = [(model.opt, name) for name in dir(model.opt) if not name.startswith("_")]
        self._options.append((model.stat, "meaninertia"))

    def get(self) -> Any:
        """The arrays' bytes and the options' values."""
        options = []
        for owner, name in self._options:
            value = getattr(owner, name)
            options.append(value.tolist() if type(value) is np.ndarray else value)
        return self._get_bytes(), options

    def set(self, state: Any) -> None:
        """Sets what `get` gave."""
        array_bytes, options = state
        self._set_bytes(array_bytes)
        for (owner, name), value in zip(self._options, options, strict=True):
            setattr(owner, name, value)


class MujocoData(_MujocoArrays):
    """An MjData's integration state, and what the last step derived, which tasks also read."""

    def __init__(self, data: Any) -> None:
        names = [name for name in dir(data) if not name.startswith(("_", *_SOLVER_ARRAYS))]
        super().__init__(data, names)

    def get(self) -> Any:
        """The arrays' bytes, the time, and an array for each field of the contacts."""
        data = self.target
        contacts = []
        if data.ncon:
            contacts = [getattr(data.contact, name).copy() for name in _CONTACT_FIELDS]
        return self._get_bytes(), data.time, contacts

    def set(self, state: Any) -> None:
        """Sets what `get` gave."""
        import mujoco

        array_bytes, time, contacts = state
        data = self.target
        mujoco.mj_resetData(data.model, data)
        self._set_bytes(array_bytes)
        data.time = time
        if not contacts:
            return
        blank = mujoco.MjContact()
        blank.efc_address = -1
        for _ in contacts[0]:
            mujoco.mj_addContact(data.model, data, blank)
        for name, values in zip(_CONTACT_FIELDS, contacts, strict=True):
            getattr(data.contact, name)[:] = values


class AtariEmulator:
    """Stands in for an ALEInterface, and notes the actions of its latest frames.

    With sticky actions, ALE's state lacks the action that sticks, and nothing reads or sets it. But
    it follows from the generator and the latest actions, so running those frames brings it back.
    """

    def __init__(self, ale: Any) -> None:
        self.target = ale
        # After this many frames, an older action still sticks once in a billion.
        self._span = 0
        sticky = ale.getFloat("repeat_action_probability")
        if 0 < sticky < 1:
            self._span = math.ceil(math.log(1e-9, sticky))
        self._was_reset = False
        self._start = ale.cloneState(include_rng=True)  # before the first recorded frame
        self._middle = self._start  # one span later
        self._frames: list[tuple[Any, float]] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.target, name)

    def reset_game(self) -> None:
        """Resets the game, which clears the action that sticks."""
        self.target.reset_game()
        self._was_reset = True
        self._start = self.target.cloneState(include_rng=True)
        self._frames = []

    def act(self, action: Any, strength: float = 1.0) -> int:
        """Runs one frame. The record keeps between one and two spans of them."""
        if self._span:
            if len(self._frames) == 2 * self._span:
                self._start = self._middle
                self._was_reset = False
                del self._frames[: self._span]
            if len(self._frames) == self._span:
                self._middle = self.target.cloneState(include_rng=True)
            self._frames.append((action, strength))
        return self.target.act(action, strength)

    def get(self) -> Any:
        """The emulator's state, and with sticky actions the record of the latest frames."""
        current = self.target.cloneState(include_rng=True).serialize()
        if not self._span:
            return current, None
        frames = [
            (getattr(action, "value", action), float(strength)) for action, strength in self._frames
        ]
        return current, (self._was_reset, self._start.serialize(), np.array(frames))

    def set(self, state: Any) -> None:
        """Sets what `get` gave."""
        from ale_py import Action, ALEState

        current, record = state
        if record:
            was_reset, start, frames = record
            if was_reset and len(frames) < self._span:
                self.target.reset_game()  # too few frames to forget an action; this clears it
            self._was_reset = was_reset
            self._start = ALEState(start)
            self._frames = []
            self.target.restoreState(self._start)
            for action, strength in frames.tolist():
                self.act(Action(int(action)), strength)
        self.target.restoreState(ALEState(current))


NativeState = MujocoModel | MujocoData | AtariEmulator


def native_state(value: Any) -> NativeState | None:
    """What gets and sets the state of `value`, if it is a known simulator's object."""
    kind = type(value)
    if kind is AtariEmulator:
        return value
    if kind.__name__ == "MjModel" and kind.__module__.startswith("mujoco"):
        return MujocoModel(value)
    if kind.__name__ == "MjData" and kind.__module__.startswith("mujoco"):
        return MujocoData(value)
    return None


def watch_atari(env: Any) -> None:
    """Puts an `AtariEmulator` in place of the environment's ALEInterface, if it has one."""
    if type(vars(env).get("ale")).__name__ == "ALEInterface":
        env.ale = AtariEmulator(env.ale)


def world_renewal(env: Any) -> Callable[[], None] | None:
    """A function that clears the contacts of earlier episodes from the task's physics.

    Some tasks' resets leave those in place, so that an episode could not be replayed on its own.
    None for any other environment.
    """
    for base in type(env).__mro__:
        if base.__name__ in ("BipedalWalker", "CarRacing") and ".envs.box2d." in base.__module__:
            return partial(_renew_box2d_world, env)
        if base.__name__ == "RobotTaskEnv" and base.__module__.startswith("panda_gym."):
            return partial(_renew_bullet_world, env.sim.physics_client, env.sim.save_state())
    return None


def _renew_box2d_world(env: Any) -> None:
    """Does what LunarLander's reset does."""
    env._destroy()
    env.world = type(env.world)(gravity=tuple(env.world.gravity))


def _renew_bullet_world(client: Any, first_state: int) -> None:
    """Bullet forgets a pair's contacts only when it finds the two bodies far apart."""
    for index in range(client.getNumBodies()):
        far_away = (100.0 * (index + 1), 0, 0)
        client.resetBasePositionAndOrientation(
            client.getBodyUniqueId(index), far_away, (0, 0, 0, 1)
        )
    client.performCollisionDetection()
    client.restoreState(first_state)
