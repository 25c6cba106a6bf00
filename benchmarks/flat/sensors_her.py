"""PointMaze_HER on SensorMaze-v0, where a goal is a whole observation."""

from rl_coach_lite.presets.PointMaze_HER import preset as maze

from rl_coach_lite import Env, Hindsight, Level, Linear, NormalizeObservation, TaskGoal

agent = maze.levels["driver"].agent.replace(
    learning_rate=Linear(start=2e-3, end=2e-4, steps=150_000),
    noise=0.4,
    noise_correlation=0.9,
)
driver = Level(
    agent=agent,
    directive=TaskGoal(tolerance=2.5),
    transforms=(Hindsight(goals=3, anywhere=0.3),),
    filters=(NormalizeObservation(),),
)
preset = maze.replace(
    env=Env(source="SensorMaze-v0", count=8, goal_entries="all"),
    levels={"driver": driver},
    steps=150_000,
)
