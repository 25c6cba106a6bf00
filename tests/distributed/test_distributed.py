"""Workers in real processes, over pipes and a real Redis. Each run equals an undisturbed one."""

import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
import redis
import servers
from servers import until
from support import TOYS, At, flat, hierarchy, outcome, planned, rows
from toys import Flawed

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.checkpoints.reader import checkpoints
from rl_coach_lite.checkpoints.stores import open_store
from rl_coach_lite.cli.main import main
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import AbandonedError
from rl_coach_lite.distributed import assignment, dispatcher, local, redis_keys, redis_pool
from rl_coach_lite.distributed.pool import Outgoing, WorkerHandle
from rl_coach_lite.distributed.redis_pool import RedisPool

PRESET = hierarchy(slots=2, lag=1, steps=1280)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return outcome(coach.train(PRESET, experiment_path=tmp_path_factory.mktemp("undisturbed")).run)


@pytest.fixture
def worker(launch, redis_server):
    def start(slot, *more, run="run"):
        return launch(
            "rollout-worker", "--redis", redis_server.url, "-e", run, "--worker-id", slot, *more
        )

    return start


def trainer(server, preset=PRESET, **flags):
    meeting = {"redis": server.url, "launcher": None, "experiment_name": "run"}
    return coach.train(preset, **{**meeting, "num_workers": preset.slots, **flags})


def child_workers():
    pids = (
        Path(f"/proc/{os.getpid()}/task/{threading.get_native_id()}/children").read_text().split()
    )
    return [int(p) for p in pids if b"core.processes" in Path(f"/proc/{p}/cmdline").read_bytes()]


def test_local_workers_are_replaced_and_never_load_tensorflow(undisturbed, caplog):
    def kill():
        first, _ = child_workers()
        assert "tensorflow" not in Path(f"/proc/{first}/maps").read_text()
        os.kill(first, signal.SIGKILL)

    assert outcome(coach.train(PRESET, num_workers=2, listeners=[At(320, kill)]).run) == undisturbed
    assert "starting another" in caplog.text and not child_workers()


def test_a_run_moves_between_one_process_and_workers(undisturbed, redis_server):
    for steps, flags in (
        (300, {}),
        (600, {"num_workers": 2, "redis": redis_server.url}),
        (900, {"num_workers": 1}),
        (None, {}),
    ):
        run = coach.train(PRESET, steps=steps, experiment_name="run", **flags).run
    assert outcome(run) == undisturbed
    stored = b"".join(path.read_bytes() for path in run.rglob("*") if path.is_file())
    assert b"127.0.0.1" not in stored and b"redis-secret" not in stored


def test_a_planners_graph_reaches_the_workers():
    local, remote = (coach.train(planned(slots=2), num_workers=count).run for count in (0, 2))
    assert outcome(local) == outcome(remote)


def test_workers_add_slots_and_updates_per_step_stay_constant():
    name = {"experiment_name": "run"}
    coach.train(flat(), steps=128, **name)
    coach.train(flat(), steps=320, num_workers=3, **name)
    run = coach.train(flat(), steps=416, **name).run
    assert {row["slot"] for row in rows(run) if int(row["steps"]) > 128} == {"0", "1", "2"}
    assert inspect(run)["levels"][0]["updates"] == (416 - 64) // 8


def test_the_whole_story(undisturbed, redis_server, s3_url, worker, launch):
    """Workers and a trainer over Redis lose a worker and the trainer; one process finishes."""
    Path("p.py").write_text("from test_distributed import PRESET as preset")
    workers = [worker(slot) for slot in range(2)]
    workers[0].says("Waiting for the trainer of 'run'")
    lead = launch(
        *("trainer", "-p", "p.py", "-n", 2, "--redis", redis_server.url, "-e", "run"),
        *("--store", s3_url, "--checkpoint-steps", 64, "--steps", "1M"),
        *("-cp", "keep_checkpoints=9999"),
        PYTHONPATH=f"{TOYS.parent}:{Path(__file__).parent}",
    )
    until(lambda: checkpoints(open_store(s3_url)))
    workers[1].process.kill()
    lead.says("takes its slot")
    until(lambda: checkpoints(open_store(s3_url))[0].name.steps > 1280)
    lead.process.kill()
    assert "redis-secret" not in lead.err + workers[0].err
    assert [lv["weights_sha256"] for lv in inspect(f"{s3_url}@1280")["levels"]] == undisturbed[1]
    finished = coach.train(PRESET.replace(slots=1), restore=f"{s3_url}@640")
    assert outcome(finished.run)[:2] == undisturbed[:2]


def test_redis_restarts_empty_and_a_newer_worker_takes_over(undisturbed, redis_server, worker):
    workers = [worker(slot) for slot in range(2)]

    def restart():
        redis_server.kill()
        redis_server.start()

    def replace():
        workers.append(worker(1))
        workers[1].says("taken this one's place")

    listeners = [At(320, restart), At(640, replace)]
    assert outcome(trainer(redis_server, listeners=listeners).run) == undisturbed
    for each in workers:
        each.ends_with(0)
    assert "has ended" in workers[2].err
    assert "has ended" in worker(0).ends_with(0).err
    client = redis.Redis.from_url(redis_server.url)
    assert min(map(client.ttl, client.scan_iter())) > 0


def test_bad_messages_are_dropped_and_counted(
    undisturbed, redis_server, worker, monkeypatch, caplog
):
    poll, spoiled = RedisPool.poll, []

    def noisy_poll(self, seconds):
        replies = poll(self, seconds)
        is_first_sight = replies and 4 < len(replies[0]) < 2**20 and replies[0] not in spoiled
        if len(spoiled) < 9 and is_first_sight:
            spoiled.append(replies[0])
            stream = redis_keys.Keys("run").replies(self._session)
            noise = [b"junk", bytes(2**20 + 1)]
            if len(spoiled) != 5:
                noise.append(replies[0])
            self._outbox.put([Outgoing(stream, message) for message in noise])
            if len(spoiled) == 5:  # cut short, so its job must be done again
                return [replies[0][:-9], *replies[1:]]
        return replies

    monkeypatch.setattr(RedisPool, "poll", noisy_poll)
    monkeypatch.setattr(dispatcher, "LARGEST_MESSAGE", 2**20)
    monkeypatch.setattr(dispatcher, "RESEND_AFTER", 1)
    workers = [worker(slot) for slot in range(2)]
    assert outcome(trainer(redis_server).run) == undisturbed
    counts = dict(re.findall(r"dropped as (\w+).*: (\d+)", caplog.text))
    assert counts["oversized"] == "9" and counts["malformed"] == "10"
    assert int(counts["duplicated"]) >= 8 and workers[0].ends_with(0)


def test_runs_on_one_tls_server_do_not_mix(undisturbed, launch):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    subprocess.run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    files = (Path(name).absolute() for name in ("cert.pem", "key.pem"))
    with servers.Redis("p4ss", *files) as server:
        ours, theirs = (
            launch("rollout-worker", "-e", run, "--json", COACH_REDIS_URL=server.url)
            for run in ("run", "run:other")
        )
        assert outcome(trainer(server, num_workers=1).run) == undisturbed
        assert ours.ends_with(0).json["jobs"] > 0
        theirs.process.terminate()
        assert theirs.ends_with(143).json["jobs"] == 0
        for url in (server.url.replace("p4ss", "wr0ng"), server.url.partition("?")[0]):
            with pytest.raises(coach.InputError, match="cannot be used") as raised:
                RedisPool(url, "run")
            assert "wr0ng" not in str(raised.value) and "p4ss" not in str(raised.value)


def test_each_side_gives_up_when_nobody_is_left(redis_server, worker):
    alone = worker(0, "--worker-timeout", 1, run="other").ends_with(1)
    assert "without the trainer of 'other'" in alone.err
    only = worker(0)
    only.says("Waiting")
    with pytest.raises(AbandonedError, match="No worker for 3 seconds"):
        trainer(redis_server, flat(), worker_timeout=3, listeners=[At(32, only.process.terminate)])
    assert 32 <= inspect("experiments/run")["steps"] < 400


def test_a_workers_exception_reaches_the_trainer_with_its_traceback(capfd):
    flawed = ["-lvl", f"{TOYS}:Flawed", "--env-arg", "flaw=raise", "--env-arg", "at=300"]
    assert main(["-p", "CartPole_DQN", *flawed, "-n", "2", "-e", "run"]) == 1
    assert re.search(r"worker \d.*toys.py.*the gearbox broke", capfd.readouterr().err, re.S)
    assert inspect("experiments/run")["steps"] == 512 and not child_workers()


def test_a_hung_worker_is_given_up_on():
    env = coach.Env(source=Flawed, args={"flaw": "hang", "at": 40})
    with pytest.raises(AbandonedError, match="died or hung"):
        coach.train(flat(env), num_workers=1, worker_timeout=4)
    assert not child_workers()


def test_a_worker_needs_the_users_code_and_says_when_it_differs(redis_server, worker, caplog):
    Path("copy").mkdir()
    Path("copy/toys.py").write_text(TOYS.read_text() + "# edited\n")
    without = worker(0)

    def rescue():
        without.ends_with(2)
        worker(0, "-lvl", "copy/toys.py:Flawed")

    threading.Thread(target=rescue).start()
    assert trainer(redis_server, flat(f"{TOYS}:Flawed"), steps=32).steps == 32
    assert "Name it again" in without.err
    assert "differs from its trainer: the hash of your environment" in caplog.text


def test_a_worker_that_cannot_build_the_environment_leaves_alone(redis_server, worker, caplog):
    Path("p.py").write_text(
        f"import gymnasium, sys; sys.path.append({str(TOYS.parent)!r})\n"
        "gymnasium.register('Mine-v0', 'toys:Flawed')\n"
        "from support import flat; preset = flat('Mine-v0')"
    )
    able, unable = worker(0, "-p", "p.py"), []

    def join():
        unable.append(worker(0))
        unable[0].says("Working for")
        worker(1, "-p", "p.py")

    assert trainer(redis_server, flat("Mine-v0"), listeners=[At(64, join)]).steps == 416
    assert "does it need -p?" in caplog.text and able.ends_with(0) and unable[0].ends_with(2)


def test_a_worker_that_is_silenced_by_its_simulator_keeps_its_job(
    redis_server, monkeypatch, caplog
):
    monkeypatch.setattr(redis_pool, "SILENCE", 1)
    monkeypatch.setattr(dispatcher, "MOST_LOSSES", 2)

    class Freezes(Flawed):
        def reset(self, **arguments):
            self.steps = 0  # so that every episode freezes once
            time.sleep(0.7)
            return super().reset(**arguments)

    env = coach.Env(source=Freezes, args={"flaw": "freeze", "at": 2})
    flags = {"num_workers": 1, "redis": redis_server.url, "eval_episodes": 0}
    assert coach.train(flat(env, round_steps=21), steps=21, **flags).episodes == 3
    assert caplog.text.count("Lost worker") >= 2


def test_a_replacement_runs_the_preset_as_it_was_loaded():
    text = "from support import flat\nimport toys\nclass Own(toys.Flawed): pass\npreset = flat(Own)"
    Path("p.py").write_text(text)

    def edit_and_kill():
        Path("p.py").write_text("half an edit (")
        os.kill(child_workers()[0], signal.SIGKILL)

    assert (
        coach.train("p.py", steps=64, num_workers=1, listeners=[At(32, edit_and_kill)]).steps == 64
    )


def test_a_trainer_builds_no_environment_and_an_inexact_worker_says_so(caplog):
    trainer_pid = os.getpid()

    def make(port):
        assert os.getpid() != trainer_pid
        return Flawed(port=port)

    first = servers.free_port()
    ports = coach.PerSlot(values=[first, first + 10_000], evaluation=servers.free_port())
    env = coach.Env(source=make, args={"port": ports}, snapshots=False)
    kill = At(64, lambda: os.kill(child_workers()[1], signal.SIGKILL))
    assert coach.train(flat(env), steps=128, num_workers=2, listeners=[kill]).steps == 128
    assert caplog.text.count("starts a new episode") == 1


def test_unchanged_weights_are_not_sent_again(monkeypatch):
    send, sent = local.PipePool.send, []

    def spy(self, messages):
        sent.extend("weights/0" in codec.unpack("message", blob)["cache"] for _, blob in messages)
        send(self, messages)

    monkeypatch.setattr(local.PipePool, "send", spy)
    coach.train(flat(), steps=160, num_workers=1, eval_episodes=0)
    # The description, two rounds of heat-up, and three that follow them.
    assert sent == [False, True, False, False, True, True]


def test_slots_are_shared_out_and_given_back(monkeypatch):
    monkeypatch.setattr(assignment, "GRACE", 0)
    slots, members = (
        assignment.SlotAssignment(4, 4),
        {n: WorkerHandle(n, i) for i, n in enumerate("abcd")},
    )
    slots.update({name: members[name] for name in "bd"})
    assert [slots.owners[slot] for slot in range(4)] == list("bbdd")
    slots.update(members)
    assert [slots.owners[slot] for slot in range(4)] == list("abcd")
