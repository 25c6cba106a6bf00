"""The objects that make up an environment, and their state.

No object is ever built from a snapshot. Those that exist once the environment is built exist on
both sides under the same path, and are restored in place. Any later one is opaque.
"""

import enum
import random
from collections.abc import Iterable
from dataclasses import dataclass
from types import MethodType
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.snapshots import kinds
from rl_coach_lite.snapshots.plain import SCALARS, Node, PlainReader, PlainWriter
from rl_coach_lite.snapshots.simulators import AtariEmulator, NativeState, simulator, watch_atari

_GENERATORS = ("_np_random", "np_random")
_BESIDE_METHODS = (*_GENERATORS, "action_space", "observation_space")


@dataclass
class Capture:
    state: dict[str, Any]
    buffer: bytearray
    opaque: list[str]  # describes each attribute that is not in `state`


def _tag(node: Node) -> str | None:
    return node[0] if type(node) is list else None


def _objects_in(value: Any) -> list[Any]:
    found = []

    def note(item: Any) -> Node:
        found.append(item)
        return []

    PlainWriter(note).attempt(value)
    return found


def opaque_names(state: dict[str, Any]) -> set[tuple[str, str]]:
    return {
        (path, name)
        for path, nodes in state["attributes"].items()
        for name, node in nodes.items()
        if _tag(node) == "opaque"
    }


class Inventory:
    def __init__(self, env: Any) -> None:
        self.fixed: dict[str, Any] = {}  # everything that a node may refer to, by path
        self.holders: dict[str, Any] = {}  # those whose attributes are state
        self.simulators: dict[str, NativeState] = {}
        self.envs: list[Any] = []
        self.with_methods: set[str] = set()
        self.uses_global_generators = False
        self._only: dict[str, tuple[str, ...]] = {}
        self._skipped: dict[str, frozenset[str]] = {}
        self._built: dict[str, dict[str, Any]] = {}  # each holder's attributes at the start
        self._adopt(env, "env")

    def _adopt(self, value: Any, path: str) -> bool:
        """Takes in `value` and what it holds, unless it is opaque."""
        if any(value is known for known in self.fixed.values()):
            return True
        if kinds.is_transparent(value):
            return self._adopt(value.env, path)
        if found := simulator(value):
            self.simulators[path] = found
        elif isinstance(value, enum.Enum):
            self.fixed.update({f"{path}.{name}": m for name, m in type(value).__members__.items()})
        elif isinstance(value, MethodType):
            if not self._adopt(value.__self__, f"{path}.self"):
                return False
        elif not kinds.is_constant(value):
            if not kinds.is_helper(value):
                return False
            self._adopt_holder(value, path)
        self.fixed[path] = value
        return True

    def _adopt_holder(self, holder: Any, path: str) -> None:
        self.fixed[path] = self.holders[path] = holder
        if kinds.is_env(holder):
            self.envs.append(holder)
            watch_atari(holder)
        if kinds.has_state_methods(holder):
            self.with_methods.add(path)
            self._only[path] = _BESIDE_METHODS
        elif kinds.is_space(holder):
            self._only[path] = (*_GENERATORS, "spaces")
        if (wrapped := kinds.inner(holder)) is not None:
            self._adopt(wrapped, f"{path}.env")
        self._skipped[path] = kinds.not_state(type(holder))
        self._built[path] = self._attributes(path)
        for name, value in self._built[path].items():
            for index, item in enumerate([] if kinds.is_drawing(value) else _objects_in(value)):
                self._adopt(item, f"{path}.{name}" + ("" if item is value else f"[{index}]"))

    def _state_names(self, path: str, names: Iterable[str]) -> list[str]:
        if only := self._only.get(path):
            return sorted(name for name in names if name in only)
        skipped = self._skipped[path]
        return sorted([name for name in names if name not in skipped and name[:2] != "__"])

    def _attributes(self, path: str) -> dict[str, Any]:
        found = vars(self.holders[path])
        return {name: found[name] for name in self._state_names(path, found)}

    def capture(
        self,
        observation: Any = None,
        *,
        for_replay: bool = False,
        started: bool = True,
        like: dict[str, Any] | None = None,
    ) -> Capture:
        """`like` is a state just restored. Windows stay open, and count as its None does."""
        paths = {id(value): path for path, value in self.fixed.items()}
        writer = PlainWriter(
            lambda v: ["fixed", paths[id(v)]] if id(v) in paths else None, self._host
        )
        simulators = {path: found.get() for path, found in self.simulators.items()}
        methods = {p: self.holders[p].get_state() for p in sorted(self.with_methods) if started}
        shared = (random.getstate(), np.random.get_state()) if self.uses_global_generators else None
        opaque: dict[str, None] = {}

        def write(value: Any, owner: Any, name: str) -> Node:
            if _tag(node := writer.attempt(value)) == "opaque":
                opaque[f"{type(owner).__name__}.{name} holds a {node[1]}"] = None
            return node

        def attributes(path: str) -> dict[str, Node]:
            nodes: dict[str, Node] = {}
            for name, value in self._attributes(path).items():
                if type(value) in SCALARS and not for_replay:
                    nodes[name] = value
                    continue
                if kinds.is_drawing(value):
                    if like and name in like["attributes"][path]:
                        nodes[name] = None
                    continue
                nodes[name] = node = write(value, self.holders[path], name)
                if for_replay and value is self._built[path].get(name) and _tag(node) != "opaque":
                    # What is opaque may share it, or it may be this instance's port or handle.
                    nodes[name] = ["own"] if type(value) in (int, str) else ["in place", node]
            return nodes

        def everything() -> dict[str, Any]:
            return {
                "attributes": {path: attributes(path) for path in self.holders},
                "methods": {
                    p: write(v, self.holders[p], "get_state()") for p, v in methods.items()
                },
                "simulators": writer.write(simulators),
                "globals": writer.write(shared),
                "observation": write(observation, self.envs[0], "step()"),
            }

        state = everything()
        if writer.find_shared():
            state = everything()
        return Capture(state, writer.buffer, list(opaque))

    def _host(self, array: np.ndarray) -> tuple[Node, np.ndarray] | None:
        for path, found in self.simulators.items():
            if not isinstance(found, AtariEmulator) and (index := found.locate(array)) is not None:
                return ["simulator", path, index], found.arrays[index]
        return None

    def _resolve(self, node: Node) -> Any:
        match node:
            case ["fixed", path]:
                return self.fixed[path]
            case ["simulator", path, index]:
                return self.simulators[path].arrays[index]
        raise ValueError(f"the node {node!r:.40} is unknown")

    def apply(self, state: dict[str, Any], buffer: bytes, leave: set[tuple[str, str]]) -> Any:
        """Sets every attribute but those in `leave`, and returns the observation."""
        if differing := state["attributes"].keys() ^ self.holders.keys():
            raise SnapshotError(f"Only one of the two environments has {min(differing)}.")
        reader = PlainReader(buffer, self._resolve)
        # Read all before setting any, so that a bad node leaves the environment whole.
        values = {path: self._read(reader, path, n) for path, n in state["attributes"].items()}
        methods = {p: reader.read(n) for p, n in state["methods"].items() if _tag(n) != "opaque"}
        simulators, shared = reader.read(state["simulators"]), reader.read(state["globals"])
        observation = reader.read(state["observation"])

        for path, found in self.simulators.items():
            found.set(simulators[path])
        for path in sorted(self.with_methods & methods.keys(), reverse=True):  # innermost first
            self.holders[path].set_state(methods[path])
        for path, new in values.items():
            attributes = vars(self.holders[path])
            for name in self._state_names(path, attributes):
                stays_open = new.get(name) is None and kinds.is_drawing(attributes[name])
                if stays_open or (path, name) in leave:
                    new.pop(name, None)
                elif name not in new:
                    del attributes[name]
            attributes.update(new)
        self.uses_global_generators = shared is not None
        if shared:
            random.setstate(shared[0])
            np.random.set_state(shared[1])
        return observation

    def _read(self, reader: PlainReader, path: str, nodes: dict[str, Node]) -> dict[str, Any]:
        if refused := nodes.keys() - self._state_names(path, nodes):
            raise SnapshotError(f"A snapshot may not set {path}.{min(refused)}.")
        values = {}
        for name, node in nodes.items():
            if type(node) is not list:
                values[name] = node
            elif (tag := node[0]) == "own":
                values[name] = self._built[path][name]
            elif tag == "in place":
                values[name] = reader.read(node[1], self._built[path].get(name))
            elif tag != "opaque":
                values[name] = reader.read(node)
        return values
