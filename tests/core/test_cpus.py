"""The CPU count, on the files that Linux shows inside and outside of containers."""

import os

import pytest

from rl_coach_lite.core.cpus import cpu_count


def v1(folder, runtime):
    return {
        f"cpu/{folder}/cpu.cfs_quota_us": f"{runtime}\n",
        f"cpu/{folder}/cpu.cfs_period_us": "100000\n",
    }


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "75000 50000\n"}, 2),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 8),
        ("0::/", {"cpu.max": "6400000 100000\n"}, 8),
        ("0::/pod/a:b", {"pod/cpu.max": "300000 100000", "pod/a:b/cpu.max": "max 100000"}, 3),
        ("0::/mine", {"other/cpu.max": "100000 100000"}, 8),
        ("4:cpu,cpuacct:/docker/1f\n0::/", v1(".", 400000), 4),
        ("4:cpu:/job\n3:cpuset:/other", v1(".", -1) | v1("job", 500000) | v1("other", 1000), 5),
        ("4:cpu:/", v1(".", -1), 8),
    ],
)
def test_it_follows_the_quota(memberships, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(8)))
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    tree["proc/self/cgroup"] = f"{memberships}\n"
    for name, text in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_count(tmp_path) == expected


def test_it_follows_the_real_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert cpu_count() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_system_without_cgroups_or_affinity_counts_all(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity")
    assert cpu_count(tmp_path) == os.cpu_count()
