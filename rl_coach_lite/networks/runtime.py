"""Starts TensorFlow quietly. Only learners, and users' own Keras models, import this module."""

import contextlib
import gc
import os
import sys
import tempfile
from collections.abc import Iterator

from rl_coach_lite.core.interrupts import is_command
from rl_coach_lite.core.postponing import postponed
from rl_coach_lite.networks import program_cache
from rl_coach_lite.networks.devices import gpus_allowed
from rl_coach_lite.networks.tf_private import SELDOM_USED_MODULES


@contextlib.contextmanager
def _held_back_stderr() -> Iterator[None]:
    # TensorFlow's C++ side writes to the descriptor before any log level applies.
    sys.stderr.flush()
    with tempfile.TemporaryFile() as sink:
        screen = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(screen, 2)
            os.close(screen)


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    # Python would spend a quarter of the import on looking for garbage among its new objects.
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Nor need it look there later. In a user's process, freezing could keep their objects
        # alive, so there it only moves them to the oldest generation, which is seldom searched.
        if is_command():
            gc.freeze()
        elif not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
# XLA leaves AVX-512 unused by default. A later flag wins, so the user's own still count.
os.environ["XLA_FLAGS"] = f"--xla_cpu_prefer_vector_width=512 {os.environ.get('XLA_FLAGS', '')}"
program_cache.enable()
with _held_back_stderr(), _uncollected(), postponed(SELDOM_USED_MODULES):
    import keras  # noqa: TID251
    import tensorflow as tf  # noqa: TID251

__all__ = ["device", "keras", "tf", "use_threads"]


def configure_gpus() -> None:
    """Hides the GPUs in a worker. Elsewhere TensorFlow puts the learners on one by itself."""
    # Devices can no longer be changed once the user's code has run something in TensorFlow.
    if not gpus_allowed():
        with contextlib.suppress(RuntimeError):
            tf.config.set_visible_devices([], "GPU")
        return
    gpus = tf.config.get_visible_devices("GPU")
    if gpus and os.environ.get("TF_DETERMINISTIC_OPS") != "0":
        tf.config.experimental.enable_op_determinism()  # so that a resumed run is the same run
    with contextlib.suppress(RuntimeError):
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)  # or it takes all memory at once


def use_threads(count: int) -> int:
    """Returns the count in force, which is fixed once TensorFlow has run anything."""
    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(count)
        tf.config.threading.set_inter_op_parallelism_threads(1)
    return int(tf.config.threading.get_intra_op_parallelism_threads())


def device() -> str:
    """Where the learners run."""
    gpus = tf.config.get_visible_devices("GPU")
    return (
        tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
        if gpus
        else "CPU"
    )


with _held_back_stderr():
    configure_gpus()
use_threads(1)  # for a worker, which acts with a user's model
