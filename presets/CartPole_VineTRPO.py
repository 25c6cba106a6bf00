"""TRPO balances the pole by trying both actions from copies of the states that it meets."""

from rl_coach_lite import Decisions, Env, Mark, Preset, Steps, VineTRPO

preset = Preset(
    env=Env(source="CartPole-v1", count=16),
    agent=VineTRPO(update_every=Decisions(2048), states=128, horizon=20, learning_rate=3e-3),
    steps=200_000,
    evaluate_every=Steps(25_000),
    mark=Mark(mean_return=475),
)
