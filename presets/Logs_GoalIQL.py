"""Flat IQL learns from logs without rewards (--data) to reach any observation that it is given."""

from rl_coach_lite import IQL, Env, Hindsight, Level, NormalizeObservation, Preset, TaskGoal

preset = Preset(
    env=Env(goal_entries="all"),
    levels={
        "agent": Level(
            agent=IQL(hidden=(128, 128), learning_rate=1e-3, expectile=0.9, target_rate=0.02),
            directive=TaskGoal(),
            observes=("observation",),
            transforms=(Hindsight(goals=9, anywhere=0.3),),
            filters=(NormalizeObservation(),),
        )
    },
    steps=0,
    updates=40_000,
)
