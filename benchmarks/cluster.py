"""A trainer, Redis, S3 and four workers, each on a host of its own, for benchmarks/hosts.py.

The trainer and the workers run from the images of docker/images.py, each start in a new container.
No two processes share a folder.
"""

import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from harness import servers
from network import Network

sys.path.append(str(Path(__file__).parent.parent / "docker"))

from buildah import Container, image_id
from images import FULL, WORKER

PRESET = Path(__file__).with_name("workloads") / "slow_rooms.py"
STORE = f"s3://{servers.BUCKET}/run"
WORKERS = [f"worker{number}" for number in range(4)]
HOSTS = ["trainer", "redis", "s3", *WORKERS]
# By their ids, so that a build meanwhile does not change the code between two runs.
TRAINER_IMAGE = image_id(FULL)
WORKER_IMAGE = image_id(WORKER)
PATIENCE = 600  # seconds of waiting for anything, after which a run counts as hung
# SeaweedFS's parts also talk through sockets in /tmp that are named after their ports. Two servers
# with the same ports would mix their data, in spite of their namespaces. Tests start at 11000.
_unused_ports = itertools.count(random.randrange(2000, 6000))


class RunFailedError(Exception):
    """A process ended when it should not have, or the run hangs."""


class Cluster:
    """The hosts of one run, and the process on each.

    Args:
        folder: A new folder, for the logs and the S3 server's data.
        seed: Of the packet loss.
        compiled: A folder of XLA's compiled programs. Each trainer gets a copy, to start sooner.

    Attributes:
        step_seconds: How long the simulator sleeps, in the processes that start from now on.
    """

    def __init__(self, folder, seed, compiled=None):
        self.folder = folder
        self.step_seconds = 0.01
        self._compiled = compiled
        self._processes = {}
        self._containers = {}
        (folder / "s3").mkdir(parents=True)
        self.network = Network(HOSTS, seed)
        self._redis = self.network.hosts["redis"].address
        self._s3 = self.network.hosts["s3"].address
        self._s3_port = next(_unused_ports)
        self._s3_parts = [
            f"-{part}.port={next(_unused_ports)}" for part in ("master", "volume", "filer")
        ]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for name in HOSTS:
            self.kill(name)
        self.network.close()

    def start_redis(self):
        """Starts an empty Redis."""
        options = ["--bind", self._redis, "--save", "", "--requirepass", servers.SECRET]
        self._start("redis", [servers.program("redis-server"), *options])

    def start_s3(self):
        """Starts SeaweedFS on the data that it had before, and waits until it takes writes."""
        options = (
            f"server -s3 -dir=s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind={self._s3} "
            f"-s3.port={self._s3_port} -s3.port.iceberg=0 -master.peers=none "
            "-master.telemetry=false -master.volumeSizeLimitMB=256 -volume.max=20"
        )
        self._start("s3", [servers.program("weed"), *options.split(), *self._s3_parts])
        client = boto3.Session().client("s3", endpoint_url=f"http://{self._s3}:{self._s3_port}")

        def takes_writes():
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket=servers.BUCKET)
                return client.put_object(Bucket=servers.BUCKET, Key="ready", Body=bytes(4096))
            except (BotoCoreError, ClientError):
                return None

        self.network.hosts["s3"].call(lambda: self.wait_for(takes_writes, "the S3 server"))

    def start_worker(self, name):
        """Starts the rollout worker of the host `name`."""
        number = str(WORKERS.index(name))
        words = ["coach", "rollout-worker", "-p", PRESET.name, "-e", "run", "--worker-id", number]
        self.start_container(name, words)

    def start_container(self, name, words):
        """Runs `words` on a host, in a new container that holds only the preset."""
        container = Container(TRAINER_IMAGE if name == "trainer" else WORKER_IMAGE)
        self._containers[name] = container
        shutil.copy(PRESET, container.home)
        variables = {
            "STEP_SECONDS": str(self.step_seconds),
            "COACH_REDIS_URL": f"redis://:{servers.SECRET}@{self._redis}:6379/0",
            **{key: value for key, value in os.environ.items() if key.startswith("AWS_")},
            "AWS_ENDPOINT_URL": f"http://{self._s3}:{self._s3_port}",
        }
        if name == "trainer":
            variables["TF_XLA_FLAGS"] = "--tf_xla_persistent_cache_directory=compiled"
            if self._compiled:
                shutil.copytree(self._compiled, container.home / "compiled")
                (container.home / "compiled").chmod(0o777)
        self._start(name, container.command(words, variables))

    def kill(self, name):
        """Kills a host's processes, and deletes its container."""
        process = self._processes.pop(name, None)
        if process:
            self.network.hosts[name].kill_all()
            process.kill()
            process.wait()
        if name in self._containers:
            self._containers.pop(name).remove()

    def home(self, name):
        """The home folder of a host's container."""
        return self._containers[name].home

    def output(self, name):
        """What a host's latest process has written to its standard output."""
        return (self.folder / f"{name}.out").read_text()

    def status(self):
        """The status that the trainer last published in its folder. Empty before the first."""
        try:
            return json.loads((self.home("trainer") / "experiments/run/status.json").read_text())
        except FileNotFoundError:
            return {}

    def round_trip(self):
        """The seconds that the trainer's host takes to open a connection to Redis."""

        def connect():
            began = time.monotonic()
            with socket.create_connection((self._redis, 6379), timeout=10):
                return time.monotonic() - began

        return self.network.hosts["trainer"].call(connect)

    def wait_for(self, condition, what, may_end=()):
        """Waits until `condition()` holds, while all processes but those of `may_end` must run."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            for name, process in self._processes.items():
                status = process.poll()
                if status is not None and (status != 0 or name not in may_end):
                    raise RunFailedError(f"{name} exited {status} before {what}")
            if time.monotonic() > deadline:
                raise RunFailedError(f"HUNG before {what}")
            time.sleep(0.25)

    def wait_for_success(self, *names):
        """Waits until the processes of these hosts have all exited 0."""

        def all_succeeded():
            return all(self._processes[name].poll() == 0 for name in names)

        self.wait_for(all_succeeded, f"the end of {' and '.join(names)}", may_end=names)

    def _start(self, name, command):
        environment = os.environ | {"TMPDIR": str(self.folder)}  # a killed buildah leaves files
        with (
            open(self.folder / f"{name}.out", "w") as output,
            open(self.folder / f"{name}.log", "a") as log,
        ):
            self._processes[name] = self.network.hosts[name].start(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
            )
