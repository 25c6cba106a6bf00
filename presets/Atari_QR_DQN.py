"""Quantile regression DQN (Dabney et al. 2018) on Atari."""

from rl_coach_lite.presets.Atari_DQN import preset as dqn

from rl_coach_lite import QRDQN, Linear

agent = QRDQN(**dict(dqn.agent)).replace(
    quantiles=200,
    learning_rate=5e-5,
    adam_epsilon=0.01 / 32,
    max_gradient_norm=None,
    epsilon=Linear(start=1, end=0.01, steps=1_000_000),
)
preset = dqn.replace(agent=agent)
