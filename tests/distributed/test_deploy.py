"""The manifests and the Compose file, read as a container's `coach` would receive them."""

import json
import os
import re
import runpy
import subprocess
import zipfile
from pathlib import Path

import pytest
import yaml

from rl_coach_lite.cli.commands import parse
from rl_coach_lite.cli.flags import REDIS_VARIABLE
from rl_coach_lite.cli.main import main
from rl_coach_lite.distributed.kubernetes import REDIS_SCRIPT, USER, object_name

DOCKER = Path(__file__).parents[2] / "docker"
BASE = ["deploy", "-p", "CartPole_DQN", "-e", "demo", "-n", "3", "--store", "s3://bucket/demo"]
TEXTS = [
    *("two words", 'it\'s "quoted"', "$(REDIS_PASSWORD)", "$$ $(", "-dash", "--steps", "épée 😀"),
    *("y", "no", "null", "1e3", "a: b #c", "a\n---\nb", "*a", "a_b=c", " a ", "A", "a", "9" * 200),
]


@pytest.fixture
def deploy(capsys):
    def deploy(*words):
        assert main([*BASE, *words]) == 0
        return list(yaml.safe_load_all(capsys.readouterr().out))

    return deploy


def pod(manifest):
    return manifest["spec"]["template"]["spec"]


def container(manifest):
    return pod(manifest)["containers"][0]


def expand(text, variables):
    """Kubernetes's rule: $$ is $, and $(NAME) is the variable if there is one."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[0] == "$$" else variables.get(m[1], m[0]), text
    )


def received(job):
    variables = {"JOB_COMPLETION_INDEX": "2", "REDIS_PASSWORD": "hunter2"}
    return parse([expand(word, variables) for word in container(job)["args"]])


def test_the_trainer_gets_every_training_flag(deploy):
    words = [
        *("-lvl", "CartPole-v0", "--env-arg", "a=1e999", "--env_arg=port=PerSlot(first=7000)"),
        *("--max-episode-steps", "50", "--seed", "0", "--steps", "10k", "--eval-episodes", "7"),
        *("-cp", "mark=Mark(mean_return=9)", "-cp", "env.count=2", "-asc", "-s", "0.5"),
        *("--checkpoint-steps", "99", "-crd", "s3://b/old@best", "--weights-only", "--timeout=9"),
        *("--data", "s3://b/first.npz", "s3://b/second.npz", "--updates", "20k"),
    ]
    command, trainer = received(deploy(*words)[2])
    given, defaults = vars(parse([*BASE, *words])[1]), vars(parse(["trainer"])[1])
    shared = (given.keys() & defaults.keys()) - {"json"}
    assert [name for name in shared if given[name] == defaults[name]] == [], "add it to `words`"
    assert command == "trainer"
    assert {name: getattr(trainer, name) for name in shared} == {n: given[n] for n in shared}


@pytest.mark.parametrize("text", TEXTS)
def test_text_reaches_the_containers_unchanged(deploy, text):
    override = f"env.success_key={json.dumps(text.replace(chr(34), ''), ensure_ascii=False)}"
    *_, trainer, workers = deploy(f"-e={text}", "-cp", override, f"--env-arg=label={text!r}")
    trainer, worker = received(trainer)[1], received(workers)[1]
    assert trainer.experiment_name == worker.experiment_name == text
    assert trainer.custom_parameter == [override]
    assert trainer.env_arg == [("label", text)]


def test_names_are_valid_and_distinct():
    runs = [*TEXTS, "a" * 40, "a" * 41, "a" * 42, "two-words", "日本", "中文", object_name("A")]
    names = [object_name(run) for run in runs]
    assert len(set(names)) == len(runs)
    for name in names:
        assert re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", name)
        assert len(f"{name}-workers-1023-abcde") <= 63
    assert object_name("two-words") == "two-words"


def test_words_that_kubectl_reads_as_other_types_are_quoted(capsys):
    assert main([*BASE, "--namespace", "1e3", "--secret", "n"]) == 0
    text = capsys.readouterr().out
    assert 'namespace: "1e3"' in text and 'name: "n"' in text


def test_workers_are_indexed_and_find_redis(deploy):
    redis, service, trainer, workers = deploy("--image", "r.example/full:1", "--worker-image", "w")
    command, worker = received(workers)
    assert (command, worker.worker_id) == ("rollout-worker", 2)
    assert workers["spec"]["completionMode"] == "Indexed"
    assert workers["spec"]["completions"] == workers["spec"]["parallelism"] == 3
    assert [container(job)["image"] for job in (trainer, workers)] == ["r.example/full:1", "w"]
    assert service["spec"]["selector"] == redis["spec"]["template"]["metadata"]["labels"]
    for job in (trainer, workers):
        password, url = container(job)["env"]  # a variable can only use an earlier one
        assert password["valueFrom"]["secretKeyRef"]["name"] == "demo-secrets"
        assert url["name"] == REDIS_VARIABLE
        address = expand(url["value"], {password["name"]: "pw"})
        assert address == f"redis://:pw@{service['metadata']['name']}:6379/0"
    assert "envFrom" not in container(workers)


def test_pods_are_not_root_and_bad_input_is_not_retried(deploy):
    redis, _, trainer, workers = deploy()
    assert all(pod(m)["securityContext"]["runAsNonRoot"] for m in (redis, trainer, workers))
    assert (DOCKER / "Dockerfile").read_text().count(f"\nUSER {USER}\n") == 2
    assert pod(trainer)["terminationGracePeriodSeconds"] >= 30
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [2]}}
    assert rule in trainer["spec"]["podFailurePolicy"]["rules"]


@pytest.mark.parametrize("words", [["-lvl", "sim.py:Sim"], ["-cp", "env.source='sim.py:Sim'"]])
def test_workers_are_given_the_users_code(deploy, tmp_path, words):
    file = tmp_path / "my preset.py"
    file.write_text("from rl_coach_lite.presets.CartPole_DQN import preset")
    worker = received(deploy("-p", str(file), *words)[3])[1]
    assert (worker.preset, worker.env) == (str(file), "sim.py:Sim")


def test_output_file_and_json(deploy, capsys, tmp_path, monkeypatch):
    monkeypatch.setenv(REDIS_VARIABLE, "redis://:hunter2@127.0.0.1")
    manifests, file = deploy(), tmp_path / "run.yaml"
    assert main([*BASE, "-o", str(file)]) == 0
    assert capsys.readouterr().out.count("\n") == 1
    assert list(yaml.safe_load_all(file.read_text())) == manifests
    assert "hunter2" not in file.read_text()
    assert main([*BASE, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["manifests"] == manifests


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("-p=CartPole_DQM", "CartPole_DQN"),
        ("--preset=", "-p"),
        ("-cp=agent.discont=1", "discount"),
        ("--experiment-name=", "-e"),
        ("-e=../up", "folder"),
        ("-e=\udcff", "UTF-8"),
        ("-n=0", "-n"),
        ("-n=1025", "-n"),
        ("--timeout=0", "above 0"),
        ("--store=folder", "s3://"),
        ("--store=s3://key:hunter2@bucket", "without keys"),
        ("--store=s3://bucket/../a", "'..'"),
        ("--weights-only", "-crd"),
        ("--namespace=My Team", "--namespace"),
        ("--secret=password=hunter2", "--secret"),
        ("--worker-image=a b", "image"),
        ("-o=missing/run.yaml", "cannot be written"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(capsys, tmp_path, monkeypatch, word, cause):
    monkeypatch.chdir(tmp_path)
    assert main([*BASE, "-o", "run.yaml", word]) == 2
    error = capsys.readouterr().err
    assert cause in error and "hunter2" not in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("password", ["", "a@b", "a b", "a\n"])
def test_redis_does_not_start_with_an_unusable_password(password):
    script = REDIS_SCRIPT.replace("exec redis-server", "true")
    done = subprocess.run(["sh", "-c", script], env={**os.environ, "REDIS_PASSWORD": password})
    assert done.returncode == 2


def test_the_compose_file():
    services = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
    trainer, worker = (
        parse([re.sub(r"\$\{\w+:-(.*?)\}", r"\1", word) for word in services[name]["command"]])[1]
        for name in ("trainer", "worker")
    )
    assert (trainer.experiment_name, trainer.preset) == (worker.experiment_name, worker.preset)
    assert main([*BASE, "-p", trainer.preset, "-cp", *trainer.custom_parameter]) == 0
    assert services["worker"]["deploy"]["replicas"] == f"${{COACH_WORKERS:-{trainer.num_workers}}}"
    assert services["redis"]["entrypoint"][2].replace("$$", "$") == REDIS_SCRIPT
    for service in services.values():
        assert "ports" not in service
        words = " ".join(service.get("entrypoint", []) + service.get("command", []))
        assert not re.search(r"(?<!\$)\$\{?(REDIS_PASSWORD|S3_SECRET_KEY)", words)


def test_the_worker_image_leaves_out_only_the_learning_libraries(tmp_path):
    needs = ["keras>=3", "numpy>=2", "tensorflow>=2", 'x; extra == "a"', 'y; extra == "b"']
    lines = ["Name: p", "Provides-Extra: a", *(f"Requires-Dist: {need}" for need in needs)]
    with zipfile.ZipFile(tmp_path / "p-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("p-1.dist-info/METADATA", "\n".join(lines))
    write = runpy.run_path(str(DOCKER / "requirements.py"))["write_lists"]
    write(tmp_path, {"a"})
    assert (tmp_path / "worker.txt").read_text().split() == ["numpy>=2", "x"]
    assert (tmp_path / "full.txt").read_text().split() == [*needs[:3], "x"]
    with pytest.raises(SystemExit, match="Unknown EXTRAS: c"):
        write(tmp_path, {"c"})
