"""A planner finds the key and its door for the papers' ant; the walker learns short hops."""

import numpy as np

from rl_coach_lite import (
    TD3,
    AbsoluteGoal,
    BodyFrame,
    Env,
    Hindsight,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    Planner,
    Preset,
    Replay,
    Steps,
    TaskGoal,
)


def upright(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> np.ndarray:
    """0 while the torso is level, and -0.3 on its back, from where the ant cannot get up."""
    return -0.3 * np.square(after["observation"][:, 2:4]).sum(1)


walker = TD3(
    hidden=(128, 128),
    batch_size=128,
    learning_rate=Linear(start=1.5e-3, end=3e-4, steps=200_000),
    discount=0.9,
    updates=64,
    update_every=Steps(256),
    target_rate=0.04,
    memory=Replay(n_step=3),
    noise=0.2,
    saturation_penalty=0.001,
)

preset = Preset(
    env=Env(source="AntKeyMaze-v0", count=8),
    levels={
        "planner": Level(agent=Planner(situation="situation"), directive=TaskGoal()),
        "walker": Level(
            agent=walker,
            directive=AbsoluteGoal(
                tolerance=1.5, shown_as="offset", offset_limit=3, pay="progress", bonus=upright
            ),
            observes=("observation",),  # its body, never its position
            steps_limit=30,
            transforms=(Hindsight(goals=1, nearby=0.3),),
            # The vectors are its velocity and the way to its subgoal.
            filters=(BodyFrame(quaternion=1, vectors=(13, -2)), NormalizeObservation()),
        ),
    },
    steps=300_000,
    heatup=Steps(4000),
    evaluate_every=Steps(50_000),
    periodic_episodes=3,
    mark=Mark(success_rate=0.8),
)
