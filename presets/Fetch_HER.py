"""Hindsight replay on the Fetch arm: it pushes a block, or with -lvl FetchReach-v4 reaches."""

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

agent = TD3(
    ddpg=True,
    hidden=(128, 128, 128),
    batch_size=256,
    learning_rate=Linear(start=1e-3, end=2e-4, steps=200_000),
    discount=0.95,
    updates=50,
    update_every=Steps(200),
    target_rate=0.02,
    noise=0.2,
    epsilon=0.2,
    saturation_penalty=0.01,
)

preset = Preset(
    env=Env(source="FetchPush-v4", count=4),
    levels={
        "arm": Level(
            agent=agent,
            directive=TaskGoal(shown_as="both"),
            observes=("observation",),
            transforms=(Hindsight(goals=4),),
            filters=(NormalizeObservation(clip=5),),
        ),
    },
    steps=200_000,
    mark=Mark(success_rate=0.8),
)
