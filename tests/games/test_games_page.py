"""The samples in the manual's page on games."""

from manual import run_sample, samples

import rl_coach_lite as coach


def test_the_samples_run():
    sharing, using = samples("games.md")
    preset = run_sample(sharing, {}, **vars(coach))["preset"]
    result = coach.train(preset, steps=30, eval_episodes=1, overrides="round_steps=30")
    assert list(result.evaluation.sides) == ["hunters"]

    settings = "env.count=1; round_steps=4; agent.hidden=()"
    options = {"steps": 4, "eval_episodes": 0, "experiment_name": "noughts"}
    coach.train("TicTacToe_SelfPlay", overrides=settings, **options)
    assert not run_sample(using, {}, coach=coach)["game"].agents
