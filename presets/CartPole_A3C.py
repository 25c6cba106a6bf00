"""Advantage actor-critic. It is synchronous, so a run repeats."""

from rl_coach_lite import A2C, Decisions, Env, Linear, Mark, Preset, ScaleReward

preset = Preset(
    env=Env(source="CartPole-v1", count=8),
    agent=A2C(
        update_every=Decisions(256),  # 32 steps a pole: with 16, the policy may collapse late
        learning_rate=Linear(start=3e-3, end=0, steps=150_000),
        entropy_weight=0.001,
    ),
    filters=(ScaleReward(factor=0.05),),
    steps=150_000,
    mark=Mark(mean_return=475),
)
