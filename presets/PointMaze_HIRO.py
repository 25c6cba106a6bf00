"""HIRO in a maze with a dense reward: every ten steps, the manager tells the worker a way to go."""

from rl_coach_lite import (
    TD3,
    Env,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    OffPolicyCorrection,
    Preset,
    RelativeGoal,
    Steps,
    TaskGoal,
)

agent = TD3(
    hidden=(64, 64),
    batch_size=128,
    learning_rate=Linear(start=2e-3, end=2e-4, steps=300_000),
    discount=0.95,
    updates=16,
    update_every=Steps(256),
    target_rate=0.1,
    noise=0.3,
    epsilon=0.1,
    saturation_penalty=0.001,
)

preset = Preset(
    env=Env(source="PointMaze_UMazeDense-v3", count=8, reset_on_success=True),
    levels={
        "manager": Level(
            agent=agent.replace(updates=8),
            # The -1 a decision keeps it from hovering beside a goal that would end the episode.
            directive=TaskGoal(shown_as="both", reward_share=0.1),
            observes=("observation",),
            transforms=(OffPolicyCorrection(),),
            filters=(NormalizeObservation(),),
        ),
        "worker": Level(
            agent=agent.replace(discount=0.9),
            directive=RelativeGoal(reach=2, pay="distance", ends_when_reached=False),
            observes=("observation",),
            steps_limit=10,
            filters=(NormalizeObservation(),),
        ),
    },
    steps=300_000,
    evaluate_every=Steps(30_000),
    mark=Mark(success_rate=0.9),
)
