"""N-step Q-learning (Mnih et al. 2016) on Atari, with 16 games in place of a replay memory."""

from rl_coach_lite.presets.Atari_DQN import preset as dqn

from rl_coach_lite import Convolutions, Decisions, Linear, NStepQ

agent = NStepQ(
    encoders={"": Convolutions(layers=((16, 8, 4), (32, 4, 2)))},
    hidden=(256,),
    batch_size=80,
    update_every=Decisions(80),
    learning_rate=1e-4,
    target_every=125,
    epsilon=Linear(start=1, end=0.1, steps=1_000_000),
)
preset = dqn.replace(env=dqn.env.replace(count=16), agent=agent, heatup=None)
