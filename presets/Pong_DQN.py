"""DQN wins at Pong from pixels in minutes: small frames, a small network, and motion magnified."""

from rl_coach_lite import (
    DQN,
    Atari,
    ClipReward,
    Convolutions,
    Env,
    Linear,
    Mark,
    Preset,
    Replay,
    Steps,
)

preset = Preset(
    env=Env(source="ALE/Pong-v5", preprocessing=Atari(side=42), count=4, evaluation_limit=27_000),
    agent=DQN(
        encoders={"": Convolutions(layers=((32, 6, 3), (32, 3, 2)), motion=8)},
        hidden=(256,),
        dueling=True,
        double=False,
        batch_size=32,
        learning_rate=5e-4,
        adam_epsilon=1e-5,
        updates=16,
        update_every=Steps(64),
        target_every=256,
        epsilon=Linear(start=1, end=0.02, steps=50_000),
        memory=Replay(capacity=100_000, n_step=5),
    ),
    filters=(ClipReward(),),
    steps=600_000,
    heatup=Steps(5000),
    lag=1,
    evaluate_every=Steps(25_000),
    periodic_episodes=3,
    mark=Mark(mean_return=1, episodes=20),
)
