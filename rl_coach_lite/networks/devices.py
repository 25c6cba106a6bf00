"""Whether this process's TensorFlow may use a GPU. Importing this does not start TensorFlow."""

import sys
from contextlib import suppress

_gpus_allowed = True


def gpus_allowed() -> bool:
    """False in a rollout worker."""
    return _gpus_allowed


def keep_off_gpus() -> None:
    """Keeps TensorFlow off all GPUs in this process, whether it is imported yet or not.

    CUDA_VISIBLE_DEVICES is left alone, so an environment can still render or simulate on a GPU.
    """
    global _gpus_allowed
    _gpus_allowed = False
    tensorflow = sys.modules.get("tensorflow")
    if tensorflow:
        with suppress(RuntimeError):  # the user's code has already run something in TensorFlow
            tensorflow.config.set_visible_devices([], "GPU")
