"""The benchmarks start their servers and compare runs in the same way as the tests."""

import os
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import servers
import support

servers.isolate_aws()
os.environ.pop("COACH_REDIS_URL", None)

__all__ = ["scratch", "servers", "support"]


@contextmanager
def scratch():
    """Runs the block in a temporary working directory."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield
