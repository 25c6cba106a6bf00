"""What TensorFlow is told about GPUs. A stand-in lists one, so no GPU is needed or used."""

import os
from unittest import mock

import pytest
from support import flat

import rl_coach_lite as coach
from rl_coach_lite.networks import devices, runtime


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setattr(devices, "_gpus_allowed", True)
    with mock.patch.object(runtime.tf, "config") as config:
        config.get_visible_devices.return_value = ["a GPU"]
        yield config


def test_a_learner_asks_for_deterministic_kernels_only_on_a_gpu(config):
    runtime.configure_gpus()
    config.experimental.set_memory_growth.assert_called_once_with("a GPU", True)
    config.get_visible_devices.return_value = []
    runtime.configure_gpus()
    config.experimental.enable_op_determinism.assert_called_once()
    config.set_visible_devices.assert_not_called()


def test_a_worker_hides_gpus_from_tensorflow_alone(config):
    before = dict(os.environ)
    devices.keep_off_gpus()  # with TensorFlow imported before it
    runtime.configure_gpus()  # or after it
    assert config.set_visible_devices.call_args_list == [mock.call([], "GPU")] * 2
    assert dict(os.environ) == before


@pytest.mark.parametrize("over_redis", [False, True])
def test_every_worker_is_kept_off_gpus_and_the_run_names_its_device(over_redis, request, caplog):
    def make():
        import gymnasium

        from rl_coach_lite.networks.devices import gpus_allowed

        assert not gpus_allowed()
        return gymnasium.make("CartPole-v1")

    caplog.set_level("INFO")
    url = request.getfixturevalue("redis_server").url if over_redis else None
    coach.train(flat(make), steps=32, num_workers=1, redis=url)
    assert f"Learning on: {runtime.device()}" in caplog.text
