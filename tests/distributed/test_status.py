"""`coach status` while a run goes on, and after it."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest
from servers import until
from support import flat

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main
from rl_coach_lite.distributed.status import RunStatus


@pytest.fixture
def status(capfd):
    def read(*words):
        capfd.readouterr()
        assert main(["status", *words, "--json"]) == 0
        return json.loads(capfd.readouterr().out)

    return read


@pytest.mark.parametrize("over_redis", [False, True])
def test_workers_and_the_checkpoint_are_shown(over_redis, status, request, capfd):
    url = request.getfixturevalue("redis_server").url if over_redis else None
    words = ["--redis", url, "-e", "run"] if over_redis else ["experiments/run"]

    def settled():
        found = status(*words)
        versions = [worker["policy_version"] for worker in found["workers"]]
        return found["checkpoint"] and versions == [2, 2] and found

    with coach.build(flat(), num_workers=2, redis=url, experiment_name="run") as graph:
        graph.heatup()
        graph.train_and_act(coach.Steps(128))  # rounds 1 and 2, with an update between them
        graph.save_checkpoint()
        found = until(settled, seconds=30)
        assert (found["trainer"], found["steps"], found["budget"]) == ("running", 192, 400)
        assert found["checkpoint"]["steps"] == 192
        for number, worker in enumerate(found["workers"]):
            assert (worker["worker_id"], worker["host"]) == (number, socket.gethostname())
            assert worker["jobs"] >= 3 and worker["steps_per_second"] > 0
        assert status(*words)["checkpoint"]["age_seconds"] > found["checkpoint"]["age_seconds"]
        assert main(["status", *words]) == 0
        assert "Checkpoint: step 192, stored" in capfd.readouterr().out

        if over_redis:
            os.kill(found["workers"][1]["process"], signal.SIGKILL)

            def only_the_dead_one_is_silent():
                alive, dead = status(*words)["workers"]
                return dead["seconds_since_seen"] > alive["seconds_since_seen"] + 1

            until(only_the_dead_one_is_silent)
    assert status(*words)["trainer"] == ("finished" if over_redis else "absent")
    assert not Path("experiments/run/status.json").exists()


def test_an_old_status_shows_a_silent_trainer():
    published = RunStatus(trainer="running", checkpoint={"steps": 5, "age_seconds": 2}).to_bytes()
    status = RunStatus.from_bytes(published, age=60)
    assert (status.trainer, status.checkpoint.age_seconds) == ("silent", 62)


def test_an_unknown_run_is_bad_input(redis_server, capfd):
    for words, said in (
        ([], "Name the run"),
        (["nowhere"], "not a run's folder"),
        (["--redis", redis_server.url, "-e", "typo"], "no run named 'typo'"),
    ):
        assert main(["status", *words]) == 2
        assert said in capfd.readouterr().err
