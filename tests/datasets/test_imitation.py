"""Takes, demonstrations, and the agents that learn from them."""

import json
import shutil
from pathlib import Path

import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from PIL import Image
from support import FEW, QUICK, TINY, flat, outcome, rows
from toys import Line, Masked, Match, Recall, Senses

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main
from rl_coach_lite.datasets.demonstrations import (
    Demonstration,
    DemonstrationWriter,
    read_demonstrations,
)
from rl_coach_lite.environments.batch import describe

CLONING = {"hidden": (8,), "learning_rate": 0.02, "updates": 50, "update_every": coach.Steps(100)}


def scripted(env, function, name="script"):
    preset = flat(env, coach.Scripted(function=function), steps=1, round_steps=1)
    return coach.train(preset, experiment_name=name).run, preset


def record(env, function, folder="demos", episodes=10):
    run, preset = scripted(env, function)
    coach.evaluate(run, preset=preset, episodes=episodes, record=folder)
    return folder


def test_evaluate_saves_the_episodes_that_it_scores(capsys):
    robot = coach.Env(source="PlanningRobot-v0", args={"pixels": 36, "repeat": 10})
    run = scripted(robot, coach.drive_at_goal)[0]
    words = [
        "evaluate",
        str(run),
        "--episodes",
        "2",
        "--record",
        "my démos",
        "--takes",
        "t",
        "--json",
    ]
    assert main(words) == main(words) == 0
    score = json.loads(capsys.readouterr().out.splitlines()[0])
    episodes, takes = list(minari.MinariDataset("my démos/data")), rows("t", "takes.csv")
    assert len(episodes) == len(takes) == 4  # the second command adds to the first
    assert np.mean([e.rewards.sum() for e in episodes]) == pytest.approx(score["mean_return"])
    assert [int(take["length"]) for take in takes] == list(map(len, episodes))
    assert Image.open(Path("t", takes[3]["file"])).n_frames > 1

    take, first = coach.take(run), episodes[0]
    assert (take.length, len(take.frames)) == (len(first), len(first))
    assert take.total_reward == pytest.approx(first.rewards.sum())
    assert first.terminations.tolist() == [False] * (len(first) - 1) + [True]
    np.testing.assert_equal(
        first.actions[1], coach.drive_at_goal({"goal": first.observations["goal"][1]})
    )
    assert first.observations["environment"].dtype == np.uint8


HANDS = spaces.Tuple([spaces.Discrete(2, start=3), spaces.Dict(a=spaces.Box(2, 6, (2, 1)))])


@pytest.mark.parametrize("env", [Senses, Masked, lambda: Match(HANDS)])
def test_every_kind_of_space_survives_the_file(env):
    spec, made = describe(coach.Env(source=env)), env()
    seen = np.zeros((4, spec.observations.width), spec.observations.dtype)
    for seed, row in enumerate(seen):
        spec.observations.encode(*made.reset(seed=seed), row)
    actions = np.array([spec.actions.encode(made.action_space.sample()) for _ in range(3)])
    shown = Demonstration(seen, actions, np.float32([1, 2, 3]), True, True)
    DemonstrationWriter("d", spec, "scripted", {}).add(shown)
    np.testing.assert_equal(read_demonstrations("d", spec), [shown])


def test_a_dataset_from_minari_is_found_by_its_id(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "root"))
    steps = {"rewards": [1, 1], "terminations": [False] * 2, "truncations": [False, True]}
    episode = EpisodeBuffer(observations=[0, 1, 1], actions=[0, 1], **steps)
    with pytest.warns(UserWarning):  # about the author and other details
        minari.create_dataset_from_buffers(
            "toys/match-v0",
            [episode],
            observation_space=spaces.Discrete(2),
            action_space=spaces.Discrete(2),
        )
    (shown,) = read_demonstrations("toys/match-v0", describe(coach.Env(source=Match)))
    assert shown.actions.tolist() == [[0], [1]] and not shown.terminated


def test_a_clone_resumes_without_its_dataset_and_ppo_goes_on_from_it():
    preset = flat(Match, coach.BehaviorCloning(demonstrations=record(Match, int), **CLONING))
    whole = coach.train(preset)
    assert whole.evaluation.mean_return == 10
    coach.train(preset, steps=200, experiment_name="cut")
    shutil.rmtree("demos")
    assert outcome(coach.train(preset, experiment_name="cut").run) == outcome(whole.run)
    improved = coach.train(
        flat(Match, coach.ClippedPPO(hidden=(8,))), restore=whole.run, weights_only=True
    )
    assert np.mean([float(row["return"]) for row in rows(improved.run)]) > 9.5


def test_a_recurrent_clone_learns_what_the_demonstrator_remembered():
    cue = []

    def remember(seen):
        cue.extend([int(seen[0] > 0)] if seen[0] else [])
        return cue[-1]

    memory = coach.GRU(units=8, sequence=4)
    script = coach.ScriptedDemonstrations(function=remember)
    agent = coach.BehaviorCloning(demonstrations=script, recurrence=memory, **CLONING)
    assert coach.train(flat(Recall, agent), eval_episodes=20).evaluation.mean_return == 1


def test_a_cloned_lower_level_obeys_subgoals_that_nobody_gave():
    def homeward(seen):
        return (seen["desired_goal"] - seen["achieved_goal"]).clip(-0.3, 0.3)

    levels = {
        "top": coach.Level(
            agent=coach.Scripted(function=lambda seen, goal: goal),
            directive=coach.TaskGoal(tolerance=0.3),
        ),
        "driver": coach.Level(
            agent=coach.BehaviorCloning(demonstrations=record(Line, homeward), **CLONING),
            directive=coach.AbsoluteGoal(tolerance=0.1, shown_as="offset", offset_limit=3),
            observes=(),
            steps_limit=4,
        ),
    }
    preset = coach.Preset(
        env=coach.Env(source=Line, args={"length": 60}), levels=levels, steps=400, **QUICK
    )
    assert coach.train(preset, eval_episodes=20).evaluation.success_rate == 1


def test_demonstrations_fill_a_replay_memory():
    def agent(**more):  # whose own 32 steps are too few for a batch
        return coach.DQN(hidden=(8,), batch_size=64, **FEW, **more)

    def updates(agent):
        preset = flat(Match, agent, steps=32, heatup=coach.Steps(0), evaluate_every=coach.Steps(32))
        return int(rows(coach.train(preset).run, "levels.csv")[0]["updates"])

    assert (updates(agent()), updates(agent(demonstrations=record(Match, int)))) == (0, 4)


def edited(**changes):
    def edit():
        path = Path("demos/data/metadata.json")
        metadata = json.loads(path.read_text()) | changes
        path.write_text(json.dumps({key: v for key, v in metadata.items() if v is not None}))

    return edit


@pytest.mark.parametrize(
    ("env", "spoil", "message"),
    [
        ("CartPole-v1", edited(), r"dataset has observations Discrete\(2\).*CartPole-v1 has .*Box"),
        (Match, lambda: shutil.rmtree("demos"), "no Minari dataset there"),
        (Match, edited(action_space=None, env_spec="{}"), "do not state their spaces"),
        (
            Match,
            edited(rl_coach_lite={"format": "rl_coach_lite.demonstrations", "version": 2}),
            "Upgrade",
        ),
        (Match, lambda: Path("demos/data/main_data.hdf5").write_text("cut"), "cannot be opened"),
    ],
)
def test_a_dataset_that_cannot_be_used_is_refused_before_the_run_begins(env, spoil, message):
    record(Match, int, episodes=1)
    spoil()
    with pytest.raises(coach.InputError, match=message):
        coach.train(flat(env, coach.DQN(**TINY, demonstrations="demos")), experiment_name="new")
    assert not Path("experiments/new/config.json").exists()


def test_recording_leaves_other_data_alone():
    record(Match, int, episodes=1)
    run = scripted("CartPole-v1", lambda seen: 0, "other")
    for folder, message in ("demos", "Discrete.2.*but CartPole"), ("experiments", "other files"):
        with pytest.raises(coach.InputError, match=message):
            coach.evaluate(run[0], preset=run[1], record=folder)
    assert MinariStorage.read("demos/data").total_episodes == 1
