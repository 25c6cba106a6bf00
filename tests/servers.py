"""Real Redis, S3 and X servers on this machine, for the tests and the benchmarks."""

import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

TOOLS = Path(__file__).parent.parent / ".tools" / "bin"
BUCKET = "coach"
KEY, SECRET = "test-access-key", "test-secret-do-not-log"


def isolate_aws(endpoint="http://127.0.0.1:9"):
    """Without these settings boto3 would ask the cloud metadata address for credentials."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=endpoint,
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )


def program(name):
    path = shutil.which(name) or shutil.which(name, path=TOOLS)
    assert path, f"{name} is missing: run `make servers`"
    return path


def free_port():
    """Below the ephemeral range, and with its number plus 10000 free too, as SeaweedFS needs."""
    while True:
        port = random.SystemRandom().randrange(11_000, 20_000)
        try:
            for number in (port, port + 10_000):
                socket.create_server(("127.0.0.1", number)).close()
        except OSError:
            continue
        return port


def until(condition, seconds=90, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    def __init__(self):
        self.port = free_port()
        self.folder = tempfile.TemporaryDirectory()

    def start(self):
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(
            self.command(), cwd=self.folder.name, stdout=quiet, stderr=quiet
        )
        until(lambda: listening(self.port) or self.process.poll() is not None, what="a server")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        self.folder.cleanup()


class Redis(Server):
    def __init__(self, password=None, certificate=None, key=None):
        super().__init__()
        self.options = ["--requirepass", password] if password else []
        login, address = f":{password}@" if password else "", f"127.0.0.1:{self.port}"
        self.url = f"redis://{login}{address}/0"
        if certificate:
            self.options += ["--port", "0", "--tls-port", self.port, "--tls-auth-clients", "no"]
            self.options += ["--tls-cert-file", certificate, "--tls-key-file", key]
            self.url = f"rediss://{login}{address}/0?ssl_ca_certs={certificate}"

    def command(self):
        fixed = ["--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        return [program("redis-server"), *map(str, fixed + self.options)]


class S3(Server):
    def command(self):
        ports = [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        return [
            *(program("weed"), "server", "-s3", f"-dir={self.folder.name}", "-ip=127.0.0.1"),
            *("-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.peers=none"),
            *("-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256"),
            *("-volume.max=20", f"-s3.port={self.port}", *ports),
        ]

    def start(self):
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError

        def ready():
            if self.process.poll() is not None:  # it lost one of its ports to someone else
                Server.start(self)
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket=BUCKET)
                # In its first seconds, SeaweedFS can hold a write back for longer than we wait.
                return all(client.put_object(Bucket=BUCKET, Key=key, Body=b"1") for key in "abc")
            except (BotoCoreError, ClientError):
                return False

        self.endpoint = f"http://127.0.0.1:{self.port}"
        isolate_aws(self.endpoint)
        client = boto3.Session().client("s3")
        super().start()
        until(ready, what="the bucket")


class Display:
    """An X server that picks its own number, and takes no network connections."""

    def __enter__(self):
        command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.name = f":{int(self.process.stdout.readline())}"
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.communicate()

    def keys(self, *words):
        """Runs xdotool on the window, once there is one."""
        environment = {**os.environ, "DISPLAY": self.name}
        find = ["search", "--sync", "--onlyvisible", "--class", ".", "windowfocus", "--sync"]
        for command in (find, map(str, words)):
            subprocess.run(["xdotool", *command], env=environment, check=True, timeout=60)
