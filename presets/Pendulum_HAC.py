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
    learning_rate=Linear(start=2e-3, end=2e-4, steps=100_000),
    discount=0.9,
    updates=32,
    update_every=Steps(128),
    target_rate=0.05,
    epsilon=0.2,
    saturation_penalty=0.001,
    imitation_weight=4,
)

preset = Preset(
    env=Env(source="GoalPendulum-v0", count=4, training_limit=300),
    levels={
        "swinger": Level(
            agent=agent,
            directive=TaskGoal(tolerance=(0.165, 0.6), angles=(0,), shown_as="both"),
            observes=("observation",),
            transforms=(Hindsight(goals=1, within=4, actions=True), SubgoalTest(rate=0.15)),
            filters=(NormalizeObservation(),),
        ),
        "motor": Level(
            agent=agent.replace(discount=0.98, updates=48, epsilon=0.05, imitation_weight=0),
            directive=AbsoluteGoal(
                tolerance=(0.12, 0.45),
                angles=(0,),
                shown_as="both",
                low=(-3.15, -9),
                high=(3.15, 9),
            ),
            observes=("observation",),
            steps_limit=50,
            transforms=(Hindsight(goals=3, within=100, anywhere=0.2),),
            filters=(NormalizeObservation(),),
        ),
    },
    steps=100_000,
    mark=Mark(success_rate=0.95),
)
