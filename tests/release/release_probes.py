"""What is asked of the stored files: by `record.py` of the release, and by the tests of today.

Everything here uses the public API alone, and works in a folder that holds the unpacked fixtures.
"""

import csv
import io
import json
import runpy
import tarfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from gymnasium.spaces import flatten

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main

HERE = Path(__file__).parent
ARCHIVE = HERE / "fixtures" / "stored.tar.xz"
SURFACE = HERE / "fixtures" / "surface.json"

OWN_RUNS = (
    "dqn_mask_in_info_lag",
    "dqn_mask_method",
    "dqn_frames",
    "ppo_open_box",
    "ppo_small_image",
    "ppo_binary_and_float_images",
    "ppo_lstm_vector",
    "sac",
    "trpo",
    "vine",
    "evolution",
    "piccolo",
    "dyna",
    "cloning_gru",
    "hac_tolerance_from_compute_reward",
    "hiro_reward_filters_at_goals",
    "goal_table",
    "planner_over_frozen",
    "skill_until",
    "dict_action",
    "scripted_robot",
)
# The preset of each run. The last two are the programs in the released docs/extending.md.
RUNS = {name: f"runs.py:{name}" for name in OWN_RUNS} | {
    "user_agent": "linear_q.py",
    "user_directive": "latent.py",
}
SHORTEN = "steps=192; heatup=64; evaluate_every=64; periodic_episodes=1; eval_episodes=1"
OVERRIDES = {
    "user_agent": [SHORTEN, "env.max_episode_steps=23"],
    "user_directive": [
        SHORTEN,
        "env.max_episode_steps=23; levels.driver.steps_limit=3",
        "levels.*.agent.hidden=(8,); levels.*.agent.batch_size=16; levels.*.agent.updates=2",
    ],
}
EXPORTED_RUNS = ("hac_tolerance_from_compute_reward", "ppo_lstm_vector", "dqn_mask_in_info_lag")
LOGS = ("episodes.csv", "evaluations.csv", "levels.csv", "measures.csv")
SWEEP = ("sweep", "-p", "runs.py:swept", "-ep", "sweeps", "--episodes", 2, "--rollouts", 0, "-j", 1)
GRID = ("--grid", "agent.discount=0.9,0.8")
ROBOT_ARGS = {
    "world": "aisle",
    "pixels": 36,
    "pose": True,
    "tolerance": (0.4, 1),
    "progress": "goal",
    "repeat": 2,
    "control_delay": 1,
    "pose_delay": 1,
    "noise": True,
}
# The id and the arguments of each snapshot. LunarLander's is a replay; the others are direct.
SNAPSHOTS = {
    "four_rooms": ("FourRooms-v0", {}),
    "goal_pendulum": ("GoalPendulum-v0", {}),
    "chain": ("StochasticChain-v0", {}),
    "robot": ("PlanningRobot-v0", {}),
    "robot_with_arguments": ("PlanningRobot-v0", ROBOT_ARGS),
    "ant_large": ("PaperAntMaze_Large-v5", {}),
    "ant_medium": ("PaperAntMaze_Medium-v5", {}),
    "ant_u_maze": ("PaperAntMaze_UMaze-v5", {}),
    "ant_end_to_end": ("PaperAntMaze_EndToEnd-v5", {}),
    "cart_pole": ("CartPole-v1", {}),
    "lunar_lander": ("LunarLander-v3", {}),
}


def command(*words):
    """Runs `coach ... --json` in this process, and returns what it printed."""
    with redirect_stdout(io.StringIO()) as printed:
        status = main([*map(str, words), "--json"])
    assert status == 0, f"coach {words} ended with status {status}"
    return json.loads(printed.getvalue())


def train(name, **arguments):
    """Trains the run of this name, or resumes it."""
    place = {"experiment_path": "runs", "experiment_name": name}
    return coach.train(RUNS[name], overrides=OVERRIDES.get(name, ()), **(place | arguments))


def load(name, source=None):
    return coach.load(source or f"runs/{name}", preset=RUNS[name])


def evaluate(name):
    return coach.evaluate(f"runs/{name}", preset=RUNS[name], episodes=2, seed=5)._asdict()


def inspect(name):
    """The steps of a run, and the updates and the weights' hash of each level."""
    found = command("inspect", f"runs/{name}")
    keys = ("name", "updates", "weights_sha256")
    levels = [{key: level[key] for key in keys} for level in found["levels"]]
    return {"steps": found["steps"], "best": found["best"], "levels": levels}


def environment_of(name):
    file, _, variable = RUNS[name].partition(":")
    preset = runpy.run_path(file)[variable or "preset"]
    return coach.make_env(preset.env.replace(vector=False))


def actions(name, act, reset):
    """A policy's actions, as flat lists, at the states that fixed random actions lead to."""
    env = environment_of(name)
    env.action_space.seed(0)
    chosen = []
    for seed in range(4):
        observation, info = env.reset(seed=seed)
        reset()
        for _ in range(5):
            chosen.append(flatten(env.action_space, act(observation, info)).tolist())
            observation, _, terminated, truncated, info = env.step(env.action_space.sample())
            if terminated or truncated:
                break
    env.close()
    return chosen


def policy_actions(name, source=None):
    policy = load(name, source)
    return actions(name, lambda observation, info: policy.act(observation, info=info), policy.reset)


def bundle_actions(name, folder):
    """The actions of an ONNX bundle, run by the script that it holds."""
    policy = runpy.run_path(f"{folder}/onnx_policy.py")["OnnxPolicy"](folder)
    return actions(name, lambda observation, info: policy.act(observation, info=info), policy.reset)


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def logs(name):
    """The rows of a run's CSV files, without wall times, and with numbers as floats."""
    return {
        file: [
            {column: _cell(text) for column, text in row.items() if column != "seconds"}
            for row in read_csv(f"runs/{name}/{file}")
        ]
        for file in LOGS
    }


def _cell(text):
    try:
        return float(text)
    except ValueError:
        return text


def play_on(env):
    """Five steps of fixed actions and a reset, with each observation as three sums."""

    def summary(observation):
        numbers = flatten(env.observation_space, observation).astype(float)
        ramp = np.linspace(0, 1, len(numbers))
        return [numbers.sum(), np.abs(numbers).sum(), numbers @ ramp]

    env.action_space.seed(1)
    seen = []
    for _ in range(5):
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        seen.append([*summary(observation), float(reward), bool(terminated), bool(truncated)])
        if terminated or truncated:
            break
    seen.append(summary(env.reset()[0]))
    return seen


def differences(released, today, tolerance=0.0, path=""):
    """Each place where `today` lacks or contradicts `released`. Its dicts may have more keys."""
    if isinstance(released, dict) and isinstance(today, dict):
        found = [f"{path}/{key} is missing" for key in released if key not in today]
        for key in released:
            if key in today:
                found += differences(released[key], today[key], tolerance, f"{path}/{key}")
        return found
    if isinstance(released, list) and isinstance(today, list):
        if len(released) != len(today):
            return [f"{path} had {len(released)} entries and has {len(today)}"]
        return differences(dict(enumerate(released)), dict(enumerate(today)), tolerance, path)
    if isinstance(released, float) and isinstance(today, float):
        same = abs(today - released) <= tolerance * (0.1 + abs(released))
    else:
        same = released == today
    return [] if same else [f"{path} was {released!r} and is {today!r}"]


def unpack(*folders):
    """Puts the programs and these folders in the current one. Returns what the release gave."""
    prefixes = tuple(f"{folder}/" for folder in folders)
    with tarfile.open(ARCHIVE) as archive:
        for member in archive:
            if "/" not in member.name or member.name.startswith(prefixes):
                archive.extract(member, filter="data")
    return json.loads(Path("expected.json").read_bytes())
