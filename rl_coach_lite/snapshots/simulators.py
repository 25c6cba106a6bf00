"""State that simulators keep outside Python. Each is imported only by an environment using it."""

import math
from typing import Any

import numpy as np

# The solver's arrays in MjData: they change in size, and every step rebuilds them.
_SCRATCH = ("efc_", "i", "bvh_", "solver_", "maxuse_")
_MODEL = (
    *("body_", "geom_", "site_", "jnt_", "dof_", "actuator_", "tendon_", "eq_", "pair_"),
    *("cam_", "light_", "mat_", "sensor_", "numeric_", "hfield_", "qpos"),
)
# Other integers are sizes and addresses, which a snapshot must not be able to change.
_SWITCHES = ("_active", "_active0", "limited", "_contype", "_conaffinity")
_CONTACT = ("dist", "pos", "frame", "friction", "geom", "geom1", "geom2", "dim", "exclude")


class _Mujoco:
    """The arrays of an MjModel or an MjData, which never move."""

    def __init__(self, target: Any, names: list[str]) -> None:
        self.target = target
        self.arrays = [
            array
            for name in names
            if isinstance(array := getattr(target, name), np.ndarray)
            and array.size
            and (array.dtype.kind == "f" or name.endswith(_SWITCHES))
        ]
        self._memory = [array.data.cast("B") for array in self.arrays]
        self._starts = np.array([array.ctypes.data for array in self.arrays])
        self._ends = self._starts + [array.nbytes for array in self.arrays]

    def locate(self, array: np.ndarray) -> int | None:
        """Which of the arrays `array` is a view of."""
        address = array.ctypes.data
        (found,) = np.nonzero((self._starts <= address) & (address < self._ends))
        return int(found[0]) if len(found) else None

    def _fill(self, data: bytes) -> None:
        start = 0
        for memory in self._memory:
            memory[:] = data[start : (start := start + len(memory))]


class MujocoModel(_Mujoco):
    """What tasks and domain randomisation change: all but meshes, textures and structure."""

    def __init__(self, model: Any) -> None:
        super().__init__(model, [name for name in dir(model) if name.startswith(_MODEL)])
        self._options = [(model.opt, name) for name in dir(model.opt) if name[0] != "_"]
        self._options.append((model.stat, "meaninertia"))

    def get(self) -> Any:
        values = [getattr(owner, name) for owner, name in self._options]
        return b"".join(self._memory), [v.tolist() if type(v) is np.ndarray else v for v in values]

    def set(self, state: Any) -> None:
        self._fill(state[0])
        for (owner, name), value in zip(self._options, state[1], strict=True):
            setattr(owner, name, value)


class MujocoData(_Mujoco):
    """The integration state, and what the last step derived: tasks read that before the next."""

    def __init__(self, data: Any) -> None:
        super().__init__(data, [n for n in dir(data) if not n.startswith(("_", *_SCRATCH))])

    def get(self) -> Any:
        data = self.target
        contacts = [getattr(data.contact, name).copy() for name in _CONTACT] if data.ncon else []
        return b"".join(self._memory), data.time, contacts

    def set(self, state: Any) -> None:
        import mujoco

        data, (arrays, time, contacts) = self.target, state
        mujoco.mj_resetData(data.model, data)
        self._fill(arrays)
        data.time = time
        if contacts:
            blank = mujoco.MjContact()
            blank.efc_address = -1
            for _ in contacts[0]:
                mujoco.mj_addContact(data.model, data, blank)
            for name, values in zip(_CONTACT, contacts, strict=True):
                getattr(data.contact, name)[:] = values


class AtariEmulator:
    """Stands in for an ALEInterface, to note its last frames.

    ALE's state lacks the action that sticks, and nothing reads or sets it. But it follows from the
    generator and the last actions, so running those frames again brings it back.
    """

    def __init__(self, ale: Any) -> None:
        self.target = ale
        sticky = ale.getFloat("repeat_action_probability")
        # After this many frames, an older action still sticks once in a billion.
        self._span = math.ceil(math.log(1e-9, sticky)) if 0 < sticky < 1 else 0
        self._begin(was_reset=False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.target, name)

    def _begin(self, was_reset: bool) -> None:
        self._was_reset = was_reset
        self._start = self._middle = self.target.cloneState(include_rng=True)
        self._frames: list[tuple[Any, float]] = []

    def reset_game(self) -> None:
        self.target.reset_game()
        self._begin(was_reset=True)

    def act(self, action: Any, strength: float = 1.0) -> int:
        if self._span:
            if len(self._frames) == 2 * self._span:
                self._start, self._was_reset = self._middle, False
                del self._frames[: self._span]
            if len(self._frames) == self._span:
                self._middle = self.target.cloneState(include_rng=True)
            self._frames.append((action, strength))
        return self.target.act(action, strength)

    def get(self) -> Any:
        now = self.target.cloneState(include_rng=True).serialize()
        if not self._span:
            return now, None
        frames = [(getattr(action, "value", action), float(x)) for action, x in self._frames]
        return now, (self._was_reset, self._start.serialize(), np.array(frames))

    def set(self, state: Any) -> None:
        from ale_py import Action, ALEState

        now, recent = state
        if recent:
            was_reset, start, frames = recent
            if was_reset and len(frames) < self._span:
                self.target.reset_game()  # too few frames to forget an action; this clears it
            self._was_reset, self._start, self._frames = was_reset, ALEState(start), []
            self.target.restoreState(self._start)
            for action, strength in frames.tolist():
                self.act(Action(int(action)), strength)
        self.target.restoreState(ALEState(now))


NativeState = MujocoModel | MujocoData | AtariEmulator


def simulator(value: Any) -> NativeState | None:
    kind = type(value)
    if kind.__module__.startswith("mujoco") and kind.__name__ in ("MjModel", "MjData"):
        return MujocoModel(value) if kind.__name__ == "MjModel" else MujocoData(value)
    return value if kind is AtariEmulator else None


def watch_atari(env: Any) -> None:
    if type(vars(env).get("ale")).__name__ == "ALEInterface":
        env.ale = AtariEmulator(env.ale)


def keeps_world(env: Any) -> bool:
    """Whether this is a Box2D task whose episodes depend on the bodies of earlier ones."""
    return any(
        kind.__name__ in ("BipedalWalker", "CarRacing") and ".envs.box2d." in kind.__module__
        for kind in type(env).__mro__
    )


def renew_world(env: Any) -> None:
    """Does what LunarLander's reset does, so that an episode can be replayed on its own."""
    env._destroy()
    env.world = type(env.world)(gravity=tuple(env.world.gravity))
