"""Uses every dependency once, through the installed command. `make lowest` runs this file.

The other tests cover all of this with the locked versions, so `make test` does not collect it.
"""

import json
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
import servers
from support import SHRINK

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main


def test_a_run_from_its_workers_to_its_report(redis_server, s3_url):
    flags = ["-p", "FourRooms_HAC", *SHRINK, "--eval-episodes", "1", "-e", "run"]
    services = ["-n", "1", "--redis", redis_server.url, "--store", s3_url]
    assert main([*flags, *services, "--steps", "1200", "-tb", "-dg", "-dm"]) == 0
    videos = Path("experiments/run/videos")
    assert {video.suffix for video in videos.iterdir()} == {".gif", ".mp4"}
    assert main([*flags, "--store", s3_url, "--steps", "1400"]) == 0
    for command in (
        f"inspect {s3_url}",
        f"evaluate {s3_url} --episodes 2 --record episodes",
        f"export {s3_url} -o bundle",
        "report experiments -o report.html",
        "report experiments -o report.png",
        f"deploy -p FourRooms_HAC -e run -n 2 --store {s3_url} -o run.yaml",
        "show FourRooms_HAC",
    ):
        assert main(command.split()) == 0, command
    assert tags_in_tensorboard("experiments")


def tags_in_tensorboard(folder):
    port = servers.free_port()
    program = Path(sys.executable).with_name("tensorboard")
    options = f"--logdir={folder} --host=127.0.0.1 --port={port} --load_fast=false"
    with subprocess.Popen([program, *options.split()]) as server:

        def tags():
            assert server.poll() is None, "TensorBoard does not start"
            url = f"http://127.0.0.1:{port}/data/plugin/scalars/tags"
            with suppress(OSError), urllib.request.urlopen(url) as reply:
                return any(json.load(reply).values())

        try:
            return servers.until(tags, seconds=300)
        finally:
            server.kill()


def test_batched_environments():
    settings = "env.count=2; env.own_process=true"
    assert main(["-p", "CartPole_ClippedPPO", "-cp", settings, "--steps", "600"]) == 0


@pytest.mark.parametrize(
    "task",
    [
        "CartPole-v1",
        "LunarLander-v3",
        "Hopper-v5",
        "FetchPush-v4",
        "PointMaze_UMaze-v3",
        "ALE/Pong-v5",
        "MiniGrid-DoorKey-5x5-v0",
    ],
)
def test_an_extras_task_steps_and_resumes(task):
    preset = "Atari_DQN" if task.startswith("ALE") else "CartPole_ClippedPPO"
    for steps in (32, 64):
        result = coach.train(
            preset,
            env=task,
            steps=steps,
            overrides={"heatup": 1000, "round_steps": 16},
            eval_episodes=0,
            experiment_name="run",
        )
        assert result.steps >= steps


def test_pygame_renders():
    env = coach.make_env("CartPole-v1", render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().shape == (400, 600, 3)
