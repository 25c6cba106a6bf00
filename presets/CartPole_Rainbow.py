"""Rainbow balances the pole. Only its noisy layers explore."""

from rl_coach_lite.presets.CartPole_DQN import preset as dqn

from rl_coach_lite import Linear, Prioritized, Rainbow, Replay, Steps

preset = dqn.replace(
    agent=Rainbow(
        hidden=(64, 64),
        atoms=21,
        value_range=(0, 100),
        memory=Replay(n_step=10, prioritized=Prioritized(alpha=0.5)),
        learning_rate=Linear(start=2e-3, end=0, steps=50_000),
        updates=64,
        update_every=Steps(128),
        target_every=128,
    )
)
