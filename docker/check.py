"""check.py [kubernetes] [compose]: what can be checked without a container engine.

Needs kube-apiserver, etcd, kubectl and openssl for the first; docker-compose, redis-server and
weed for the second. Every server listens on 127.0.0.1 only.
"""

import json
import os
import random
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "COACH_"))}
ACT = """
import importlib.util, rl_coach_lite as coach
assert not any(map(importlib.util.find_spec, ["tensorflow", "keras"]))
observation, _ = coach.make_env("CartPole-v1").reset(seed=0)
print("The worker's install acts:", coach.load("s3://coach/demo").act(observation))
"""


def run(*words: str, cwd: Path, **env: str) -> str:
    return subprocess.check_output(words, cwd=cwd, env=ENV | env, text=True, timeout=900)


@contextmanager
def started(
    words: list[str], cwd: Path, env: dict[str, str], quiet: bool = True
) -> Iterator[subprocess.Popen[bytes]]:
    log = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(words, cwd=cwd, env=ENV | env, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port() -> int:
    """SeaweedFS also takes each port's number plus 10000."""
    while True:
        port = random.randrange(11000, 21000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            socket.create_server(("127.0.0.1", port + 10000)).close()
            return port


def kubernetes(folder: Path, servers: ExitStack) -> None:
    """A real API server takes the manifests, under its strictest pod security level."""
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    (folder / "tokens").write_text(f"{token},check,check,system:masters\n")
    run("openssl", "genrsa", "-out", "key", "2048", cwd=folder)
    for command in (
        f"etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} "
        f"--listen-peer-urls={peer} --initial-advertise-peer-urls={peer} "
        f"--initial-cluster=default={peer}",
        f"kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={port} "
        "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=. "
        "--token-auth-file=tokens --service-account-key-file=key --service-account-issuer=check "
        "--service-account-signing-key-file=key --service-cluster-ip-range=10.0.0.0/24",
    ):
        servers.enter_context(started(command.split(), folder, {}))

    def kubectl(words: str) -> str:
        where = f"--server=https://127.0.0.1:{port} --certificate-authority=apiserver.crt"
        command = f"kubectl {where} --token={token} {words}"
        return run(*command.split(), cwd=folder, HOME=str(folder), KUBECONFIG=os.devnull)

    for _ in range(40):
        time.sleep(3)
        with suppress(subprocess.CalledProcessError):
            kubectl("get --raw=/readyz")
            break
    kubectl("create namespace 1e3")
    kubectl("label namespace 1e3 pod-security.kubernetes.io/warn=restricted")
    for name in ("demo", "y", "null", "-é \"a\" 'b' $(HOME): #\n---\n😀", "9" * 200):
        flags = "deploy -p FourRooms_HAC -n 1024 --store s3://b/p --namespace 1e3 -o m.yaml --json"
        ours = run(sys.executable, "-m", "rl_coach_lite", *flags.split(), f"-e={name}", cwd=folder)
        theirs = kubectl("apply --dry-run=server --warnings-as-errors -f m.yaml -o json")
        sent, taken = (
            [job["spec"]["template"]["spec"]["containers"][0]["args"] for job in objects[2:]]
            for objects in (json.loads(ours)["manifests"], json.loads(theirs)["items"])
        )
        assert sent == taken, taken
        print("The API server takes", json.loads(ours)["name"])


def install(folder: Path, target: str) -> str:
    """Runs a target's own pip and python steps in a fresh venv. Returns a PATH with it first."""
    stages: dict[str, list[str]] = {}
    text = (ROOT / "docker/Dockerfile").read_text()
    for parent, name, body in re.findall(r"(?ms)^FROM (\S+) AS (\w+)$(.*?)(?=^FROM|\Z)", text):
        stages[name] = stages.get(parent, []) + re.findall(r"(?m)^RUN ((?:pip|python) .*)", body)
    run(sys.executable, "-m", "venv", f"{target}-venv", cwd=folder)
    path = f"{folder}/{target}-venv/bin:{ENV['PATH']}"
    for step in stages[target]:
        print(f"{target}: {step}", flush=True)
        run("sh", "-c", step, cwd=folder / "context", PATH=path, EXTRAS=ENV.get("EXTRAS", ""))
    return path


def compose(folder: Path, servers: ExitStack) -> None:
    """The file's commands train a short run, as processes in the images' own installs."""
    for name in re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()):
        for source in ROOT.glob(name):
            copy = folder / "context" / source.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copytree(source, copy) if source.is_dir() else shutil.copy(source, copy)
    settings = {"COACH_PRESET": "CartPole_ClippedPPO", "COACH_PARAMETERS": "steps=4096"}
    settings |= {name: secrets.token_hex() for name in ("REDIS_PASSWORD", "S3_SECRET_KEY")}
    config = f"docker-compose --env-file={os.devnull} config --format=json"
    text = run(*config.split(), cwd=ROOT / "docker", **settings)
    redis, s3 = free_port(), free_port()
    ports = "".join(f', "-{part}.port={free_port()}"' for part in ("master", "volume", "filer"))
    for theirs, ours in {
        "$$": "$",
        "redis:6379": f"127.0.0.1:{redis}",
        "--port 6379": f"--port {redis} --bind 127.0.0.1",
        "s3:8333": f"127.0.0.1:{s3}",
        '"-s3.port=8333"': f'"-s3.port={s3}"{ports}',
        "0.0.0.0": "127.0.0.1",
        "-dir=/data": f"-dir={folder}",
    }.items():
        assert theirs in text, theirs
        text = text.replace(theirs, ours)
    services = json.loads(text)["services"]
    paths = {target: install(folder, target) for target in ("build", "worker", "full")}

    def start(name: str) -> subprocess.Popen[bytes]:
        service = services[name]
        path = paths.get(service.get("build", {}).get("target"), ENV["PATH"])
        program = service.get("entrypoint") or ["weed" if name == "s3" else "coach"]
        words, env = program + (service.get("command") or []), service["environment"]
        process = started(words, folder, env | {"PATH": path}, quiet="build" not in service)
        return servers.enter_context(process)

    start("redis")
    start("s3")
    workers = [start("worker") for _ in range(services["worker"]["deploy"]["replicas"])]
    for name in ("bucket", "bucket", "trainer"):  # the bucket exists at a second `up`
        assert start(name).wait(300) == 0, name
    assert all(worker.wait(30) == 0 for worker in workers)
    keys = services["bucket"]["environment"]
    print(run("python", "-c", ACT, cwd=folder, PATH=paths["worker"], **keys), end="")


if __name__ == "__main__":
    checks = {"kubernetes": kubernetes, "compose": compose}
    if not set(sys.argv[1:]) <= set(checks):
        sys.exit(__doc__)
    for check in sys.argv[1:] or checks:
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            checks[check](Path(scratch), stack)
        print(f"{check}: passed", flush=True)
