"""Quantile regression DQN balances the pole."""

from rl_coach_lite.presets.CartPole_DQN import preset as dqn

from rl_coach_lite import QRDQN

preset = dqn.replace(agent=QRDQN(**dict(dqn.agent)).replace(quantiles=10))
