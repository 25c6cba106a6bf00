"""Double DQN (van Hasselt et al. 2016) on Atari."""

from rl_coach_lite.presets.Atari_DQN import preset as dqn

from rl_coach_lite import Linear

epsilon = Linear(start=1, end=0.01, steps=1_000_000)
preset = dqn.replace(agent=dqn.agent.replace(double=True, target_every=7500, epsilon=epsilon))
