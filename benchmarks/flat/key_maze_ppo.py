"""Clipped PPO with RND, on KeyMaze-v0."""

from rl_coach_lite import (
    RND,
    ClippedPPO,
    Decisions,
    Env,
    FourierFeatures,
    Linear,
    NormalizeObservation,
    Preset,
    ScaleReward,
)

STEPS = 150_000
ROLLOUT = Decisions(1024)

agent = ClippedPPO(
    update_every=ROLLOUT,
    batch_size=128,
    epochs=6,
    discount=0.99,
    gae_lambda=0.9,
    learning_rate=Linear(start=1.5e-3, end=2e-4, steps=STEPS),
)
novelty = RND(
    weight=0.2,
    observes=("achieved_goal", "situation"),
    filters=(NormalizeObservation(clip=5), FourierFeatures()),
    learning_rate=1e-3,
    updates=16,
    update_every=ROLLOUT,
)
preset = Preset(
    env=Env(source="KeyMaze-v0", count=4),
    agent=agent,
    filters=(NormalizeObservation(), FourierFeatures(), ScaleReward(factor=100)),
    helpers=(novelty,),
    steps=STEPS,
)
