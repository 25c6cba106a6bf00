"""Bootstrapped DQN (Osband et al. 2016) on Atari, with ten heads that share all the data."""

from rl_coach_lite.presets.Atari_DDQN import preset as double

from rl_coach_lite import BootstrappedDQN

agent = BootstrappedDQN(**dict(double.agent)).replace(mask_probability=1, target_every=2500)
preset = double.replace(agent=agent)
