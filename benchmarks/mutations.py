"""Removes each algorithm's ideas one at a time, and checks that a test notices.

    python benchmarks/mutations.py [WORD ...]

Words choose the ideas whose names contain one. Their tests must first pass on the package as it is.
Then each idea is removed from a temporary copy, and its test must fail on one of its own
assertions: any other error proves nothing. The exit status is 1 unless all are caught.
"""

import argparse
import gc
import importlib
import os
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

import pytest
from mutation_table import MUTATIONS

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "rl_coach_lite"
TESTS = ROOT / "tests"

# The exit statuses of a process that runs tests.
PASSED = 0
FAILED_ASSERTION = 1
OTHER_ERROR = 2


class Watcher:
    """A pytest plugin that notes how tests fail, and lets all runs share XLA's compilations."""

    def __init__(self, xla_flags):
        self.xla_flags = xla_flags
        self.failed_assertion = False

    def pytest_sessionstart(self):
        """Overrides the tests' own cache, which lasts for one process."""
        os.environ["TF_XLA_FLAGS"] = self.xla_flags

    def pytest_runtest_makereport(self, call):
        """Counts an assertion only if it stands in a test, and not in the package."""
        if call.when == "call" and call.excinfo and call.excinfo.errisinstance(AssertionError):
            self.failed_assertion = Path(call.excinfo.traceback[-1].path).is_relative_to(TESTS)


def run_tests(tests, folder):
    """Runs tests on the package in `folder`, and returns one of the statuses above."""
    sys.path.insert(0, str(folder))
    assert Path(importlib.import_module(PACKAGE).__file__).is_relative_to(folder)
    watcher = Watcher(os.environ["TF_XLA_FLAGS"])
    options = ["-xq", "--tb=short", "-p", "no:cacheprovider"]
    if pytest.main([*options, *(str(TESTS / test) for test in tests)], plugins=[watcher]) == 0:
        return PASSED
    return FAILED_ASSERTION if watcher.failed_assertion else OTHER_ERROR


def run_tests_in_fork(tests, folder, log):
    """Calls `run_tests` in a copy of this process, whose output goes to the file `log`."""
    child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = OTHER_ERROR
    try:
        with log.open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        status = run_tests(tests, folder)
    except Exception:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def try_mutation(mutation, log):
    """Returns "caught" if the test notices that the idea is gone, or else what went wrong."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(ROOT / PACKAGE, folder / PACKAGE)
        path = folder / PACKAGE / mutation.file
        source = path.read_text("utf-8") if path.exists() else ""
        if source.count(mutation.text) != 1:
            return f"OUT OF DATE: {mutation.file} must have {mutation.text!r} exactly once"
        path.write_text(source.replace(mutation.text, mutation.replacement), "utf-8")
        status = run_tests_in_fork([mutation.test], folder, log)
    if status == FAILED_ASSERTION:
        return "caught"
    if status == PASSED:
        return f"MISSED by {mutation.test}"
    return f"ERROR, and no failed assertion:\n{log.read_text('utf-8')}"


def main():
    """Tries the chosen mutations, and returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", default=[""], metavar="WORD")
    words = [word.lower() for word in parser.parse_args().words]
    chosen = [each for each in MUTATIONS if any(word in each.idea.lower() for word in words)]
    if not chosen:
        parser.error("no idea's name contains any of these words")

    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        os.environ["TF_XLA_FLAGS"] = f"--tf_xla_persistent_cache_directory={scratch}"
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        os.environ["KERAS_BACKEND"] = "tensorflow"
        # The forks inherit these imports. That is safe until TensorFlow has run an operation.
        for module in ("tensorflow", "keras", "gymnasium", "pydantic"):
            importlib.import_module(module)
        gc.freeze()

        tests = sorted({mutation.test for mutation in chosen})
        if run_tests_in_fork(tests, ROOT, log) != PASSED:
            print(f"The tests fail with nothing removed:\n{log.read_text('utf-8')}")
            return 1
        caught = 0
        for mutation in chosen:
            verdict = try_mutation(mutation, log)
            print(f"{mutation.idea}: {verdict}", flush=True)
            if verdict == "caught":
                caught += 1
    print(f"{caught} of {len(chosen)} removals were caught.")
    return 0 if caught == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
