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


def test_the_fallbacks_give_what_the_private_apis_do(monkeypatch):
    shared = {}
    monkeypatch.setattr(tf_private, "_function_by_graph", shared)
    with_private = [weights_after_a_step(seed) for seed in (0, 1)]
    assert not np.allclose(*with_private)
    # These two fail when a new TensorFlow release has made learning slower.
    (function,) = shared.values()
    assert "XlaOptimizationBarrier" in str(function.definition)

    shared.clear()
    monkeypatch.setitem(sys.modules, "tensorflow.compiler.tf2xla.python.xla", None)
    monkeypatch.setattr(
        "rl_coach_lite.networks.compiling.shared_call",
        lambda concrete: tf_private.shared_call(PublicFunction(concrete)),
    )
    assert weights_after_a_step(1) == pytest.approx(with_private[1], abs=1e-5)
    assert not shared
    assert tf_private.optimization_barrier(ROWS) is ROWS
