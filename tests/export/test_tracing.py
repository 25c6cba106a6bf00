"""A traced NumPy function gives, in onnxruntime and for a batch, what it gives row by row."""

import math

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from rl_coach_lite.core.arrays import LazyTable, look_up
from rl_coach_lite.export.tracing import ufuncs
from rl_coach_lite.export.tracing.graph import Unexportable
from rl_coach_lite.export.tracing.tracer import trace

RNG = np.random.default_rng(0)
ROWS = np.vstack([RNG.normal(0, 2, (12, 6)), np.zeros(6), [0, 1, -1, 0, 2, -2]]).astype(np.float32)
TABLE = RNG.normal(size=(6, 3))


def graph_of(function, shape=(6,)):
    graph, outputs = trace(lambda recording: {"y": function(recording.input("x", shape))})
    return graph.to_bytes(outputs)


def assert_traced_right(function, rows=ROWS):
    with np.errstate(all="ignore"):
        expected = np.concatenate([function(row[None].copy()) for row in rows])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph_of(function, rows.shape[1:]), options)
    (got,) = session.run(None, {"x": rows})
    assert (got.shape, got.dtype.kind) == (expected.shape, expected.dtype.kind)
    np.testing.assert_allclose(got.astype(float), expected.astype(float), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, bool])
def test_every_ufunc(dtype):
    def applied(x):
        x = (np.abs(x) if dtype is np.uint8 else x).astype(dtype)
        results = []
        for ufunc in (*ufuncs.ON_NUMBERS, *ufuncs.ON_FLOATS, *ufuncs.ON_TRUTHS, *ufuncs.COMPOSED):
            operands = [x[:, :3], x[:, 3:]][: ufunc.nin]
            if ufunc in (np.remainder, np.floor_divide, np.reciprocal):
                operands[-1] = np.where(operands[-1] == 0, dtype(3), operands[-1])
            if ufunc is np.power:
                operands[-1] = np.abs(operands[-1])
            try:
                expected = ufunc(*[np.ones(0, dtype)] * ufunc.nin)
            except TypeError:
                continue
            is_bitwise = "bitwise" in ufunc.__name__ or ufunc is np.invert
            # NumPy works on small integers in float16, which is too coarse to compare with.
            if expected.dtype != np.float16 and not (is_bitwise and dtype is np.int32):
                results.append(ufunc(*operands).astype(np.float32))
        return np.stack(results, 1)

    assert_traced_right(applied)


def through_views(x):
    left = x[:, :3]
    copied = x[:, [0, 1]]
    left *= 2
    copied += 100
    x.reshape(2, 3)[1, ::2] = left[0, :2]
    x[x < -1] = 7
    corner = same = x[0, 0]
    same += 1
    x[0, 1] = corner
    np.tanh(x[:, 4:], out=x[:, 4:])
    return np.hstack([x, left, copied])


def with_branches(x):
    if (x[:, 0] > 0).any():
        return x * 2 if x.max() > 2 else np.ones((1, 6), np.float32)
    for row in x:
        if row[1] < 1 and row[2] > 0:
            row[...] = row[::-1].copy()
    x[np.flatnonzero(x[:, 3] > 0), :2] = x[0, 4:]
    return x


def into_a_buffer(x):
    buffer = np.full_like(x, 9, int, shape=(len(x), 4))
    buffer[:, 1:3] = x[:, :2] * 3
    return buffer + np.asarray([x[:, 0], [2]], np.int64, like=x).sum() + np.zeros(4, int, like=x)


def turned(x):
    z = (x[:, 0] + 1j * x[:, 1]) * np.exp(-1j * x[:, 2]) - np.conjugate(1j * x[:, 3])
    return np.column_stack([z.real, z.imag, np.abs(-z), np.angle(z)])


def cube(x):
    return x.reshape(len(x), 2, 3)


FUNCTIONS = [
    through_views,
    with_branches,
    into_a_buffer,
    turned,
    lambda x: np.column_stack([x[:, ::-2], np.ones(len(x)), x[:, :0], x[:, 1] > 0]),
    lambda x: np.append(np.roll(np.tile(x, 2), 3, 1), np.split(x, 2, 1)[1].repeat(2, 1), 1),
    lambda x: np.pad(cube(x).swapaxes(1, 2), ((0, 0), (1, 0), (0, 2)), constant_values=4),
    lambda x: np.pad(np.diff(x), ((0, 0), (1, 2)), "edge").cumsum(1).round(1),
    lambda x: np.stack([f(cube(x), 1) for f in (np.sum, np.prod, np.max, np.min, np.mean)], 2),
    lambda x: np.stack([cube(x).argmax(2), cube(x).argmin(-1), (cube(x) > 0).sum(2)], 1),
    lambda x: np.stack([(x > 0).any(1), (x > -2).all(1), np.isin(x.astype(int), [1, 2])[:, 0]], 1),
    lambda x: x.std() + x.var(1, keepdims=True) + np.logaddexp.reduce(x, 1) + np.add.reduce(x),
    lambda x: np.stack([np.linalg.norm(x, order, axis=1) for order in (None, 1, 2, np.inf)], 1),
    lambda x: x.clip(-1, TABLE[:, 0] ** 2) + np.clip(x, None, 0) + np.count_nonzero(x > 1),
    lambda x: x @ TABLE + TABLE.T.dot(np.ones(6)) + (TABLE.T @ x[0]) + x[:, :0] @ TABLE[:0],
    lambda x: cube(x) @ cube(x).transpose(0, 2, 1) + np.dot(x[0], x[0]),
    lambda x: np.einsum("bij,kj,bk->bi", cube(x), TABLE, x),
    lambda x: look_up(LazyTable(6, lambda row: np.sort(TABLE[row])), x.argmax(1)),
    lambda x: look_up(TABLE, x.argmax(1)) + np.take_along_axis(TABLE, x.argmin(1)[:, None], 0),
    lambda x: cube(x)[np.arange(len(x)), (x[:, 0] > 0).astype(int) - 1],
    lambda x: np.take_along_axis(x, cube(x).argmax(2), 1) + x.take(x.argmin(1), 1),
    lambda x: np.where(x > 0, x > 1, x < -1),
    lambda x: np.full((1, 2), 3.0),
]


@pytest.mark.parametrize("index", range(len(FUNCTIONS)))
def test_functions(index):
    assert_traced_right(FUNCTIONS[index])


@pytest.mark.parametrize(
    ("channels", "stride", "fused"), [(1, 1, True), (2, 2, True), (2, 4, False)]
)
def test_a_product_over_sliding_windows_is_a_convolution(channels, stride, fused):
    kernel = RNG.normal(size=(3, 3, channels, 4))

    def convolved(x):
        windows = sliding_window_view(x * 2, (3, 3), (1, 2))[:, ::stride, ::stride]
        return np.tensordot(windows, kernel, ((4, 5, 3), (0, 1, 2)))

    images = RNG.normal(size=(2, 8, 9, channels)).astype(np.float32)
    assert_traced_right(convolved, images)
    nodes = onnx.load_from_string(graph_of(convolved, images.shape[1:])).graph.node
    assert any(node.op_type == "Conv" for node in nodes) == fused


def halved_until_small(x):
    while x.max() > 1:
        x = x / 2
    return x


def into_a_real_array(x):
    result = np.zeros((1, 6))
    result += x
    return result


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda x: np.sort(x), r"<lambda> \(test_tracing.py, line \d+\): `sort`"),
        (lambda x: x.argsort(), "`.argsort`"),
        (lambda x: math.sin(x[0, 0]), "a Python number"),
        (lambda x: TABLE[x.argmax(1)], r"`look_up\(table, x\)`"),
        (into_a_real_array, r"into_a_real_array .*`np.zeros_like\(x\)`"),
        (halved_until_small, "halved_until_small .* too many `if`s"),
        (lambda x: x.sum(1, where=x > 0), "`sum` with where"),
        (lambda x: x.reshape(5), "ValueError: cannot reshape"),
    ],
)
def test_what_cannot_be_traced_is_named_with_its_owner(function, said):
    with pytest.raises(Unexportable, match=said):
        graph_of(function)
