"""What shortens the start: the cache of compiled programs, and postponed imports."""

import importlib
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from rl_coach_lite.core.postponing import postponed
from rl_coach_lite.networks import program_cache
from rl_coach_lite.networks.compiling import Compiled
from rl_coach_lite.networks.lazy import tf

PROGRAM = """
import numpy as np
from rl_coach_lite.networks.compiling import Compiled
from rl_coach_lite.networks.lazy import keras, tf

def waves(factor):
    body = lambda index, x: (index + 1, tf.sin(x * factor))
    loop = lambda x: tf.while_loop(lambda index, _: index < 5, body, (0, x))[1]
    return Compiled(loop)(np.float32([0.1, 0.7])).tolist()
"""
ANOTHER_PROCESS = """
import json, sys
results = [waves(2.5), waves(1.5)]
assert not {"scipy.signal", "matplotlib", "boto3", "h5py"} & set(sys.modules)

# All that was postponed is there for whoever wants it.
from tensorflow.keras.layers import Dense
model = tf.keras.Sequential([keras.Input((2,)), Dense(1)])
model.save("model.keras")
assert keras.saving.load_model("model.keras").count_params() == 3
assert tf.compat.v1.executing_eagerly() and tf.lite.TFLiteConverter
assert tf.profiler.experimental.start and tf.tpu.experimental and tf.feature_column.numeric_column
import tensorflow.compat.v1 as v1
assert v1.Session
print(json.dumps(results))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache" / "programs"


def test_another_process_takes_a_whole_program_and_replaces_a_damaged_one(cache):
    here = {}
    exec(PROGRAM, here)
    whole_result = here["waves"](1.5)
    (whole,) = cache.iterdir()
    damaged_result = here["waves"](2.5)
    (damaged,) = set(cache.iterdir()) - {whole}
    data = bytearray(damaged.read_bytes())
    data[len(data) // 2] ^= 1
    damaged.write_bytes(data)
    file_number = whole.stat().st_ino

    command = [sys.executable, "-c", PROGRAM + ANOTHER_PROCESS]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [damaged_result, whole_result]
    assert set(cache.iterdir()) == {whole, damaged}
    assert whole.stat().st_ino == file_number, "it was compiled and written again"
    with zipfile.ZipFile(damaged) as archive:
        assert archive.testzip() is None


def shifted(amount):
    return Compiled(lambda x: tf.add(x, amount))(np.float32(1))


def test_the_programs_unused_for_longest_are_deleted(cache, monkeypatch):
    monkeypatch.setattr(program_cache, "MOST_PROGRAMS", 2)
    shifted(0.125)
    (first,) = cache.iterdir()
    shifted(0.375)
    (second,) = set(cache.iterdir()) - {first}
    shifted(0.125)
    shifted(0.625)
    assert first.exists() and not second.exists()


def test_a_cache_that_cannot_be_written_does_no_harm(cache):
    cache.parent.write_text("a file in the folder's place")
    assert shifted(0.875) == 1.875


def test_an_empty_variable_turns_the_cache_off(monkeypatch, tmp_path):
    monkeypatch.setenv("COACH_CACHE", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert shifted(1.125) == 2.125
    assert not any(tmp_path.iterdir())
    monkeypatch.delenv("COACH_CACHE")
    shifted(1.375)
    assert len(list(tmp_path.glob("rl_coach_lite/programs/*.zip"))) == 1


def test_another_cpu_gets_another_entry(monkeypatch):
    ours = program_cache._key("program")
    monkeypatch.setattr(program_cache, "cpu_identity", lambda: "another")
    assert program_cache._key("program") != ours


def test_a_postponed_package_is_imported_once_and_when_it_is_used(tmp_path, monkeypatch):
    (tmp_path / "slow_package").mkdir()
    (tmp_path / "slow_package/__init__.py").write_text("THING = object()")
    (tmp_path / "slow_package/part.py").write_text("from slow_package import THING")
    monkeypatch.syspath_prepend(tmp_path)
    with postponed(["slow_package", "absent_package"]):
        part = importlib.import_module("slow_package.part")
        with pytest.raises(ModuleNotFoundError):
            importlib.import_module("absent_package")
    assert "slow_package" not in sys.modules
    assert part.THING is importlib.import_module("slow_package").THING
