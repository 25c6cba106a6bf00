"""A planner routes the papers' ant through the large maze; the walker learns short hops."""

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
    Steps,
    TaskGoal,
)


def upright(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> np.ndarray:
    """0 while the torso is level, and -0.3 on its back, from where the ant cannot get up."""
    return -0.3 * np.square(after["observation"][:, 2:4]).sum(1)


walker = TD3(
    hidden=(128, 128),
    batch_size=128,
    learning_rate=Linear(start=1e-3, end=2e-4, steps=300_000),
    discount=0.95,
    updates=128,
    update_every=Steps(256),
    target_rate=0.02,
    noise=0.2,
    saturation_penalty=0.001,
)

preset = Preset(
    env=Env(source="PaperAntMaze_Large-v5", count=4, reset_on_success=True),
    levels={
        "planner": Level(agent=Planner(graph="undirected"), directive=TaskGoal()),
        "walker": Level(
            agent=walker,
            directive=AbsoluteGoal(
                tolerance=1.5, shown_as="offset", offset_limit=3, pay="progress", bonus=upright
            ),
            observes=("observation",),  # its body, never its position
            steps_limit=50,
            transforms=(Hindsight(goals=1, nearby=0.3),),
            # The vectors are its velocity and the way to its subgoal.
            filters=(BodyFrame(quaternion=1, vectors=(13, -2)), NormalizeObservation()),
        ),
    },
    steps=500_000,
    heatup=Steps(4000),
    evaluate_every=Steps(50_000),
    periodic_episodes=5,
    mark=Mark(success_rate=0.9),
)
