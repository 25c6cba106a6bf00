"""Dueling double DQN with prioritized replay (Schaul et al. 2016) on Atari."""

from rl_coach_lite.presets.Atari_Dueling_DDQN import preset as dueling

from rl_coach_lite import Linear, Prioritized

prioritized = Prioritized(alpha=0.6, beta=Linear(start=0.4, end=1, steps=dueling.steps))
memory = dueling.agent.memory.replace(prioritized=prioritized)
preset = dueling.replace(agent=dueling.agent.replace(memory=memory, target_every=10_000))
