"""Hindsight replay on the Fetch arm: it pushes a block, or with -lvl FetchReach-v4 reaches."""

import numpy as np

from rl_coach_lite import (
    TD3,
    Env,
    Hindsight,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    Steps,
    TaskGoal,
)


def near_block(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> np.ndarray:
    """Draws the gripper to the block. Hindsight teaches nothing while the block never moves."""
    return -3 * np.linalg.norm(after["achieved_goal"] - after["observation"][:, :3], axis=1)


agent = TD3(
    ddpg=True,
    hidden=(128, 128),
    batch_size=128,
    learning_rate=Linear(start=1e-3, end=2e-4, steps=150_000),
    discount=0.95,
    updates=100,
    update_every=Steps(200),
    target_rate=0.03,
    noise=0.2,
    epsilon=0.1,
    saturation_penalty=0.01,
)

preset = Preset(
    env=Env(source="FetchPush-v4", count=4),
    levels={
        "arm": Level(
            agent=agent,
            directive=TaskGoal(shown_as="offset", bonus=near_block),
            observes=("observation",),
            transforms=(Hindsight(goals=4),),
            filters=(NormalizeObservation(clip=5),),
        ),
    },
    steps=100_000,
    evaluate_every=Steps(20_000),
    mark=Mark(success_rate=0.8),
)
