"""h-DQN on the stochastic chain: the top picks a state, the walker gets there."""

from rl_coach_lite import DQN, GoalTable, Level, Linear, Mark, Preset, Steps

agent = DQN(
    hidden=(32, 32),
    learning_rate=Linear(start=2e-3, end=1e-4, steps=20_000),
    updates=16,
    update_every=Steps(64),
    target_every=32,
    epsilon=Linear(start=1, end=0.05, steps=10_000),
)

preset = Preset(
    env="StochasticChain-v0",
    levels={
        "chooser": Level(agent=agent),
        "walker": Level(
            agent=agent.replace(discount=0.95),
            directive=GoalTable(goals=(0, 1, 2, 3, 4, 5), achieved=(0,), tolerance=0.5),
            steps_limit=100,
        ),
    },
    steps=60_000,
    evaluate_every=Steps(10_000),
    periodic_episodes=200,
    mark=Mark(mean_return=0.13, episodes=10_000),
)
