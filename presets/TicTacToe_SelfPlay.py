"""DQN learns tic-tac-toe against itself, its past versions and a random player."""

from rl_coach_lite import DQN, Env, Linear, Mark, Preset, Replay, SelfPlay, Steps

STEPS = 1_000_000

preset = Preset(
    env=Env(source="pettingzoo.classic.tictactoe_v3:raw_env", count=64),
    agent=DQN(
        hidden=(128, 128),
        dueling=True,
        batch_size=128,
        memory=Replay(capacity=300_000),
        discount=0.95,
        learning_rate=Linear(start=2e-3, end=0, steps=STEPS),
        updates=32,
        update_every=Steps(512),
        target_every=128,
        # Never losing takes practice in positions that good play does not reach.
        epsilon=Linear(start=1, end=0.3, steps=STEPS // 10),
    ),
    self_play=SelfPlay(pool=4, every=Steps(25_000), past=0.15, random=0.05, random_opening=4),
    steps=STEPS,
    evaluate_every=Steps(50_000),
    periodic_episodes=100,
    eval_episodes=400,
    mark=Mark(success_rate=0.85, episodes=1000),
)
