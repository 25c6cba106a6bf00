"""Real Redis servers that are slow, far, cut off, full, or a cluster with TLS."""

import os
import re
import secrets
import signal
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import redis
import servers
from relay import Relay
from servers import until
from support import At, flat, hashes

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import AbandonedError
from rl_coach_lite.distributed import dispatcher, redis_connection, redis_pool
from rl_coach_lite.distributed.pool import Outgoing
from rl_coach_lite.distributed.redis_connection import RedisConnection
from rl_coach_lite.distributed.redis_keys import Keys
from rl_coach_lite.distributed.redis_pool import RedisPool
from rl_coach_lite.distributed.redis_streams import Inbox, Outbox

PRESET = flat(lag=1, steps=320)
KEY = Keys("run").replies("session")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return hashes(coach.train(PRESET, experiment_path=tmp_path_factory.mktemp("undisturbed")).run)


@pytest.fixture
def relay(redis_server):
    with Relay(redis_server.port) as relay:
        relay.url = redis_server.url.replace(f":{redis_server.port}/", f":{relay.port}/")
        yield relay


@pytest.fixture
def mailbox():
    """Opens an outbox and an inbox on one stream."""
    with ExitStack() as cleanup:

        def open_pair(url):
            outbox = cleanup.enter_context(closing(Outbox(RedisConnection(url, KEY))))
            inbox = cleanup.enter_context(closing(Inbox(RedisConnection(url, KEY))))
            inbox.listen_to(KEY)
            return outbox, inbox

        yield open_pair


def train(url, **flags):
    return coach.train(PRESET, redis=url, num_workers=1, experiment_name="run", **flags)


def test_40_mb_cross_a_slow_link_and_a_dead_link_is_noticed(relay, mailbox, monkeypatch):
    monkeypatch.setattr(redis_connection, "SOCKET_TIMEOUT", 1.5)
    relay.bytes_per_second = 12e6  # so the message takes more than twice the timeout
    outbox, inbox = mailbox(relay.url)
    message = os.urandom(40 * 10**6)
    outbox.put([Outgoing(KEY, message)])
    assert inbox.take(60).message == message

    relay.partitioned = True
    outbox.put([Outgoing(KEY, b"next")])
    until(lambda: outbox.problem and inbox.problem)
    assert "Timeout" in outbox.problem and "redis-secret" not in outbox.problem
    relay.partitioned = False
    assert inbox.take(60).message == b"next"


def test_jobs_go_ahead_over_a_long_link_and_survive_a_silent_drop(
    undisturbed, relay, monkeypatch, caplog
):
    send = RedisPool.send
    ahead = []

    def spy(self, messages):
        requests = [codec.unpack("message", message) for _, message in messages]
        ahead.extend(request for request in requests if request.get("state", b"") is None)
        send(self, messages)

    monkeypatch.setattr(RedisPool, "send", spy)
    relay.delay = 0.01
    url = f"{relay.url}?socket_timeout=1"
    assert hashes(train(url, listeners=[At(160, relay.drop_silently)]).run) == undisturbed
    assert ahead and "Waiting for Redis" in caplog.text


def test_a_lost_request_takes_no_weights_with_it(undisturbed, redis_server, monkeypatch):
    send = RedisPool.send
    with_weights = []

    def lossy(self, messages):
        for outgoing in messages:
            if "weights/0" in codec.unpack("message", outgoing.message)["cache"]:
                with_weights.append(outgoing)
                if len(with_weights) == 3:
                    continue
            send(self, [outgoing])

    monkeypatch.setattr(RedisPool, "send", lossy)
    monkeypatch.setattr(dispatcher, "RESEND_AFTER", 1)
    monkeypatch.setattr(redis_pool, "IDLE_AFTER", 1)
    assert hashes(train(redis_server.url).run) == undisturbed
    assert len(with_weights) > 3


def test_a_full_server_is_blamed_and_not_the_environment(redis_server):
    def fill():
        redis.Redis.from_url(redis_server.url).config_set("maxmemory", 1)

    with pytest.raises(AbandonedError, match=r"Redis at .*maxmemory") as raised:
        coach.train(
            PRESET,
            redis=redis_server.url,
            num_workers=1,
            worker_timeout=5,
            listeners=[At(32, fill)],
        )
    assert "environment" not in str(raised.value)


@pytest.mark.parametrize("command", ["trainer -p CartPole_DQN", "rollout-worker", "status"])
@pytest.mark.parametrize("reply", [b"-LOADING Redis is loading\r\n", b"-BUSY Redis is busy\r\n"])
def test_an_outage_at_the_start_is_never_bad_input(command, reply, relay, capfd):
    relay.answer = lambda request: reply * len(re.findall(rb"\*\d+\r\n", request))  # per command
    patience = [] if command == "status" else ["--worker-timeout", "0.5"]
    assert main([*command.split(), "--redis", relay.url, "-e", "run", *patience]) == 1
    assert "Redis is" in capfd.readouterr().err.splitlines()[-1]


def test_a_cut_tls_handshake_is_an_outage():
    with Relay(servers.free_port()) as nothing_behind:
        url = f"rediss://127.0.0.1:{nothing_behind.port}"
        assert main(["status", "--redis", url, "-e", "run"]) == 1


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("redis-secret", "wr0ng", "invalid username-password"),
        ("/0", "/99", "DB index"),
        ("redis://", "http://", "not valid"),
        ("/0", "/0?colour=red", "not valid"),
    ],
)
def test_a_wrong_url_is_bad_input(old, new, said, redis_server):
    with pytest.raises(coach.InputError, match=said):
        train(redis_server.url.replace(old, new))


def certificates():
    """A private authority's certificate, and a server's certificate and key that it signed."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for words in (
        f"{new} -keyout ca.key -out ca.pem -subj /CN=ca -addext keyUsage=keyCertSign",
        f"{new} -keyout key.pem -out cert.pem -subj /CN=redis -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(words.split(), check=True, capture_output=True)
    return [Path(name).absolute() for name in ("ca.pem", "cert.pem", "key.pem")]


def test_a_cluster_with_tls_and_a_failover(undisturbed):
    """Three primaries and a replica. The URL names the node with the run's keys, which dies."""
    authority, certificate, key = certificates()
    with ExitStack() as cleanup:
        nodes = [servers.Redis("p4ss", certificate, key) for _ in range(4)]
        for node in nodes:
            node.options += ["--cluster-enabled", "yes", "--cluster-node-timeout", 5000]
            node.options += ["--tls-cluster", "yes", "--tls-replication", "yes"]
            node.options += ["--tls-ca-cert-file", authority, "--masterauth", "p4ss"]
            node.options += ["--repl-diskless-sync-delay", 0]
            node.url = node.url.replace(str(certificate), str(authority))
            cleanup.enter_context(node)
        clients = [redis.Redis.from_url(node.url) for node in nodes]

        def cluster(index, *words):
            return clients[index].execute_command("CLUSTER", *words)

        slot = cluster(0, "KEYSLOT", KEY)
        for index, slots in enumerate([(slot, slot), (0, slot - 1), (slot + 1, 16383)]):
            cluster(index, "SET-CONFIG-EPOCH", index + 1)
            cluster(index, "ADDSLOTSRANGE", *slots)
        for index in range(4):
            for other in nodes[:index]:
                cluster(index, "MEET", "127.0.0.1", other.port)
        until(lambda: all(b"cluster_state:ok" in cluster(index, "INFO") for index in range(4)))
        cluster(3, "REPLICATE", cluster(0, "MYID"))
        until(lambda: clients[3].info("replication")["master_link_status"] == "up")
        until(lambda: all(b"slave" in cluster(index, "NODES") for index in range(3)))

        def fail_over():
            assert main(["status", "--redis", nodes[1].url, "-e", "run"]) == 0  # another node
            nodes[0].kill()
            cluster(3, "FAILOVER", "TAKEOVER")

        assert hashes(train(nodes[0].url, listeners=[At(160, fail_over)]).run) == undisturbed
        for url, said in (
            (nodes[1].url.partition("?")[0], "certificate verify failed"),
            (nodes[1].url + ".missing", "is no file"),
        ):
            with pytest.raises(coach.InputError, match=said):
                train(url)


def test_a_released_worker_is_sent_a_message_that_makes_it_ask_for_an_upgrade(redis_server, caplog):
    client = redis.Redis.from_url(redis_server.url)
    with ExitStack() as cleanup:
        cleanup.callback(RedisPool(redis_server.url, "run").close, None)
        # What a worker of message format 1 does.
        session = until(lambda: client.get("coach:run:session")).decode()
        client.hset(f"coach:run:{session}:workers", "old", "{}")
        ((_, fields),) = until(lambda: client.xrange(f"coach:run:{session}:requests:old"))
        until(lambda: "earlier release" in caplog.text)
    assert b'"format":"rl_coach_lite.message","version":2' in fields[b"data"]


def test_a_worker_says_when_its_trainer_is_a_released_one(redis_server, capfd):
    redis.Redis.from_url(redis_server.url).set("coach:run:session", secrets.token_hex(6) + "-1")
    words = ["rollout-worker", "--redis", redis_server.url, "-e", "run", "--worker-timeout", "0.3"]
    assert main(words) == 1
    assert "to be upgraded" in capfd.readouterr().err


def fail():
    raise RuntimeError("a listener broke")


def terminate():
    signal.raise_signal(signal.SIGTERM)


@pytest.mark.parametrize(
    ("ending", "raised", "marker"),
    [(terminate, KeyboardInterrupt, None), (fail, RuntimeError, b"1")],
)
def test_workers_are_not_told_that_an_unfinished_run_has_ended_well(
    ending, raised, marker, redis_server, launch
):
    """Without a marker they wait for the next trainer, as they must when a pod is evicted."""
    worker = launch("rollout-worker", "--redis", redis_server.url, "-e", "run")
    meeting = {"redis": redis_server.url, "launcher": None, "experiment_name": "run"}
    with pytest.raises(raised):
        coach.train(PRESET, num_workers=1, listeners=[At(32, ending)], **meeting)
    assert redis.Redis.from_url(redis_server.url).get(Keys("run").end) == marker
    if marker:
        worker.ends_with(1)
