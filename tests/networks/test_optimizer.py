"""The optimizer takes the steps of Keras's Adam, and keeps the same state."""

import numpy as np
import pytest

from rl_coach_lite.extending import Optimizer, keras, tf


def layers():
    """A sparse gradient, a constraint, and a layer that the loss does not use."""
    keras.utils.set_random_seed(0)
    made = [
        keras.layers.Embedding(5, 3),
        keras.layers.Dense(2, kernel_constraint=keras.constraints.NonNeg()),
        keras.layers.Dense(1),
    ]
    for layer in made:
        layer.build((None, 3))
    return made, [variable for layer in made for variable in layer.weights]


def loss_of(made, step):
    embedding, dense, _ = made
    return tf.reduce_sum(tf.square(dense(embedding(np.array([step % 5, 1, 1]))) - 1))


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
def test_it_takes_the_steps_of_keras_and_keeps_the_same_state():
    ours, our_variables = layers()
    theirs, their_variables = layers()
    optimizer = Optimizer(our_variables, epsilon=1e-3)
    adam = keras.optimizers.Adam(epsilon=1e-3)
    adam.build(their_variables)
    for step in range(6):
        rate = 0.1 / (step + 1)
        with tf.GradientTape() as tape:
            loss = loss_of(ours, step)
        with pytest.warns(UserWarning, match="does not depend on .*(kernel|bias)"):
            optimizer.minimize(tape, loss, rate)
        with tf.GradientTape() as tape:
            loss = loss_of(theirs, step)
        adam.learning_rate = rate
        sparse, *dense = tape.gradient(loss, their_variables)
        # Keras would square the gradients of a repeated row one by one, and not their sum.
        adam.apply([tf.convert_to_tensor(sparse), *dense], their_variables)

    pairs = zip(our_variables + optimizer.variables, their_variables + adam.variables, strict=True)
    for mine, reference in pairs:
        assert mine.dtype == reference.dtype
        np.testing.assert_allclose(mine.numpy(), reference.numpy(), rtol=1e-5, atol=1e-7)
