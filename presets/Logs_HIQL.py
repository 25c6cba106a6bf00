"""HIQL learns from logs alone: one level picks subgoals, and the other acts towards them."""

from rl_coach_lite import HIQL, Env, GoalCode, GoalValue, Level, ObservationGoal, Preset, Steps

agent = HIQL(hidden=(128, 128), learning_rate=1e-3)
value = GoalValue(hidden=(128, 128), learning_rate=1e-3)

preset = Preset(
    env=Env(goal_entries="all"),
    levels={
        "navigator": Level(agent=agent, directive=ObservationGoal()),
        "driver": Level(agent=agent, directive=GoalCode(value=value), steps_limit=1),
    },
    steps=0,
    updates=100_000,
    evaluate_every=Steps(25_000),
)
