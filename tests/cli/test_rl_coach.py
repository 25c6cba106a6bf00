"""What someone who comes from RL Coach types."""

import json
import shlex
from pathlib import Path

import gymnasium
import pytest
from support import TINY, flat
from toys import Line

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main
from rl_coach_lite.config.coach_presets import NEAREST
from rl_coach_lite.config.lookup import preset_names
from rl_coach_lite.environments.level_names import LEVEL_IDS
from rl_coach_lite.environments.libraries import ATARI, ROBOTICS

ROOT = Path(__file__).parents[2]


def test_every_short_level_name_is_a_registered_id():
    ATARI.set_up()
    ROBOTICS.set_up()
    assert len(LEVEL_IDS) == 60 + 11 + 4
    ids = {coach.Env(source=name).source for name in LEVEL_IDS}
    assert len(ids) == len(LEVEL_IDS) and ids <= set(gymnasium.registry)
    assert {"ALE/SpaceInvaders-v5", "Walker2d-v5", "FetchPickAndPlace-v4"} <= ids


def test_a_short_name_is_shown_and_names_the_same_run_as_its_id(capfd):
    train = ["-p", "Mujoco_TD3", "-e", "run", "--eval-episodes", "0", "-cp", "agent.hidden=8"]
    assert main([*train, "-lvl", "inverted_double_pendulum", "--steps", "32"]) == 0
    assert capfd.readouterr().err.count("is InvertedDoublePendulum-v5.") == 1
    assert main([*train, "-lvl", "InvertedDoublePendulum-v5", "--steps", "64"]) == 0
    scores = [
        coach.evaluate("experiments/run", episodes=1, env=env)
        for env in (None, "inverted_double_pendulum")
    ]
    assert scores[0] == scores[1]


def test_a_presets_own_level_keeps_its_mark_under_its_short_name(capfd):
    for level, has_mark in [("inverted_pendulum", True), ("ant", False)]:
        assert main(["show", "Mujoco_PPO", "-lvl", level]) == 0
        assert ("mark.mean_return" in capfd.readouterr().out) == has_mark


@pytest.mark.parametrize("press_fire", [True, False])
def test_breakout_serves_by_itself(press_fire):
    atari = coach.Atari(press_fire=press_fire)
    env = coach.make_env(coach.Env(source="breakout", preprocessing=atari))
    env.reset(seed=0)
    assert any(env.step(0)[2] for _ in range(300)) == press_fire


def test_the_users_own_id_comes_before_a_short_name(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("reach-v0", Line)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    assert isinstance(coach.make_env("reach").unwrapped, Line)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("-p Atari_DQN -lvl space_invader", "Did you mean 'space_invaders'?"),
        ("-p Mujoco_SAC -lvl thrower", "Gymnasium has no thrower task"),
        ("-p atari_acer -lvl pong -n 16", "The nearest is: coach -p Atari_A3C"),
        ("-p Fetch_DDPG_HER -lvl push", "The nearest is: coach -p Fetch_DDPG_HER_baselines"),
        ("-p old.py", "docs/from-rl-coach.md"),
        ("-p old.py:graph_manager", "docs/from-rl-coach.md"),
        ("-p derived.py", "docs/from-rl-coach.md"),
        ("-p CartPole_DQN -lvl old_base:Robot", "docs/from-rl-coach.md"),
    ],
)
def test_what_does_not_carry_over_gets_one_message(command, said, capfd):
    Path("old.py").write_text("import carla\nfrom rl_coach.core_types import TrainingSteps\n")
    Path("old_base.py").write_text("import rl_coach.environments\n")
    Path("derived.py").write_text("from old_base import *\n")
    assert main(command.split()) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert said in line and not Path("experiments").exists()


def test_each_nearest_command_is_valid_and_is_in_the_guide():
    guide = (ROOT / "docs/from-rl-coach.md").read_text(encoding="utf-8")
    assert not set(NEAREST) & set(preset_names())
    for command in set(NEAREST.values()):
        assert main(["show", *shlex.split(command)[2:], "--json"]) == 0, command
    for name, command in NEAREST.items():
        assert any(f"`{name}`" in row and f"`{command}`" in row for row in guide.splitlines()), name


def test_the_list_has_every_preset_once_under_its_family(capfd):
    assert main(["list"]) == 0
    text = capfd.readouterr().out
    assert max(map(len, text.splitlines())) <= 100
    assert all(text.count(f"\n  {name} ") == 1 for name in preset_names())
    (mujoco,) = [section for section in text.split("\n\n") if section.startswith("Mujoco\n")]
    assert "Hopper-v5" in mujoco and "Mujoco_TD3" in mujoco and "CartPole" not in mujoco
    assert main(["list", "--json"]) == 0
    assert [entry["name"] for entry in json.loads(capfd.readouterr().out)["presets"]] == (
        preset_names()
    )


@pytest.mark.parametrize(("slots", "steps"), [(1, 64), (16, 64), (3, 66)])
def test_a_split_round_keeps_its_length_with_any_number_of_workers(slots, steps):
    agent = coach.ClippedPPO(**TINY, update_every=coach.Decisions(64))
    preset = flat(agent=agent, slots=slots, split_round=True, steps=1, eval_episodes=0)
    assert coach.train(preset).steps == steps
