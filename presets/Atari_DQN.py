"""DQN on Pong, or with -lvl on any Atari game, with the settings of Mnih et al. (2015) and Adam."""

from rl_coach_lite import DQN, Atari, ClipReward, Env, Linear, Preset, Replay, Steps

preset = Preset(
    env=Env(source="ALE/Pong-v5", preprocessing=Atari(), evaluation_limit=27_000),
    agent=DQN(
        hidden=(512,),
        double=False,
        batch_size=32,
        learning_rate=1e-4,
        updates=8,
        update_every=Steps(32),
        target_every=2500,
        epsilon=Linear(start=1, end=0.1, steps=1_000_000),
        memory=Replay(capacity=1_000_000),
    ),
    filters=(ClipReward(),),
    steps=10_000_000,
    heatup=Steps(50_000),
    evaluate_every=Steps(250_000),
)
