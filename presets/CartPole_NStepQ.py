"""N-step Q-learning balances the pole, with 16 environments in place of a replay memory."""

from rl_coach_lite import Decisions, Env, Linear, Mark, NStepQ, Preset, Steps

preset = Preset(
    env=Env(source="CartPole-v1", count=16),
    agent=NStepQ(
        hidden=(64, 64),
        n_step=20,
        dueling=True,
        learning_rate=Linear(start=2e-3, end=0, steps=300_000),
        update_every=Decisions(320),
        target_every=50,
        epsilon=Linear(start=1, end=0.1, steps=60_000),
    ),
    steps=300_000,
    evaluate_every=Steps(50_000),
    mark=Mark(mean_return=475),
)
