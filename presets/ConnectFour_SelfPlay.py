"""DQN with convolutions learns Connect Four against itself and its past versions."""

from rl_coach_lite import (
    DQN,
    Convolutions,
    Env,
    Linear,
    Mark,
    Preset,
    Prioritized,
    Replay,
    SelfPlay,
    Steps,
)

STEPS = 1_000_000

preset = Preset(
    env=Env(source="pettingzoo.classic.connect_four_v3:raw_env", count=64),
    agent=DQN(
        # A window of 7 by 7 holds every line of four through its centre. So a threat that was
        # learned in one cell is known in all.
        encoders={"observation": Convolutions(layers=((64, 7, 1), (32, 1, 1)), board=True)},
        hidden=(64,),
        dueling=True,
        batch_size=64,
        memory=Replay(capacity=500_000, prioritized=Prioritized()),
        discount=0.85,
        learning_rate=Linear(start=2e-3, end=0, steps=STEPS),
        updates=40,
        update_every=Steps(1024),
        target_every=120,
        epsilon=Linear(start=1, end=0.2, steps=STEPS // 10),
    ),
    self_play=SelfPlay(pool=2, every=Steps(50_000), past=0.2, random=0.02, random_opening=6),
    steps=STEPS,
    evaluate_every=Steps(100_000),
    periodic_episodes=50,
    eval_episodes=400,
    mark=Mark(success_rate=0.98, episodes=1000),
)
