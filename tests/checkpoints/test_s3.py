"""A real S3 server behind a relay that injects its faults."""

import json
import os
import signal
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import servers
from relay import Relay
from support import At, flat

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.checkpoints import s3
from rl_coach_lite.checkpoints.stores import StoreOutageError, open_store
from rl_coach_lite.cli.main import main
from rl_coach_lite.core.errors import StoreError
from rl_coach_lite.runs import checkpointing


def refusal(status, code, message):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    head = f"HTTP/1.1 {status} No\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    return (head + body).encode()


SLOW_DOWN = refusal(503, "SlowDown", "Please reduce your request rate.")
EXPIRED = refusal(400, "ExpiredToken", "The provided token has expired.")


@pytest.fixture
def relay(s3_server, s3_url, monkeypatch):
    with Relay(s3_server.port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
        yield relay


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(s3, "PATIENCE", 0)
    monkeypatch.setattr(s3, "PATIENCE_IN_A_RUN", 0)
    monkeypatch.setitem(s3._DEFAULTS, "max_attempts", 1)


def test_503s_at_the_start_are_waited_out(relay, s3_url, caplog):
    answers = [SLOW_DOWN] * 3
    relay.answer = lambda request: answers.pop() if answers else None
    coach.train(flat(), steps=32, store=s3_url)
    assert inspect(s3_url)["steps"] == 32
    assert not answers and "Please reduce your request rate" in caplog.text


@pytest.mark.parametrize(
    "words",
    [
        "-p CartPole_DQN --store URL",
        "-p CartPole_DQN -crd URL",
        "evaluate URL",
        "inspect URL",
        "export URL -o out",
        "report URL",
    ],
)
def test_an_outage_is_never_bad_input(words, relay, s3_url, impatient, capfd):
    relay.answer = lambda request: SLOW_DOWN
    assert main(words.replace("URL", s3_url).split()) == 1
    assert "SlowDown: Please reduce your request rate" in capfd.readouterr().err


def test_a_signal_ends_the_wait_for_the_store(relay, s3_url):
    def stop_once(request):
        relay.answer = lambda request: SLOW_DOWN
        os.kill(os.getpid(), signal.SIGTERM)
        return SLOW_DOWN

    relay.answer = stop_once
    assert main(["-p", "CartPole_DQN", "--store", s3_url]) == 128 + signal.SIGTERM


def test_a_server_that_is_down_is_an_outage(s3_url, impatient, monkeypatch):
    with Relay(servers.free_port()) as nothing_behind:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{nothing_behind.port}")
        with pytest.raises(StoreOutageError, match="cannot be used"):
            coach.train(flat(), store=s3_url)


def test_a_refusal_is_bad_input_with_the_servers_reason(relay, s3_url):
    relay.answer = lambda request: refusal(403, "AccessDenied", "Blocked by the VPC policy.")
    with pytest.raises(coach.InputError, match="Blocked by the VPC policy"):
        coach.train(flat(), store=s3_url)


def test_a_download_that_is_cut_again_and_again_goes_on_where_it_stopped(relay, s3_url, impatient):
    data = os.urandom(2**21)
    store = open_store(s3_url)
    store.put("part", data)
    relay.cut_after = 2**18
    assert store.get("part", len(data)) == data
    assert relay.cuts >= 7
    relay.cut_after = 100  # within the reply's headers, so no byte of the object ever arrives
    with pytest.raises(StoreOutageError):
        store.get("part", len(data))


@pytest.mark.parametrize("source", ["variables", "file"])
def test_the_users_retries_and_checksums_stand(source, relay, s3_url, monkeypatch):
    requests = []
    relay.answer = requests.append
    open_store(s3_url).put("default", b"1")
    assert b"x-amz-checksum" not in b"".join(requests).lower()

    settings = {"max_attempts": "1", "request_checksum_calculation": "when_supported"}
    if source == "file":
        Path("aws").write_text("[default]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items()))
        monkeypatch.setenv("AWS_CONFIG_FILE", "aws")
    else:
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name.upper()}", value)
    requests.clear()
    relay.answer = lambda request: requests.append(request) or SLOW_DOWN
    with pytest.raises(StoreOutageError):
        open_store(s3_url).put("own", b"1")
    assert len(requests) == 1 and b"x-amz-checksum" in requests[0].lower()


def test_an_objects_time_is_not_before_its_write(s3_url):
    store = open_store(s3_url)
    before = time.time()
    store.put("part", b"1")
    assert before <= store.written_at("part") <= time.time() + 1


def test_renewed_credentials_are_picked_up(relay, s3_url, monkeypatch):
    def write_credentials(key):
        text = f"[default]\naws_access_key_id={key}\naws_secret_access_key={servers.SECRET}\n"
        Path("credentials").write_text(text)

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    write_credentials("stale-key")
    store = open_store(s3_url)
    write_credentials(servers.KEY)
    relay.answer = lambda request: EXPIRED if b"stale-key" in request else None
    store.put("part", b"1")
    assert store.get("part", 1) == b"1"


def test_credentials_that_expire_in_a_run_lose_nothing(s3_url, impatient, monkeypatch):
    def issue(expiration):
        keys = {"AccessKeyId": servers.KEY, "SecretAccessKey": servers.SECRET}
        Path("issued").write_text(json.dumps({"Version": 1, "Expiration": expiration, **keys}))

    # So near their end, boto3 asks for new ones before each request.
    issue((datetime.now(UTC) + timedelta(seconds=50)).isoformat())
    Path("aws").write_text(f"[default]\ncredential_process = cat {Path('issued').absolute()}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", "aws")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setattr(checkpointing, "FINAL_PATIENCE", 0)
    expire = At(32, lambda: issue("2001-01-01T00:00:00Z"))
    run = {"steps": 64, "store": s3_url, "experiment_name": "run"}
    with pytest.raises(StoreError, match=r"expired.* It is kept in"):
        coach.train(flat(), listeners=[expire], **run)
    issue("2999-01-01T00:00:00Z")
    coach.train(flat(), **run)
    assert inspect(s3_url)["steps"] == 64
