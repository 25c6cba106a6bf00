"""Rainbow (Hessel et al. 2018) on Atari."""

from rl_coach_lite.presets.Atari_DQN import preset as dqn

from rl_coach_lite import Linear, Prioritized, Rainbow, Steps

prioritized = Prioritized(alpha=0.5, beta=Linear(start=0.4, end=1, steps=dqn.steps))
agent = Rainbow(
    hidden=(512,),
    batch_size=32,
    learning_rate=6.25e-5,
    adam_epsilon=1.5e-4,
    updates=8,
    update_every=Steps(32),
    target_every=2000,
    memory=dqn.agent.memory.replace(n_step=3, prioritized=prioritized),
)
preset = dqn.replace(agent=agent, heatup=Steps(20_000))
