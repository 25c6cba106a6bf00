"""A planner finds out which keys open which doors, and fetches them in order."""

from rl_coach_lite import Env, Level, Mark, Planner, Preset, Steps, TaskGoal, default_driver

preset = Preset(
    env=Env(source="KeyMaze-v0", count=4, reset_on_success=True),
    levels={
        "planner": Level(agent=Planner(situation="situation"), directive=TaskGoal()),
        "driver": default_driver(),
    },
    steps=150_000,
    round_steps=128,
    evaluate_every=Steps(50_000),
    periodic_episodes=5,
    mark=Mark(success_rate=0.95),
)
