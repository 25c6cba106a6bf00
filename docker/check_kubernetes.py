"""Has a real API server take the manifests of `coach deploy`, at its strictest pod security level.

No pod runs. It needs kube-apiserver, etcd, kubectl and openssl. The servers listen on 127.0.0.1.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from processes import expect, free_port, output_of, started

# Those that YAML or a shell could read as something else, and one that is too long.
RUN_NAMES = ("demo", "y", "null", "-é \"a\" 'b' $(HOME): #\n---\n😀", "9" * 200)
NAMESPACE = "1e3"


def start_api_server(folder: Path, cleanup: ExitStack) -> Callable[[str], str]:
    """Starts etcd and the API server. Returns a function that runs a kubectl command there."""
    etcd_url = f"http://127.0.0.1:{free_port()}"
    peer_url = f"http://127.0.0.1:{free_port()}"
    port = free_port()
    token = secrets.token_hex()
    (folder / "tokens").write_text(f"{token},check,check,system:masters\n")
    output_of(["openssl", "genrsa", "-out", "key", "2048"], folder)
    etcd = (
        f"etcd --listen-client-urls={etcd_url} --advertise-client-urls={etcd_url} "
        f"--listen-peer-urls={peer_url} --initial-advertise-peer-urls={peer_url} "
        f"--initial-cluster=default={peer_url}"
    )
    api_server = (
        f"kube-apiserver --etcd-servers={etcd_url} --bind-address=127.0.0.1 --secure-port={port} "
        "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=. "
        "--token-auth-file=tokens --service-account-key-file=key --service-account-issuer=check "
        "--service-account-signing-key-file=key --service-cluster-ip-range=10.0.0.0/24"
    )
    for command in (etcd, api_server):
        cleanup.enter_context(started(command.split(), folder, quiet=True))

    def kubectl(words: str) -> str:
        server = f"--server=https://127.0.0.1:{port} --certificate-authority=apiserver.crt"
        command = f"kubectl {server} --token={token} {words}"
        return output_of(command.split(), folder, HOME=str(folder), KUBECONFIG=os.devnull)

    for _ in range(40):
        time.sleep(3)
        with suppress(subprocess.CalledProcessError):
            kubectl("get --raw=/readyz")
            break
    return kubectl


def job_arguments(objects: list[dict[str, Any]]) -> list[list[str]]:
    """The arguments of each Job's container."""
    jobs = [each for each in objects if each["kind"] == "Job"]
    return [job["spec"]["template"]["spec"]["containers"][0]["args"] for job in jobs]


def check(folder: Path, cleanup: ExitStack) -> None:
    """The server takes each run's manifests without a warning, and keeps the Jobs' arguments."""
    kubectl = start_api_server(folder, cleanup)
    kubectl(f"create namespace {NAMESPACE}")
    kubectl(f"label namespace {NAMESPACE} pod-security.kubernetes.io/warn=restricted")
    deploy = f"deploy -p FourRooms_HAC -n 1024 --store s3://b/p --namespace {NAMESPACE} --json"
    for name in RUN_NAMES:
        command = [sys.executable, "-m", "rl_coach_lite", *deploy.split(), f"-e={name}"]
        sent = json.loads(output_of([*command, "-o", "run.yaml"], folder))
        taken = json.loads(
            kubectl("apply --dry-run=server --warnings-as-errors -f run.yaml -o json")
        )
        unchanged = job_arguments(sent["manifests"]) == job_arguments(taken["items"])
        expect(unchanged, f"the API server takes {sent['name']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        check(Path(scratch), stack)
