"""Writes plain Python and NumPy values as JSON nodes over one byte buffer, and reads them back.

Exact types are kept, and so is aliasing: two references to one list, or two views of one array,
share their memory again after reading. A value that cannot be written is called opaque.
"""

import random
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

Node = Any
"""A JSON scalar, or a list that starts with a tag."""

SCALARS = frozenset({type(None), bool, int, float, str})
_DTYPE_KINDS = "biufcSUMm"
_IMMUTABLE: dict[str, Any] = {"tuple": tuple, "frozenset": frozenset}
_CONTAINERS = {
    kind.__name__: kind for kind in (list, set, deque, dict, OrderedDict, Counter, defaultdict)
}
_CONTAINER_TYPES = frozenset(_CONTAINERS.values())
_DEFAULT_FACTORIES = (None, int, float, bool, str, list, set, dict)  # stored by their index
_GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random)
_BIT_GENERATORS = {
    kind.__name__: kind
    for kind in (
        np.random.PCG64,
        np.random.PCG64DXSM,
        np.random.MT19937,
        np.random.Philox,
        np.random.SFC64,
    )
}


class OpaqueError(Exception):
    """A value is not plain. The message names its type."""


class BaseArray(NamedTuple):
    """The array whose memory a view shares, and the node that stands for it."""

    node: Node
    array: np.ndarray


def is_opaque(node: Node) -> bool:
    """Whether the node stands for a value that could not be written."""
    return type(node) is list and node[0] == "opaque"


class PlainWriter:
    """Turns values into nodes, and collects their bytes in `buffer`.

    Args:
        write_other: Gives the node of a value that is not plain, or None if it is opaque.
        find_base: Gives the simulator's array that an array is a view of, or None.
    """

    def __init__(
        self,
        write_other: Callable[[Any], Node] = lambda value: None,
        find_base: Callable[[np.ndarray], BaseArray | None] = lambda array: None,
    ) -> None:
        self._write_other = write_other
        self._find_base = find_base
        self.buffer = bytearray()
        # By id, each mutable value's index and the value itself, so that its id stays its own.
        self.seen: dict[int, tuple[int, Any]] = {}
        self._shared_bases: set[int] = set()

    def restart_if_arrays_overlap(self) -> bool:
        """If written arrays shared memory, forgets all, and the caller must write it again.

        Those arrays are then written as views of their common base.
        """
        arrays_by_base = defaultdict(list)
        for _, value in self.seen.values():
            if type(value) is np.ndarray:
                arrays_by_base[id(_base_of(value))].append(value)
        for base_id, arrays in arrays_by_base.items():
            if len(arrays) > 1 and _any_overlap(arrays):
                self._shared_bases.add(base_id)
        if not self._shared_bases:
            return False
        self.buffer = bytearray()
        self.seen = {}
        return True

    def try_write(self, value: Any) -> Node:
        """As `write`, but an opaque value gives an "opaque" node and leaves nothing behind."""
        buffer_size = len(self.buffer)
        seen_count = len(self.seen)
        try:
            return self.write(value)
        except (OpaqueError, RecursionError) as error:
            del self.buffer[buffer_size:]
            while len(self.seen) > seen_count:
                self.seen.popitem()
            return ["opaque", str(error)]

    def write(self, value: Any) -> Node:
        """The node of `value`. Raises `OpaqueError` if any part of it is opaque."""
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is tuple or kind is frozenset:
            return [kind.__name__, self._write_items(value)]
        if kind is bytes:
            return ["bytes", *self._store(value)]
        if isinstance(value, np.generic) and value.dtype.kind in _DTYPE_KINDS:
            array = np.asarray(value)
            return ["scalar", array.dtype.str, *self._store(array.tobytes())]
        if id(value) in self.seen:
            index, _ = self.seen[id(value)]
            return ["same", index]
        if kind is np.ndarray and value.dtype.kind in _DTYPE_KINDS:
            return self._write_array(value)
        if kind in _CONTAINER_TYPES:
            factory = getattr(value, "default_factory", None)
            if factory in _DEFAULT_FACTORIES:
                return self._write_container(value, factory)
        if kind in _GENERATOR_TYPES:
            self._remember(value)
            return [kind.__name__, self.write(_generator_state(value))]
        node = self._write_other(value)
        if node is None:
            raise OpaqueError(kind.__name__)
        return node

    def _remember(self, value: Any) -> None:
        self.seen[id(value)] = (len(self.seen), value)

    def _store(self, data: bytes) -> tuple[int, int]:
        """Appends to the buffer, and returns where the data starts and ends."""
        start = len(self.buffer)
        self.buffer += data
        return start, len(self.buffer)

    def _write_items(self, items: Any) -> list[Node]:
        if isinstance(items, set | frozenset):
            items = sorted(items, key=repr)
        return [item if type(item) in SCALARS else self.write(item) for item in items]

    def _write_container(self, container: Any, factory: Any) -> Node:
        self._remember(container)
        tag = type(container).__name__
        if isinstance(container, dict):
            keys_and_values = [part for pair in container.items() for part in pair]
            return [tag, self._write_items(keys_and_values), _DEFAULT_FACTORIES.index(factory)]
        return [tag, self._write_items(container), getattr(container, "maxlen", None)]

    def _write_array(self, array: np.ndarray) -> Node:
        base = self._shared_base(array)
        self._remember(array)
        if base:
            offset = array.ctypes.data - base.array.ctypes.data
            return ["view", array.dtype.str, array.shape, base.node, offset, array.strides]
        order: Any = "F" if array.flags.fnc else "C"  # the layout can change a product's last bit
        return ["array", array.dtype.str, array.shape, order, *self._store(array.tobytes(order))]

    def _shared_base(self, array: np.ndarray) -> BaseArray | None:
        """What `array` must be written as a view of. None if a copy will do."""
        if array.base is None:
            return None
        if array.size and (in_simulator := self._find_base(array)):
            return in_simulator
        base = _base_of(array)
        if base is array or id(base) not in self._shared_bases:
            return None
        if not base.flags.forc:
            raise OpaqueError("view of a strided array")
        return BaseArray(self.write(base), base)


class PlainReader:
    """Turns a `PlainWriter`'s nodes back into values. They must be read in the order of writing.

    Args:
        buffer: The writer's bytes.
        read_other: Gives the value of a node that the writer's `write_other` or `find_base` made.
    """

    def __init__(self, buffer: bytes, read_other: Callable[[Node], Any]) -> None:
        self._buffer = memoryview(buffer)
        self._read_other = read_other
        self._seen: list[Any] = []

    def read(self, node: Node, into: Any = None) -> Any:
        """The node's value. A mutable one is written over `into`, if that is of the same kind."""
        if type(node) is not list:
            return node
        match node:
            case ["array", dtype, shape, order, start, end]:
                array = np.frombuffer(self._buffer[start:end], _plain_dtype(dtype))
                array = array.reshape(shape, order=order)
                if not _can_hold(into, array):
                    return self._remember(array.copy(order))
                into[...] = array
                return self._remember(into)
            case [tag, items] if tag in _IMMUTABLE:
                return _IMMUTABLE[tag](self._read_items(items))
            case [tag, items, detail] if tag in _CONTAINERS:
                return self._read_container(_CONTAINERS[tag], items, detail, into)
            case ["scalar", dtype, start, end]:
                return np.frombuffer(self._buffer[start:end], _plain_dtype(dtype))[0]
            case ["bytes", start, end]:
                return bytes(self._buffer[start:end])
            case ["same", index]:
                return self._seen[index]
            case ["view", dtype, shape, base, offset, strides]:
                view = np.ndarray(shape, _plain_dtype(dtype), self.read(base), offset, strides)
                return self._remember(view)
            case ["Generator" | "RandomState" | "Random" as tag, state]:
                # The writer counted the generator before the containers in its state.
                index = len(self._seen)
                self._remember(None)
                self._seen[index] = _restore_generator(tag, self.read(state), into)
                return self._seen[index]
        return self._read_other(node)

    def _remember(self, value: Any) -> Any:
        self._seen.append(value)
        return value

    def _read_items(self, nodes: Sequence[Node]) -> list[Any]:
        return [self.read(node) if type(node) is list else node for node in nodes]

    def _read_container(self, kind: Any, nodes: Sequence[Node], detail: Any, into: Any) -> Any:
        """`detail` is a deque's greatest length, or the index of a defaultdict's factory."""
        if type(into) is kind:
            container = into
            container.clear()
        elif kind is deque:
            container = deque(maxlen=detail)
        elif kind is defaultdict:
            container = defaultdict(_DEFAULT_FACTORIES[detail])
        else:
            container = kind()
        self._remember(container)
        items = self._read_items(nodes)
        if isinstance(container, dict):
            for key, item in zip(items[::2], items[1::2], strict=True):
                container[key] = item
        elif kind is set:
            container.update(items)
        else:
            container.extend(items)
        return container


def _base_of(array: np.ndarray) -> np.ndarray:
    return array.base if isinstance(array.base, np.ndarray) else array


def _any_overlap(arrays: list[np.ndarray]) -> bool:
    spans = sorted(map(byte_bounds, arrays))
    return any(end > next_start for (_, end), (next_start, _) in pairwise(spans))


def _can_hold(target: Any, array: np.ndarray) -> bool:
    if type(target) is not np.ndarray or not target.flags.writeable:
        return False
    return target.shape == array.shape and target.dtype == array.dtype


def _plain_dtype(name: str) -> np.dtype[Any]:
    dtype = np.dtype(name)
    if dtype.kind not in _DTYPE_KINDS:
        raise ValueError(f"the dtype {name} is not plain")
    return dtype


def _generator_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        state = generator.get_state(legacy=False)
        seed_sequence = None
    else:
        state = generator.bit_generator.state
        seed_sequence = getattr(generator.bit_generator.seed_seq, "state", None)  # for spawn()
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise OpaqueError(state["bit_generator"])
    return state, seed_sequence


def _restore_generator(tag: str, saved: Any, into: Any) -> Any:
    """A generator with the state of `_generator_state`: `into`, if that is of the same class."""
    generator: Any = into if type(into).__name__ == tag else None
    if tag == "Random":
        generator = generator or random.Random(0)
        generator.setstate(saved)
        return generator
    state, seed_sequence = saved
    if generator is None:
        seed = np.random.SeedSequence(**seed_sequence) if seed_sequence else 0
        bits = _BIT_GENERATORS[state["bit_generator"]](seed)
        generator = np.random.Generator(bits) if tag == "Generator" else np.random.RandomState(bits)
    if tag == "Generator":
        generator.bit_generator.state = state
    else:
        generator.set_state(state)
    return generator
