"""Each particle is two levels: one picks a landmark, and one has learned how to get there."""

from functools import partial

import numpy as np

from rl_coach_lite import (
    ClippedPPO,
    CompositeAgent,
    Decisions,
    Env,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    Skill,
    Steps,
)

STEPS = 60_000
LANDMARKS = {"first": slice(4, 6), "second": slice(6, 8), "third": slice(8, 10)}  # as seen


def closeness(offset: slice, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """A skill's reward: minus the distance to its landmark."""
    return -np.linalg.norm(after[:, offset], axis=1)


agent = ClippedPPO(
    update_every=Decisions(400),
    batch_size=100,
    epochs=6,
    discount=0.8,
    gae_lambda=0.8,
    learning_rate=Linear(start=2e-3, end=0, steps=STEPS),
)

preset = Preset(
    env=Env(source="mpe2.simple_spread_v4:parallel_env", count=8),
    levels={
        "chooser": Level(agent=agent, filters=(NormalizeObservation(),)),
        "mover": Level(
            agent=CompositeAgent(agents=dict.fromkeys(LANDMARKS, agent.replace(hidden=(32, 32)))),
            directive=Skill(
                rewards={name: partial(closeness, offset) for name, offset in LANDMARKS.items()}
            ),
            steps_limit=5,
            observes=("[:10]",),  # its velocity, its position and the landmarks
        ),
    },
    steps=STEPS,
    evaluate_every=Steps(20_000),
    periodic_episodes=20,
    eval_episodes=100,
    mark=Mark(mean_return=-20),
)
