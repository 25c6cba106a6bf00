"""IQL learns from logs with rewards (--data), for continuous or discrete actions."""

from rl_coach_lite import IQL, NormalizeObservation, Preset, Replay

preset = Preset(
    agent=IQL(
        hidden=(128, 128),
        learning_rate=1e-3,
        # At 0.99, a quick gain that ends in a crash is often worth more than going on.
        discount=0.998,
        memory=Replay(n_step=8),  # so that values travel that far in few updates
        target_rate=0.02,
        normalize=True,
        inverse_temperature=1,
        averaging_rate=0.002,
    ),
    filters=[NormalizeObservation()],
    steps=0,
    updates=10_000,
)
