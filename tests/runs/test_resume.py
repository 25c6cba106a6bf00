"""Stops, kills, outages and restores, on whole runs."""

import shutil
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import servers
from gymnasium import spaces
from gymnasium.wrappers import NormalizeReward
from servers import until
from support import SHRINK, TOYS, At, Faulty, flat, hashes, hierarchy, outcome, rows
from toys import Flawed, Match

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.checkpoints.reader import checkpoints
from rl_coach_lite.checkpoints.stores import DataStore, open_store
from rl_coach_lite.checkpoints.writer import CheckpointWriter
from rl_coach_lite.cli.main import main
from rl_coach_lite.core.errors import FormatError, StoreError, SupersededError
from rl_coach_lite.runs import checkpointing

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_killed_run_resumes_from_s3_on_another_machine(s3_url, launch):
    words = ["-p", "FourRooms_HAC", *SHRINK, "--steps", "6k", "--eval-episodes", "1"]
    victim = launch(*words, "--store", s3_url, "--checkpoint-steps", 300, "-ep", "first")
    until(lambda: any(found.name.steps > 1500 for found in checkpoints(open_store(s3_url))))
    victim.process.kill()
    victim.ends_with(-signal.SIGKILL)
    assert inspect(s3_url)["steps"] < 6000
    assert main([*words, "--store", s3_url, "-ep", "second", "-e", "run"]) == 0
    assert main([*words, "-e", "undisturbed"]) == 0
    assert outcome("second/run") == outcome("experiments/undisturbed")
    for text in [victim.err, Path("second/run/config.json").read_text()]:
        assert servers.SECRET not in text and servers.KEY not in text


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stores_a_checkpoint_while_the_environment_hangs(number, status, launch):
    words = ["-p", "CartPole_DQN", "-lvl", f"{TOYS}:Flawed", *SHRINK, "--eval-episodes", "0"]
    words += ["-cp", "env.args={flaw: hang, when: stall, delay: 0.01}; heatup=64; round_steps=64"]
    run = launch(*words, "-e", "run")
    until(lambda: Path("experiments/run/episodes.csv").exists() and rows("experiments/run"))
    Path("stall").touch()
    until(Path("hanging").exists)
    run.process.send_signal(number)
    run.ends_with(status, seconds=20)
    Path("stall").unlink()
    steps = str(inspect("experiments/run")["steps"] + 256)
    for name in ("run", "undisturbed"):
        assert main([*words, "-e", name, "--steps", steps]) == 0
    assert outcome("experiments/run") == outcome("experiments/undisturbed")


def test_a_stop_during_an_evaluation_repeats_no_row_and_loses_none():
    class Stops(Flawed):
        def step(self, action):
            if self.evaluates and self.steps == 3 and Path("armed").exists():
                Path("armed").unlink()
                signal.raise_signal(signal.SIGINT)
                self.delay = 5
            return super().step(action)

        def __init__(self, instance):
            super().__init__()
            self.evaluates = instance < 0

    preset = flat(coach.Env(source=Stops, args={"instance": coach.PerSlot(first=0)}))
    Path("armed").touch()
    with pytest.raises(KeyboardInterrupt):
        coach.train(preset, experiment_name="run")
    assert inspect("experiments/run")["steps"] == 224
    assert not rows("experiments/run", "evaluations.csv")
    assert outcome(coach.train(preset, experiment_name="run").run) == outcome(
        coach.train(preset).run
    )


def test_restoring_another_run_at_a_step_at_its_best_and_weights_only(caplog):
    preset = hierarchy(steps=416)
    source = coach.train(preset, checkpoint_steps=96, seed=4, overrides="keep_checkpoints=4").run
    found = inspect(source)
    assert found["checkpoints"] == [192, 288, 384, 416]
    best = max(
        rows(source, "evaluations.csv"),
        key=lambda row: (float(row["success_rate"]), float(row["mean_return"]), int(row["steps"])),
    )
    assert inspect(f"{source}@best")["steps"] == found["best"] == int(best["steps"])

    branch = coach.train(preset, restore=f"{source}@192", experiment_name="branch").run
    assert hashes(branch) == hashes(source) != hashes(f"{source}@192")
    assert "keep_checkpoints was 4 and is now 5" in caplog.text
    assert int(rows(branch)[0]["steps"]) > 192
    # -crd is not applied again once the run has a checkpoint of its own.
    assert coach.train(preset, restore="gone", experiment_name="branch").steps == 416

    with pytest.raises(coach.InputError, match="already spent"):
        coach.train(preset, restore=source)
    with pytest.raises(coach.InputError, match="It has: 192, 288"):
        coach.load(f"{source}@7")
    observation = coach.make_env("FourRooms-v0").reset(seed=0)[0]
    for start in (source, f"{source}@best"):
        fresh = coach.train(preset, restore=start, weights_only=True, steps=32)
        # The navigator has no filter, so without updates its weights stay as they were.
        assert fresh.steps == 32 and hashes(fresh.run)[0] == hashes(start)[0]
        acts = [coach.load(run).act(observation) for run in (fresh.run, start)]
        assert acts[0] == pytest.approx(acts[1], abs=0.1)


def test_a_resume_says_what_differs_and_refuses_what_cannot_carry_over(caplog):
    name = {"experiment_name": "run"}
    run = coach.train(flat(), steps=64, seed=1, **name).run
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    for change, said in (
        ({"seed": 2}, "exists with seed 1"),
        ({"overrides": "agent.hidden=(9,)"}, r"agent.hidden.0 was 8 and is now 9.*Change it back"),
        ({"overrides": "agent.memory.capacity=99"}, "capacity"),
        ({"overrides": "agent=ClippedPPO()"}, "was 'DQN' and is now 'ClippedPPO'"),
        ({"env": "Acrobot-v1"}, "env.source"),
    ):
        with pytest.raises(coach.InputError, match=said):
            coach.train(flat(), **change, **name)
    assert before == {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    with pytest.raises(coach.InputError, match="do not fit"):
        coach.train(flat(), restore=run, weights_only=True, overrides="agent.hidden=(9,)")
    with pytest.raises(coach.InputError, match="Acrobot-v1 has observations"):
        coach.train(flat(), restore=run, env="Acrobot-v1")
    coach.train(flat(), steps=65, overrides="agent.discount=0.5", **name)
    assert "agent.discount was 0.99 and is now 0.5" in caplog.text


def test_changed_source_code_is_named(caplog):
    text = "from support import flat\npreset = flat()\n"
    for steps, more in ((32, ""), (64, "# edited\n")):
        Path("p.py").write_text(text + more)
        coach.train("p.py", steps=steps, experiment_name="run")
    assert "the hash of your preset file is" in caplog.text


@pytest.mark.parametrize("snapshots", [True, False])
def test_an_inexact_environment_starts_a_new_episode_and_says_so(snapshots, caplog):
    class Noisy(Flawed):
        def __init__(self):
            super().__init__()
            self.noise = iter(np.random.default_rng().random, None)

        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + next(self.noise), *rest

    preset = flat(coach.Env(source=Noisy, snapshots=snapshots))
    for steps in (32, 64):
        run = coach.train(preset, steps=steps, experiment_name="run").run
    assert "starts a new episode" in caplog.text
    assert [int(row["steps"]) for row in rows(run)] == [7, 14, 21, 28, 39, 46, 53, 60]


def test_an_edited_environment_is_not_put_back_by_its_snapshot(caplog):
    text = """from toys import Flawed
class Rewarding(Flawed):
    def __init__(self):
        super().__init__()
        self.step_reward = {}
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.step_reward, *rest"""
    for steps, reward in ((32, 1), (64, 2)):
        Path("rewarding.py").write_text(text.format(reward))
        run = coach.train(flat("rewarding.py:Rewarding"), steps=steps, experiment_name="run").run
    assert [row["return"] for row in rows(run)] == ["7"] * 4 + ["14"] * 4
    assert "code has changed" in caplog.text


def test_evaluations_do_not_depend_on_earlier_ones():
    preset = flat(lambda: NormalizeReward(Flawed()), heatup=coach.Steps(999))
    result = coach.train(preset)
    assert coach.evaluate(result.run, episodes=1, preset=preset) == result.evaluation


def test_a_new_store_continues_the_run_and_a_lost_one_spares_its_logs(caplog):
    name = {"experiment_name": "run"}
    coach.train(flat(), steps=32, store="first", **name)
    run = coach.train(flat(), steps=64, store="second", **name).run
    assert "steps was 32 and is now 64" in caplog.text and inspect("second")["steps"] == 64
    before = rows(run)
    shutil.rmtree("second")
    coach.train(flat(), steps=32, **name)
    assert rows(next(run.glob("earlier-*"))) == before and "starts over" in caplog.text


def test_a_raised_mark_must_be_confirmed_again():
    flags = {"experiment_name": "run", "apply_stop_condition": True}
    presets = [flat(mark=coach.Mark(mean_return=target)) for target in (1, 1, 501)]
    assert [coach.train(preset, **flags).steps for preset in presets] == [224, 224, 416]


def test_evaluating_elsewhere_refuses_other_choices_and_scales_to_other_bounds():
    run = coach.train(flat("FrozenLake-v1"), steps=32).run
    with pytest.raises(coach.InputError, match=r"Discrete\(16\).*Discrete\(64\)"):
        coach.evaluate(run, env_args={"map_name": "8x8"})
    wide, narrow = ({"actions": spaces.Box(0, high, (1,))} for high in (10, 1))
    run = coach.train(flat(Match, coach.SAC()), env_args=wide, steps=32).run
    scores = [coach.evaluate(run, env=Match, env_args=args).mean_return for args in (wide, narrow)]
    assert scores[0] == pytest.approx(scores[1])


def damage(run, path, which=0):
    checkpoint = checkpoints(open_store(run))[which]
    Path(run, checkpoint.manifest().savers[path].part.key).write_bytes(b"rot")


def test_damage_falls_back_to_an_older_checkpoint_and_then_to_weights_only(caplog, capfd):
    flags = {"experiment_name": "run", "checkpoint_steps": 300}
    run = coach.train(flat(), **flags).run
    whole = outcome(run)
    damage(run, "level/0/learner")
    assert inspect(run)["damaged"][0]["steps"] == 416
    coach.train(flat(), **flags)
    assert "step 416 is damaged" in caplog.text and outcome(run) == whole

    for which in range(2):
        damage(run, "level/0/learner", which)
    with pytest.raises(FormatError, match="--weights-only") as raised:
        coach.train(flat(), **flags)
    assert raised.value.exit_status == main(["inspect", str(run)]) == 1
    assert hashes(coach.train(flat(), restore=run, weights_only=True, steps=1).run) == hashes(run)


def test_load_fetches_only_the_policy():
    run = coach.train(flat(), steps=64).run
    manifest = checkpoints(open_store(run))[0].manifest()
    needed = {manifest.savers[path].part for path in ("environment", "level/0/policy")}
    for part in set(manifest.parts()) - needed:
        Path(run, part.key).unlink()
    assert coach.evaluate(run, episodes=2).episodes == 2


class Unreliable(Faulty):
    put = create = get = names = delete = None

    def __getattribute__(self, name):
        passed_on = name in vars(DataStore) and not name.startswith("_")
        return self.__getattr__(name) if passed_on else super().__getattribute__(name)


def test_a_last_checkpoint_that_cannot_be_stored_is_kept_and_sent_later(s3_url, monkeypatch):
    monkeypatch.setattr(checkpointing, "FINAL_PATIENCE", 0.2)
    store, flags = Unreliable(open_store(s3_url), 999), {"experiment_name": "run"}
    outage = At(160, lambda: setattr(store, "calls", 0))
    with pytest.raises(StoreError, match="It is kept in"):
        coach.train(flat(), store=store, checkpoint_steps=32, listeners=[outage], **flags)
    assert inspect(s3_url)["steps"] < 160
    run = coach.train(flat(), **flags).run
    assert inspect(s3_url)["steps"] == 416
    assert outcome(run) == outcome(coach.train(flat()).run)


def test_a_stop_does_not_wait_for_a_slow_store(monkeypatch):
    monkeypatch.setattr(checkpointing, "SIGNAL_DEADLINE", 0.3)
    store, released = open_store("slow"), threading.Event()
    put, store.put = store.put, lambda key, data: (released.wait(60), put(key, data))
    stop = At(64, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(StoreError, match=r"too slow.*It is kept in"):
        coach.train(flat(), store=store, experiment_name="run", listeners=[stop])
    assert inspect("experiments/run")["steps"] == 64 and not checkpoints(store)
    released.set()


def test_an_older_trainer_stops_when_a_newer_one_starts():
    newer = At(64, lambda: CheckpointWriter(open_store("experiments/run"), keep=1))
    with pytest.raises(SupersededError, match="newer process"):
        coach.train(flat(), steps=64, experiment_name="run", listeners=[newer])


def test_a_version_1_checkpoint_loads_and_resumes():
    run = shutil.copytree(FIXTURES / "checkpoint-v1", "experiments/old")
    observation = coach.make_env("FourRooms-v0").reset(seed=0)[0]
    assert coach.load(run).act(observation) == pytest.approx([-0.275299, 0.184107], abs=1e-5)
    before = inspect(run)
    assert coach.train(hierarchy(), steps=192, experiment_name="old").steps == 192
    assert inspect(run)["levels"][1]["updates"] == before["levels"][1]["updates"] + 8
    assert [row["steps"] for row in rows(run)][:2] == ["47", "94"]
