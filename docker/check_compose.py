"""Runs the commands of compose.yaml without an engine, for a short training run.

The trainer, the workers and the bucket's job run in the images that `images.py` has built with
buildah. Redis and SeaweedFS are this machine's own, on 127.0.0.1. It needs docker-compose, which
only reads the file, redis-server and weed.
"""

import json
import os
import secrets
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from buildah import Container
from images import FULL, WORKER
from processes import PATIENCE, ROOT, expect, free_port, output_of, started

IMAGES = {"full": FULL, "worker": WORKER}


def read_services(folder: Path) -> dict[str, Any]:
    """The services as Compose reads them, with this machine's addresses and data folder."""
    text = output_of(
        ["docker-compose", f"--env-file={os.devnull}", "config", "--format=json"],
        ROOT / "docker",
        COACH_PRESET="CartPole_ClippedPPO",
        COACH_PARAMETERS="steps=4096",
        REDIS_PASSWORD=secrets.token_hex(),
        S3_SECRET_KEY=secrets.token_hex(),
    )
    redis_port = free_port()
    s3_port = free_port()
    more_ports = "".join(
        f', "-{part}.port={free_port()}"' for part in ("master", "volume", "filer")
    )
    replacements = {
        "$$": "$",
        "redis:6379": f"127.0.0.1:{redis_port}",
        "--port 6379": f"--port {redis_port} --bind 127.0.0.1",
        "s3:8333": f"127.0.0.1:{s3_port}",
        '"-s3.port=8333"': f'"-s3.port={s3_port}"{more_ports}',
        "0.0.0.0": "127.0.0.1",
        "-dir=/data": f"-dir={folder}",
    }
    for in_file, here in replacements.items():
        if in_file not in text:
            raise SystemExit(f"compose.yaml no longer holds {in_file}: update this script.")
        text = text.replace(in_file, here)
    return json.loads(text)["services"]


def check(folder: Path, cleanup: ExitStack) -> None:
    """The bucket's job, the trainer and the workers all exit 0."""
    services = read_services(folder)

    def start(name: str) -> subprocess.Popen[bytes]:
        service = services[name]
        program = service.get("entrypoint") or ["weed" if name == "s3" else "coach"]
        words = program + (service.get("command") or [])
        if "build" not in service:
            server = started(words, folder, quiet=True, **service["environment"])
            return cleanup.enter_context(server)
        container = Container(IMAGES[service["build"]["target"]])
        cleanup.callback(container.remove)
        return cleanup.enter_context(started(container.command(words, service["environment"])))

    start("redis")
    start("s3")
    workers = [start("worker") for _ in range(services["worker"]["deploy"]["replicas"])]
    expect(start("bucket").wait(PATIENCE) == 0, "the bucket is made")
    expect(start("bucket").wait(PATIENCE) == 0, "a second `up` finds the bucket")
    expect(start("trainer").wait(PATIENCE) == 0, "the trainer finishes the run")
    expect(all(worker.wait(PATIENCE) == 0 for worker in workers), "the workers exit 0")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        check(Path(scratch), stack)
