"""Categorical DQN (Bellemare et al. 2017) on Atari."""

from rl_coach_lite.presets.Atari_DQN import preset as dqn

from rl_coach_lite import C51, Linear

agent = C51(**dict(dqn.agent)).replace(
    learning_rate=2.5e-4,
    adam_epsilon=0.01 / 32,
    epsilon=Linear(start=1, end=0.01, steps=1_000_000),
)
preset = dqn.replace(agent=agent)
