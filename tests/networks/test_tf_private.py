"""Learning works with TensorFlow's private APIs and without them."""

import sys

import numpy as np
import pytest

from rl_coach_lite.extending import KerasNetwork, Network, tf
from rl_coach_lite.networks import tf_private
from rl_coach_lite.networks.compiling import Compiled

NETWORK = Network("net", inputs=((3,),), hidden=(5,), outputs=2, activation="tanh")
ROWS = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)


def weights_after_a_step(seed):
    network = KerasNetwork(NETWORK, NETWORK.initial(np.random.default_rng(seed)))
    kernel = network.variables["net/dense0/kernel"]

    def step(rows):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(network([rows])))
        kernel.assign_sub(tape.gradient(loss, kernel.value))
        return loss

    Compiled(step)(ROWS)
    return kernel.numpy()


class PublicFunction:
    """A concrete function of a release that has none of the private attributes."""

    def __init__(self, concrete):
        self._concrete = concrete

    def __call__(self, *inputs):
        return self._concrete(*inputs)


def without_private_tensors(arrays):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tensorflow.python.framework.ops", None)
        return tf_private.borrowed_tensors(arrays)


def test_the_fallbacks_give_what_the_private_apis_do(monkeypatch):
    traces = []
    names = []

    def watched(concrete):
        program = tf_private.shared_program(concrete)
        traces.append(str(concrete.function_def))
        names.append(program.name)
        return program

    monkeypatch.setattr("rl_coach_lite.networks.compiling.shared_program", watched)
    with_private = [weights_after_a_step(seed) for seed in (0, 1)]
    assert not np.allclose(*with_private)
    # These two fail when a new TensorFlow release has made learning slower.
    assert names[0] is not None and names[0] == names[1]
    assert "XlaOptimizationBarrier" in traces[0]

    monkeypatch.setitem(sys.modules, "tensorflow.compiler.tf2xla.python.xla", None)
    monkeypatch.setattr(
        "rl_coach_lite.networks.compiling.borrowed_tensors", without_private_tensors
    )
    monkeypatch.setattr(
        "rl_coach_lite.networks.compiling.shared_program",
        lambda concrete: tf_private.shared_program(PublicFunction(concrete)),
    )
    assert weights_after_a_step(1) == pytest.approx(with_private[1], abs=1e-5)
    assert tf_private.optimization_barrier(ROWS) is ROWS


def test_a_table_has_its_width_before_the_loop_that_fills_it():
    def fill():
        table = tf.TensorArray(tf.float32, 2, element_shape=[None])
        tf_private.declare_width(table, 7)
        return tf.get_static_value(table.flow.op.inputs[0]).tolist()

    # This fails when a new TensorFlow release has made the start slower.
    assert tf.function(fill, autograph=False)() == [7]


def test_graphs_that_differ_only_inside_a_loop_do_not_share_a_program():
    def powers(factor):
        def body(index, x):
            return index + 1, tf.cond(index > 0, lambda: x * factor, lambda: x)

        return Compiled(lambda x: tf.while_loop(lambda index, _: index < 3, body, (0, x))[1])

    assert [powers(factor)(np.float32(1)) for factor in (2.0, 3.0, 2.0)] == [4, 9, 4]
