"""Starts the programs that the checks in this folder need."""

import os
import random
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 600  # seconds for any one command
# So that the shell's own keys and servers stay out of the checks.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "COACH_"))
}


def output_of(command: Sequence[str], folder: Path | None = None, **variables: str) -> str:
    """Runs a command that must succeed, with more environment variables. Returns its output."""
    environment = ENVIRONMENT | variables
    output = subprocess.check_output(command, cwd=folder, env=environment, timeout=PATIENCE)
    return output.decode().strip()


@contextmanager
def started(
    command: Sequence[str], folder: Path | None = None, quiet: bool = False, **variables: str
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that gets SIGTERM when the block ends. If `quiet`, its log is not shown."""
    with subprocess.Popen(
        command,
        cwd=folder,
        env=ENVIRONMENT | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if quiet else None,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_port() -> int:
    """A free port on 127.0.0.1. Its number plus 10000 is free too, as SeaweedFS needs."""
    while True:
        port = random.randrange(11000, 21000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            socket.create_server(("127.0.0.1", port + 10000)).close()
            return port


def expect(holds: bool, claim: str) -> None:
    """Prints a claim that holds, and exits 1 on one that does not."""
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)
