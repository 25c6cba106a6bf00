import logging
import os
import secrets
import tempfile

import pytest
import servers
from hypothesis import settings

servers.isolate_aws()
os.environ.pop("COACH_REDIS_URL", None)
# Most of a tiny run is XLA's compilation. It takes a third of the time without optimization.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_optimization_level=0 "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters"
)
# The tests share one cache of programs, and leave the user's alone.
# The processes of `pytest -n` inherit the folder of the one that starts them.
if "PYTEST_XDIST_WORKER" not in os.environ:
    COMPILED = tempfile.TemporaryDirectory()
    os.environ["COACH_CACHE"] = COMPILED.name
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The command points this logger at the screen; caplog needs it as a library leaves it.
    log = logging.getLogger("rl_coach_lite")
    log.handlers, log.propagate = [], True


@pytest.fixture(scope="session")
def s3_server():
    with servers.S3() as server:
        yield server


@pytest.fixture
def s3_url(s3_server):
    servers.isolate_aws(s3_server.endpoint)
    return f"s3://{servers.BUCKET}/{secrets.token_hex(6)}"


@pytest.fixture
def redis_server():
    with servers.Redis(password="redis-secret") as server:
        yield server


@pytest.fixture
def launch():
    """Starts the installed command, and ends whatever is still running afterwards."""
    from support import Command

    started = []

    def start(*words, **environment):
        started.append(Command(*words, **environment))
        return started[-1]

    yield start
    for command in started:
        command.process.kill()
        command.process.wait()
