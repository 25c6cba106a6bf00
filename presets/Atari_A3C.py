"""Advantage actor-critic. It is synchronous, so a run repeats."""

from rl_coach_lite.presets.Atari_DQN import preset as dqn

from rl_coach_lite import A2C, Decisions

preset = dqn.replace(
    env=dqn.env.replace(count=4),
    agent=A2C(
        hidden=(512,),
        activation="relu",
        update_every=Decisions(80),  # 20 steps in each game, as in RL Coach
        learning_rate=1e-4,
        entropy_weight=0.01,
    ),
    heatup=None,
)
