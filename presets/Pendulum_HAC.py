"""HAC on Levy's pendulum: a subgoal is an angle and a speed."""

from rl_coach_lite import (
    TD3,
    AbsoluteGoal,
    Env,
    Hindsight,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    Steps,
    SubgoalTest,
    TaskGoal,
)

agent = TD3(
    ddpg=True,
    hidden=(64, 64, 64),
    batch_size=128,
    learning_rate=Linear(start=2e-3, end=1e-4, steps=100_000),
    discount=0.9,
    updates=16,
    update_every=Steps(128),
    target_rate=0.05,
    epsilon=0.2,
    saturation_penalty=0.001,
)
near = {"tolerance": (0.165, 0.6), "angles": (0,), "shown_as": "both"}

preset = Preset(
    env=Env(source="GoalPendulum-v0", count=4),
    levels={
        "swinger": Level(
            agent=agent,
            directive=TaskGoal(**near),
            observes=("observation",),
            transforms=(Hindsight(goals=1, actions=True), SubgoalTest(rate=0.3)),
            filters=(NormalizeObservation(),),
        ),
        "motor": Level(
            agent=agent.replace(discount=0.97, updates=32),
            directive=AbsoluteGoal(**near, low=(-3.15, -9), high=(3.15, 9)),
            observes=("observation",),
            steps_limit=32,
            transforms=(Hindsight(goals=3),),
            filters=(NormalizeObservation(),),
        ),
    },
    steps=100_000,
    mark=Mark(success_rate=0.95),
)
