"""Dueling double DQN (Wang et al. 2016) on Atari."""

from rl_coach_lite.presets.Atari_DDQN import preset as double

preset = double.replace(agent=double.agent.replace(dueling=True))
