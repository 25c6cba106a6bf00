"""DQN with hindsight replay makes 20 bits equal to a goal's, which chance all but never does."""

from rl_coach_lite import DQN, Env, Hindsight, Level, Linear, Mark, Preset, Steps, TaskGoal

agent = DQN(
    hidden=(256,),
    dueling=True,
    batch_size=128,
    discount=0.9,
    learning_rate=Linear(start=3e-3, end=0, steps=160_000),
    updates=40,
    update_every=Steps(320),
    target_every=80,
    epsilon=0.2,
)

preset = Preset(
    env=Env(source="BitFlip-v0", count=16),
    levels={
        "agent": Level(
            agent=agent,
            directive=TaskGoal(tolerance=1),
            observes=("observation",),
            transforms=(Hindsight(goals=4),),
        ),
    },
    steps=160_000,
    evaluate_every=Steps(32_000),
    mark=Mark(success_rate=0.95),
)
