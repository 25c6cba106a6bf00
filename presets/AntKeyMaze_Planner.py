"""A planner finds the key and its door for the papers' ant; the walker learns short hops."""

import numpy as np
from rl_coach_lite.presets.AntMaze_Planner import preset as without_keys
from rl_coach_lite.presets.AntMaze_Planner import upright

from rl_coach_lite import Env, Level, Linear, Mark, Planner, Replay, TaskGoal


def firmly_upright(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> np.ndarray:
    """More of `upright`. With a low discount, a fast ant would otherwise risk rolling over."""
    return 3 * upright(before, after)


walker = without_keys.levels["walker"]

# With 3-step returns it needs half the updates.
agent = walker.agent.replace(
    learning_rate=Linear(start=1.5e-3, end=3e-4, steps=200_000),
    discount=0.9,
    updates=64,
    target_rate=0.04,
    memory=Replay(n_step=3),
)

preset = without_keys.replace(
    env=Env(source="AntKeyMaze-v0", count=8),
    levels={
        "planner": Level(agent=Planner(situation="situation"), directive=TaskGoal()),
        "walker": walker.replace(
            agent=agent, directive=walker.directive.replace(bonus=firmly_upright), steps_limit=30
        ),
    },
    steps=500_000,
    periodic_episodes=3,
    mark=Mark(success_rate=0.8),
)
