"""Lists the objects that make up an environment, and captures and sets their state.

No object is ever built from a snapshot. Those that exist once the environment is built are known by
their paths, such as `env.env.robot`, and are restored in place. Any later one is opaque.
"""

import enum
import random
from collections.abc import Iterable, Set
from dataclasses import dataclass
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.snapshots import kinds
from rl_coach_lite.snapshots.plain import (
    SCALARS,
    BaseArray,
    Node,
    PlainReader,
    PlainWriter,
    is_opaque,
)
from rl_coach_lite.snapshots.simulators import AtariEmulator, NativeState, native_state, watch_atari

_GENERATORS = ("_np_random", "np_random")
_SAVED_BESIDE_GET_STATE = (*_GENERATORS, "action_space", "observation_space")
_SAVED_OF_A_SPACE = (*_GENERATORS, "spaces")


class Attribute(NamedTuple):
    """One attribute of one of the environment's objects."""

    path: str
    name: str


@dataclass
class Capture:
    """An environment's state at one moment."""

    state: dict[str, Any]
    """JSON data, made of the nodes of a `PlainWriter`."""
    buffer: bytearray
    """The bytes that the nodes point into."""
    opaque: list[str]
    """A description of each attribute that could not be captured."""


def opaque_attributes(state: dict[str, Any]) -> set[Attribute]:
    """The attributes that a captured state lacks."""
    return {
        Attribute(path, name)
        for path, nodes in state["attributes"].items()
        for name, node in nodes.items()
        if is_opaque(node)
    }


class Inventory:
    """The objects that an environment holds when it has just been built, by their paths."""

    def __init__(self, env: Any) -> None:
        self.objects: dict[str, Any] = {}  # everything that a node may refer to
        self.holders: dict[str, Any] = {}  # the objects whose attributes are state
        self.simulators: dict[str, NativeState] = {}
        self.envs: list[Any] = []  # the environments and wrappers, from the outermost
        self.with_state_methods: set[str] = set()
        self.uses_global_generators = False
        self.first_attributes: dict[str, dict[str, Any]] = {}  # each holder's, when it was built
        self._paths_by_id: dict[int, str] = {}
        self._only_attributes: dict[str, tuple[str, ...]] = {}
        self._ignored_attributes: dict[str, frozenset[str]] = {}
        self._add(env, "env")
        self._paths_by_id = {id(value): path for path, value in self.objects.items()}

    def capture(
        self,
        observation: Any = None,
        *,
        for_replay: bool = False,
        was_reset: bool = True,
        like: dict[str, Any] | None = None,
    ) -> Capture:
        """Captures all that is plain.

        Args:
            observation: The current observation, which may share memory with the attributes.
            for_replay: Marks the values that the objects were built with, to be set in place.
            was_reset: False before the first reset, when `get_state()` may not work yet.
            like: A state that was just restored. An open window counts as its None does.
        """
        simulators = {path: simulator.get() for path, simulator in self.simulators.items()}
        own_states = {}
        if was_reset:
            for path in sorted(self.with_state_methods):
                own_states[path] = self.holders[path].get_state()
        global_generators = None
        if self.uses_global_generators:
            global_generators = (random.getstate(), np.random.get_state())
        writer = _StateWriter(self, for_replay, like)

        def write_all() -> dict[str, Any]:
            return {
                "attributes": {path: writer.write_attributes(path) for path in self.holders},
                "methods": {
                    path: writer.write_part(own_state, self.holders[path], "get_state()")
                    for path, own_state in own_states.items()
                },
                "simulators": writer.write(simulators),
                "globals": writer.write(global_generators),
                "observation": writer.write_part(observation, self.envs[0], "step()"),
            }

        state = write_all()
        if writer.restart_if_arrays_overlap():
            state = write_all()
        return Capture(state, writer.buffer, list(writer.opaque))

    def apply(self, state: dict[str, Any], buffer: bytes) -> Any:
        """Sets a state that was captured whole, and returns its observation."""
        if differing := state["attributes"].keys() ^ self.holders.keys():
            raise SnapshotError(f"Only one of the two environments has {min(differing)}.")
        return self._apply(state, _StateReader(self, buffer), frozenset())

    def apply_for_replay(self, state: dict[str, Any], buffer: bytes, keep: Set[Attribute]) -> None:
        """Sets what the two environments have in common, but for the attributes in `keep`.

        A constructor that resets without a seed builds other objects in each instance. The replay's
        reset builds them anew, and its hash shows if anything that mattered was left out.
        """
        self._apply(state, _StateReader(self, buffer), keep)

    def path_of(self, value: Any) -> str | None:
        """The path of one of the objects. None for any other value."""
        return self._paths_by_id.get(id(value))

    def attributes(self, path: str) -> dict[str, Any]:
        """Those of a holder's attributes that are state."""
        attributes = vars(self.holders[path])
        return {name: attributes[name] for name in self.state_names(path, attributes)}

    def state_names(self, path: str, names: Iterable[str]) -> list[str]:
        """Those of `names` that a snapshot saves and sets in this holder, sorted."""
        if only := self._only_attributes.get(path):
            return sorted(name for name in names if name in only)
        ignored = self._ignored_attributes[path]
        return sorted([name for name in names if name not in ignored and name[:2] != "__"])

    def _add(self, value: Any, path: str) -> bool:
        """Takes in `value` and what it holds. False if it is opaque."""
        if id(value) in self._paths_by_id:
            return True
        if kinds.is_transparent(value):
            return self._add(value.env, path)
        if simulator := native_state(value):
            self.simulators[path] = simulator
        elif isinstance(value, enum.Enum):
            for name, member in type(value).__members__.items():
                self._name(member, f"{path}.{name}")
        elif isinstance(value, MethodType):
            if not self._add(value.__self__, f"{path}.self"):
                return False
        elif not kinds.is_constant(value):
            if not kinds.is_ordinary_object(value):
                return False
            self._add_holder(value, path)
        self._name(value, path)
        return True

    def _name(self, value: Any, path: str) -> None:
        self.objects[path] = value
        self._paths_by_id[id(value)] = path

    def _add_holder(self, holder: Any, path: str) -> None:
        self._name(holder, path)
        self.holders[path] = holder
        if kinds.is_env(holder):
            self.envs.append(holder)
            watch_atari(holder)
        if kinds.has_state_methods(holder):
            self.with_state_methods.add(path)
            self._only_attributes[path] = _SAVED_BESIDE_GET_STATE
        elif kinds.is_space(holder):
            self._only_attributes[path] = _SAVED_OF_A_SPACE
        wrapped = kinds.wrapped_by(holder)
        if wrapped is not None:
            self._add(wrapped, f"{path}.env")
        self._ignored_attributes[path] = kinds.ignored_attributes(type(holder))
        self.first_attributes[path] = self.attributes(path)
        for name, value in self.first_attributes[path].items():
            if kinds.is_drawing(value):
                continue
            for index, item in enumerate(_objects_in(value)):
                self._add(item, f"{path}.{name}" if item is value else f"{path}.{name}[{index}]")

    def _apply(self, state: dict[str, Any], reader: "_StateReader", keep: Set[Attribute]) -> Any:
        # Read all before setting any, so that a bad node leaves the environment whole.
        values = {
            path: reader.read_attributes(path, nodes) for path, nodes in state["attributes"].items()
        }
        own_states = {
            path: reader.read(node)
            for path, node in state["methods"].items()
            if not is_opaque(node)
        }
        simulators = reader.read(state["simulators"])
        global_generators = reader.read(state["globals"])
        observation = reader.read(state["observation"])

        for path, simulator in self.simulators.items():
            simulator.set(simulators[path])
        innermost_first = sorted(self.with_state_methods & own_states.keys(), reverse=True)
        for path in innermost_first:
            self.holders[path].set_state(own_states[path])
        keep = keep | reader.unresolved
        for path, new_values in values.items():
            if path in self.holders:
                self._set_attributes(path, new_values, keep)
        self.uses_global_generators = global_generators is not None
        if global_generators:
            python_state, numpy_state = global_generators
            random.setstate(python_state)
            np.random.set_state(numpy_state)
        return observation

    def _set_attributes(self, path: str, new_values: dict[str, Any], keep: Set[Attribute]) -> None:
        attributes = vars(self.holders[path])
        for name in self.state_names(path, attributes):
            stays_open = new_values.get(name) is None and kinds.is_drawing(attributes[name])
            if stays_open or (path, name) in keep:
                new_values.pop(name, None)
            elif name not in new_values:
                del attributes[name]
        attributes.update(new_values)


class _StateWriter(PlainWriter):
    """A writer that refers to an inventory's objects by their paths, and notes what is opaque."""

    def __init__(self, inventory: Inventory, for_replay: bool, like: dict[str, Any] | None) -> None:
        super().__init__(self._reference, self._simulator_array)
        self._inventory = inventory
        self._for_replay = for_replay
        self._like = like
        self.opaque: dict[str, None] = {}  # an ordered set

    def write_part(self, value: Any, owner: Any, name: str) -> Node:
        """The node of `value`, which is called `name` in `owner`."""
        node = self.try_write(value)
        if is_opaque(node):
            self.opaque[f"{type(owner).__name__}.{name} holds a {node[1]}"] = None
        return node

    def write_attributes(self, path: str) -> dict[str, Node]:
        """The nodes of one holder's attributes, by name."""
        inventory = self._inventory
        nodes: dict[str, Node] = {}
        for name, value in inventory.attributes(path).items():
            if type(value) in SCALARS and not self._for_replay:
                nodes[name] = value
                continue
            if kinds.is_drawing(value):
                if self._like and name in self._like["attributes"][path]:
                    nodes[name] = None
                continue
            node = self.write_part(value, inventory.holders[path], name)
            as_built = self._for_replay and value is inventory.first_attributes[path].get(name)
            if not as_built or is_opaque(node):
                nodes[name] = node
            elif type(value) in (int, str):
                nodes[name] = ["own"]  # it may be this instance's port or handle
            else:
                nodes[name] = ["in place", node]  # an opaque object may share it
        return nodes

    def _reference(self, value: Any) -> Node:
        path = self._inventory.path_of(value)
        return None if path is None else ["fixed", path]

    def _simulator_array(self, view: np.ndarray) -> BaseArray | None:
        for path, simulator in self._inventory.simulators.items():
            if isinstance(simulator, AtariEmulator):
                continue
            index = simulator.locate(view)
            if index is not None:
                return BaseArray(["simulator", path, index], simulator.arrays[index])
        return None


class _StateReader(PlainReader):
    """A reader that finds an inventory's objects by their paths."""

    def __init__(self, inventory: Inventory, buffer: bytes) -> None:
        super().__init__(buffer, self._resolve)
        self._inventory = inventory
        self._missing_objects = 0
        self.unresolved: set[Attribute] = set()  # those that name an object which is not here

    def read_attributes(self, path: str, nodes: dict[str, Node]) -> dict[str, Any]:
        """The values of one holder's attributes, by name. Opaque ones are left out."""
        first_attributes = self._inventory.first_attributes.get(path, {})
        if path in self._inventory.holders:
            refused = nodes.keys() - self._inventory.state_names(path, nodes)
            if refused:
                raise SnapshotError(f"A snapshot may not set {path}.{min(refused)}.")
        values = {}
        for name, node in nodes.items():
            if type(node) is not list:
                values[name] = node
                continue
            missing_before = self._missing_objects
            if node[0] == "own":
                values[name] = first_attributes.get(name)
            elif node[0] == "in place":
                values[name] = self._read_in_place(node[1], first_attributes.get(name))
            elif not is_opaque(node):
                values[name] = self.read(node)
            if self._missing_objects > missing_before:
                self.unresolved.add(Attribute(path, name))
        return values

    def _read_in_place(self, node: Node, into: Any) -> Any:
        if self._names_a_missing_object(node):
            return self.read(node)  # the attribute is kept, so `into` must stay as it is
        return self.read(node, into)

    def _names_a_missing_object(self, node: Node) -> bool:
        match node:
            case ["fixed", str(path)]:
                return path not in self._inventory.objects
            case [str(), list(items), *_]:
                return any(map(self._names_a_missing_object, items))
        return False

    def _resolve(self, node: Node) -> Any:
        match node:
            case ["fixed", path]:
                if path not in self._inventory.objects:
                    self._missing_objects += 1
                return self._inventory.objects.get(path)
            case ["simulator", path, index]:
                return self._inventory.simulators[path].arrays[index]
        raise ValueError(f"the node {node!r:.40} is unknown")


def _objects_in(value: Any) -> list[Any]:
    """The objects that are not plain data in `value`, or `value` itself if it is one."""
    objects = []

    def collect(item: Any) -> Node:
        objects.append(item)
        return []

    PlainWriter(collect).try_write(value)
    return objects
