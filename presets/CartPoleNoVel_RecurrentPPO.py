"""PPO with an LSTM balances the pole without being told any velocity."""

from rl_coach_lite import (
    LSTM,
    ClippedPPO,
    Decisions,
    Env,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    ScaleReward,
)

agent = ClippedPPO(
    recurrence=LSTM(units=64, sequence=16),
    hidden=(64,),
    activation="relu",
    update_every=Decisions(256),
    batch_size=256,
    epochs=6,
    learning_rate=Linear(start=1e-3, end=1e-5, steps=150_000),
    clip=Linear(start=0.2, end=0.02, steps=150_000),
)
filters = NormalizeObservation(), ScaleReward(factor=0.05)

preset = Preset(
    env=Env(source="CartPole-v1", count=8),
    # The cart's place and the pole's angle.
    levels={"agent": Level(agent=agent, observes=(0, 2), filters=filters)},
    steps=150_000,
    mark=Mark(mean_return=475),
)
