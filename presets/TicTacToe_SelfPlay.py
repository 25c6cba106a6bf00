"""DQN learns tic-tac-toe against itself, its past versions and a random player."""

from rl_coach_lite import DQN, Env, Linear, Mark, Preset, Replay, SelfPlay, Steps

STEPS = 150_000

preset = Preset(
    env=Env(source="pettingzoo.classic.tictactoe_v3:raw_env", count=16),
    agent=DQN(
        hidden=(128, 128),
        batch_size=128,
        memory=Replay(capacity=100_000),
        discount=0.95,
        learning_rate=Linear(start=2e-3, end=0, steps=STEPS),
        updates=32,
        update_every=Steps(256),
        target_every=128,
        epsilon=Linear(start=1, end=0.2, steps=STEPS // 4),
    ),
    self_play=SelfPlay(pool=4, every=Steps(10_000), past=0.2, random=0.1, random_opening=3),
    steps=STEPS,
    evaluate_every=Steps(15_000),
    periodic_episodes=100,
    eval_episodes=400,
    mark=Mark(success_rate=0.85, episodes=1000),
)
