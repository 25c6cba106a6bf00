"""Single-path TRPO balances the pole."""

from rl_coach_lite import TRPO, Decisions, Env, Mark, Preset

preset = Preset(
    env=Env(source="CartPole-v1", count=8),
    agent=TRPO(update_every=Decisions(2048), learning_rate=3e-3),
    steps=60_000,
    mark=Mark(mean_return=475),
)
