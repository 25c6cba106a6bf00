"""Plain values as JSON nodes over one buffer, with their exact types and their aliasing."""

import random
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

Node = Any  # a JSON scalar, or a list that starts with a tag

SCALARS = frozenset({type(None), bool, int, float, str})
_DTYPE_KINDS = "biufcSUMm"
_FROZEN: dict[str, Any] = {"tuple": tuple, "frozenset": frozenset}
_CONTAINERS = {
    kind.__name__: kind for kind in (list, set, deque, dict, OrderedDict, Counter, defaultdict)
}
_CONTAINER_TYPES = frozenset(_CONTAINERS.values())
_FACTORIES = (None, int, float, bool, str, list, set, dict)
_BITS = {
    kind.__name__: kind
    for kind in (
        np.random.PCG64,
        np.random.PCG64DXSM,
        np.random.MT19937,
        np.random.Philox,
        np.random.SFC64,
    )
}


class Opaque(Exception):
    """A value that is not plain."""


def _owner(array: np.ndarray) -> np.ndarray:
    return array.base if isinstance(array.base, np.ndarray) else array


class PlainWriter:
    """`other` gives the node of a value that is not plain, and `host` of a simulator's array."""

    def __init__(
        self,
        other: Callable[[Any], Node] = lambda value: None,
        host: Callable[[np.ndarray], tuple[Node, np.ndarray] | None] = lambda array: None,
    ) -> None:
        self.other, self.host = other, host
        self.buffer = bytearray()
        self.seen: dict[int, tuple[int, Any]] = {}  # holds each value, so that its id stays its own
        self.shared: set[int] = set()

    def find_shared(self) -> bool:
        """Notes which arrays overlapped. If any did, forgets all: the caller must write again."""
        groups = defaultdict(list)
        for _, value in self.seen.values():
            if type(value) is np.ndarray:
                groups[id(_owner(value))].append(value)
        for key, arrays in groups.items():
            spans = sorted(map(byte_bounds, arrays)) if len(arrays) > 1 else ()
            if any(left[1] > right[0] for left, right in pairwise(spans)):
                self.shared.add(key)
        if self.shared:
            self.buffer, self.seen = bytearray(), {}
        return bool(self.shared)

    def attempt(self, value: Any) -> Node:
        """As `write`, but a value that is not plain leaves nothing behind."""
        size, count = len(self.buffer), len(self.seen)
        try:
            return self.write(value)
        except (Opaque, RecursionError) as error:
            del self.buffer[size:]
            while len(self.seen) > count:
                self.seen.popitem()
            return ["opaque", str(error)]

    def write(self, value: Any) -> Node:
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is tuple or kind is frozenset:
            return [kind.__name__, self._items(value)]
        if kind is bytes:
            return ["bytes", *self._store(value)]
        if isinstance(value, np.generic) and value.dtype.kind in _DTYPE_KINDS:
            array = np.asarray(value)
            return ["scalar", array.dtype.str, *self._store(array.tobytes())]
        if id(value) in self.seen:
            return ["same", self.seen[id(value)][0]]
        if kind is np.ndarray and value.dtype.kind in _DTYPE_KINDS:
            return self._array(value)
        if kind in _CONTAINER_TYPES and getattr(value, "default_factory", None) in _FACTORIES:
            self._note(value)
            if not isinstance(value, dict):
                return [kind.__name__, self._items(value), getattr(value, "maxlen", None)]
            factory = _FACTORIES.index(getattr(value, "default_factory", None))
            return [
                kind.__name__,
                self._items([x for pair in value.items() for x in pair]),
                factory,
            ]
        if kind in (np.random.Generator, np.random.RandomState, random.Random):
            self._note(value)
            return [kind.__name__, self.write(_generator_state(value))]
        if (node := self.other(value)) is None:
            raise Opaque(kind.__name__)
        return node

    def _note(self, value: Any) -> None:
        self.seen[id(value)] = len(self.seen), value

    def _store(self, data: bytes) -> tuple[int, int]:
        self.buffer += data
        return len(self.buffer) - len(data), len(self.buffer)

    def _items(self, items: Any) -> list[Node]:
        if isinstance(items, set | frozenset):
            items = sorted(items, key=repr)
        return [item if type(item) in SCALARS else self.write(item) for item in items]

    def _array(self, array: np.ndarray) -> Node:
        found = self.host(array) if array.base is not None and array.size else None
        owner = _owner(array)
        if found is None and owner is not array and id(owner) in self.shared:
            if not owner.flags.forc:
                raise Opaque("view of a strided array")
            found = self.write(owner), owner
        self._note(array)
        if found:
            offset = array.ctypes.data - found[1].ctypes.data
            return ["view", array.dtype.str, array.shape, found[0], offset, array.strides]
        order: Any = "F" if array.flags.fnc else "C"  # the layout can change a product's last bit
        return ["array", array.dtype.str, array.shape, order, *self._store(array.tobytes(order))]


def _generator_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        state, seeds = generator.get_state(legacy=False), None
    else:
        bits = generator.bit_generator
        state, seeds = bits.state, getattr(bits.seed_seq, "state", None)  # seeds matter to spawn()
    if state["bit_generator"] not in _BITS:
        raise Opaque(state["bit_generator"])
    return state, seeds


def _dtype(name: str) -> np.dtype[Any]:
    if (dtype := np.dtype(name)).kind not in _DTYPE_KINDS:
        raise ValueError(f"the dtype {name} is not plain")
    return dtype


class PlainReader:
    """Reads a `PlainWriter`'s nodes in the order of writing. `other` reads the rest."""

    def __init__(self, buffer: bytes, other: Callable[[Node], Any]) -> None:
        self.buffer, self.other = memoryview(buffer), other
        self.seen: list[Any] = []

    def read(self, node: Node, into: Any = None) -> Any:
        """A mutable value is written over `into`, if that is of the same kind."""
        if type(node) is not list:
            return node
        match node:
            case ["array", dtype, shape, order, start, end]:
                array = np.frombuffer(self.buffer[start:end], _dtype(dtype))
                array = array.reshape(shape, order=order)
                fits = type(into) is np.ndarray and into.flags.writeable
                if not (fits and (into.shape, into.dtype) == (array.shape, array.dtype)):
                    return self._note(array.copy(order))
                into[...] = array
                return self._note(into)
            case [tag, items] if tag in _FROZEN:
                return _FROZEN[tag](self._items(items))
            case [tag, items, detail] if tag in _CONTAINERS:
                return self._container(_CONTAINERS[tag], items, detail, into)
            case ["scalar", dtype, start, end]:
                return np.frombuffer(self.buffer[start:end], _dtype(dtype))[0]
            case ["bytes", start, end]:
                return bytes(self.buffer[start:end])
            case ["same", index]:
                return self.seen[index]
            case ["view", dtype, shape, host, offset, strides]:
                memory = self.read(host)
                return self._note(np.ndarray(shape, _dtype(dtype), memory, offset, strides))
            case ["Generator" | "RandomState" | "Random" as tag, state]:
                index = len(self.seen)
                self._note(None)
                self.seen[index] = _generator(tag, self.read(state), into)
                return self.seen[index]
        return self.other(node)

    def _note(self, value: Any) -> Any:
        self.seen.append(value)
        return value

    def _items(self, nodes: Sequence[Node]) -> list[Any]:
        return [self.read(node) if type(node) is list else node for node in nodes]

    def _container(self, kind: Any, nodes: Sequence[Node], detail: Any, into: Any) -> Any:
        if type(into) is kind:
            into.clear()
        elif kind is deque:
            into = deque(maxlen=detail)
        else:
            into = defaultdict(_FACTORIES[detail]) if kind is defaultdict else kind()
        self._note(into)
        items = self._items(nodes)
        if isinstance(into, dict):
            for key, item in zip(items[::2], items[1::2], strict=True):
                into[key] = item
        else:
            (into.update if kind is set else into.extend)(items)
        return into


def _generator(tag: str, state: Any, into: Any) -> Any:
    reuse = type(into).__name__ == tag
    if tag == "Random":
        into = into if reuse else random.Random(0)
        into.setstate(state)
        return into
    state, seeds = state
    if not reuse:
        bits = _BITS[state["bit_generator"]](np.random.SeedSequence(**seeds) if seeds else 0)
        into = np.random.Generator(bits) if tag == "Generator" else np.random.RandomState(bits)
    if tag == "Generator":
        into.bit_generator.state = state
    else:
        into.set_state(state)
    return into
