"""DDPG with hindsight replay, for all four Fetch tasks: reach, push, slide, pick_and_place."""

import numpy as np
from rl_coach_lite.presets.Fetch_HER import near_block
from rl_coach_lite.presets.Fetch_PickAndPlace import preset as pick_and_place

from rl_coach_lite import Mark, Steps, TaskGoal

WORST_BONUS = -0.75  # at 25 cm, which is further than the gripper ever starts from the block


def near_block_in_reach(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> np.ndarray:
    """`near_block`, with a floor. Without one, a puck that slides to its goal would be a loss."""
    return np.maximum(near_block(before, after), WORST_BONUS)


arm = pick_and_place.levels["arm"]

preset = pick_and_place.replace(
    env=pick_and_place.env.replace(source="FetchReach-v4"),
    levels={"arm": arm.replace(directive=TaskGoal(shown_as="offset", bonus=near_block_in_reach))},
    steps=1_000_000,
    evaluate_every=Steps(5000),
    periodic_episodes=10,
    mark=Mark(success_rate=0.95),
)
