"""Agents cope with unusual environments, and their runs repeat and resume exactly."""

import numpy as np
import pytest
from support import DQN, FEW, PPO, TD3, TINY, flat, hierarchy, outcome, planned, rows
from toys import Habits, Line, Masked, Match

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect

RICH_MEMORY = coach.Replay(capacity=150, n_step=3, prioritized=coach.Prioritized())

LESSONS = {
    "dqn with a mask in info": (DQN, Masked, []),
    "ppo with a mask in the observation": (
        PPO,
        coach.Env(source=Masked, args={"where": "key"}),
        [],
    ),
    "td3 with a user's habits": (TD3, Habits, [coach.NormalizeObservation()]),
}


@pytest.mark.parametrize("lesson", LESSONS)
def test_it_learns_with_masks_and_a_users_habits(lesson):
    agent, env, filters = LESSONS[lesson]
    preset = flat(env, agent, filters=filters, steps=2500, evaluate_every=coach.Steps(10**6))
    # Random actions score about 5 of 10.
    assert coach.train(preset, eval_episodes=10).evaluation.mean_return > 8.8


def test_two_levels_learn_together_from_hindsight():
    agent = TD3.replace(ddpg=True, discount=0.8, epsilon=0.2, learning_rate=3e-3, hidden=(32, 32))
    sees = {"agent": agent, "observes": ["achieved_goal"]}
    top = coach.Level(
        **sees,
        directive=coach.TaskGoal(tolerance=0.3, shown_as="offset"),
        transforms=[coach.Hindsight(actions=True), coach.SubgoalTest()],
    )
    subgoal = coach.AbsoluteGoal(tolerance=0.3, shown_as="offset")
    bottom = coach.Level(**sees, directive=subgoal, steps_limit=4, transforms=[coach.Hindsight()])
    preset = coach.Preset(
        env=coach.Env(source=Line, args={"length": 20}, reset_on_success=True),
        levels={"top": top, "bottom": bottom},
        steps=5000,
    )
    assert coach.train(preset, eval_episodes=50).evaluation.success_rate >= 0.9


FADING = coach.Linear(start=1e-2, end=1e-3, steps=500)
PPO_TINY = coach.ClippedPPO(**TINY, update_every=coach.Decisions(48), epochs=2, clip=FADING)
PENDULUM = coach.Env(source="Pendulum-v1", max_episode_steps=37, count=2)
RUNS = {
    "dqn": flat(
        agent=coach.DQN(**TINY, **FEW, memory=RICH_MEMORY, target_every=12, epsilon=FADING)
    ),
    "ppo": flat(PENDULUM, PPO_TINY, round_steps=32, filters=[coach.NormalizeObservation()]),
    "sac": flat(PENDULUM, coach.SAC(**TINY, **FEW, learning_rate=FADING), slots=2, lag=1),
    "td3": flat(
        PENDULUM, coach.TD3(**TINY, **FEW, noise_correlation=0.5), heatup=coach.Episodes(1)
    ),
    "hac": hierarchy(),
    "planner": planned(slots=2, lag=1, steps=1200),
    "ppo over ddpg": hierarchy(top=PPO_TINY.replace(update_every=coach.Decisions(20))),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumed_in_mid_episode_is_the_same_run(name):
    preset = RUNS[name]
    whole = coach.train(preset, seed=3)
    part = coach.train(preset, seed=3, steps=250, experiment_name="broken")
    assert sum(int(row["length"]) for row in rows(part.run)) < part.steps < whole.steps
    resumed = coach.train(preset, experiment_name="broken")
    assert outcome(resumed.run) == outcome(whole.run)
    assert resumed.evaluation == whole.evaluation


def test_the_seed_decides_the_weights_and_evaluations_and_checkpoints_do_not():
    runs = [
        coach.train(flat(), seed=1),
        coach.train(flat(), seed=1, eval_episodes=0, checkpoint_steps=64),
        coach.train(flat(), seed=2),
    ]
    same, again, other = (inspect(result.run)["levels"][0] for result in runs)
    assert same["weights_sha256"] == again["weights_sha256"] != other["weights_sha256"]
    # 416 steps, less 64 of heat-up, at 4 updates every 32.
    assert same["updates"] == 44
    assert runs[1].evaluation is None and not rows(runs[1].run, "evaluations.csv")


def test_it_stops_once_the_target_is_confirmed():
    preset = flat(Match, DQN, steps=50_000, mark=coach.Mark(mean_return=10))
    result = coach.train(preset, apply_stop_condition=True, eval_episodes=5)
    assert result.steps < 2000 and result.evaluation.mean_return == 10


def test_it_trains_on_atari_pixels():
    preset = flat("ALE/Pong-v5", coach.DQN(hidden=(8,), batch_size=2, updates=1), steps=96)
    result = coach.train(preset, max_episode_steps=20)
    policy, env = coach.load(result.run), coach.make_env("ALE/Pong-v5")
    assert policy.act(env.reset(seed=0)[0]) in env.action_space
    assert inspect(result.run)["levels"][0]["updates"] == 1


def test_a_filter_rescales_the_actions():
    filters = [coach.RescaleAction(low=0.25, high=0.5)]
    result = coach.train(flat(Line, PPO_TINY.replace(log_std=2), filters=filters, steps=96))
    policy, observation = coach.load(result.run), Line().reset(seed=0)[0]
    actions = np.ravel([policy.act(observation, deterministic=False) for _ in range(100)])
    assert (actions.min(), actions.max()) == (0.25, 0.5)
