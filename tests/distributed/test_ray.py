"""Ray actors as workers, on real clusters that listen on loopback only."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium
import pytest
from support import At, flat, hashes

import rl_coach_lite as coach

LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
HEAD = """
import pathlib, sys, ray
home = pathlib.Path.home()
context = ray.init(
    address="local", include_dashboard=False, num_cpus=2, num_gpus=0, _temp_dir=str(home)
)
print("ADDRESS", context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch, tmp_path):
    Path("ray_bootstrap_config.yaml").write_text("{}")
    for name, value in {**LOOPBACK, "HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return hashes(coach.train(flat(), experiment_path=tmp_path_factory.mktemp("undisturbed")).run)


@pytest.fixture
def head():
    """The address of a head that another process has started."""
    # The head and this process share a token. Ray keeps a process's first one for good.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with subprocess.Popen(
            [sys.executable, "-c", HEAD],
            env={**os.environ, "HOME": home},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield next(line.split()[1] for line in process.stdout if line.startswith("ADDRESS"))


def test_a_private_cluster_replaces_a_dead_actor_and_leaves_home_alone(
    undisturbed, tmp_path, monkeypatch, caplog
):
    import ray

    long_folder = tmp_path / ("long" * 30)
    long_folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(long_folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    init = ray.init
    homes = []
    monkeypatch.setattr(ray, "init", lambda **flags: homes.append(Path.home()) or init(**flags))

    def make():
        from rl_coach_lite.networks.devices import gpus_allowed

        assert Path.home() == tmp_path and not gpus_allowed()
        if (tmp_path / "die").exists():
            (tmp_path / "die").unlink()
            os._exit(1)
        return gymnasium.make("CartPole-v1")

    die_in_the_next_evaluation = At(64, (tmp_path / "die").touch)
    run = coach.train(
        flat(make), num_workers=1, launcher="ray", listeners=[die_in_the_next_evaluation]
    )
    assert hashes(run.run) == undisturbed and "Lost worker" in caplog.text
    assert homes == [tmp_path] and Path.home() == tmp_path
    assert not (tmp_path / ".ray").exists()


def test_another_process_head_is_joined_and_rays_losses_are_survived(
    undisturbed, head, monkeypatch, caplog
):
    import ray

    get = ray.get
    errors = []

    def lossy_get(call):
        reply = get(call)
        if errors and reply:
            raise errors.pop()
        return reply

    def lose():
        errors.append(ray.exceptions.OutOfMemoryError("The node ran low on memory."))
        errors.append(ray.exceptions.ObjectLostError("00", b"", ""))

    monkeypatch.setattr(ray, "get", lossy_get)
    flags = {"num_workers": 1, "launcher": "ray", "ray_address": head}
    assert hashes(coach.train(flat(), listeners=[At(128, lose)], **flags).run) == undisturbed
    assert "OutOfMemoryError" in caplog.text and "ObjectLostError" in caplog.text
    assert not ray.is_initialized()
