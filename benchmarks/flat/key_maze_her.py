"""PointMaze_HER with RND on KeyMaze-v0, where it also sees which keys it holds."""

from rl_coach_lite.presets.PointMaze_HER import preset as maze

from rl_coach_lite import RND, Env, FourierFeatures, Linear, NormalizeObservation, Steps

driver = maze.levels["driver"]
agent = driver.agent.replace(
    learning_rate=Linear(start=2e-3, end=2e-4, steps=150_000),
    noise=0.4,
    noise_correlation=0.9,
)
novelty = RND(
    weight=0.3,
    observes=("achieved_goal", "situation"),
    filters=(NormalizeObservation(clip=5), FourierFeatures()),
    learning_rate=1e-3,
    updates=4,
    update_every=Steps(256),
)
preset = maze.replace(
    env=Env(source="KeyMaze-v0", count=4),
    levels={"driver": driver.replace(agent=agent, observes=None, helpers=(novelty,))},
    steps=150_000,
)
