"""Clipped PPO with a novelty bonus on MiniGrid, which pays only at the goal."""

from rl_coach_lite import (
    RND,
    ClippedPPO,
    Decisions,
    Env,
    Linear,
    Mark,
    OneHotCells,
    Preset,
    ScaleReward,
    Steps,
)

STEPS = 150_000
ROLLOUT = Decisions(1024)
# The agent sees 7 x 7 cells, each with the codes of an object, a colour and a door's state.
cells = OneHotCells(cells=49, codes=(11, 6, 3))

agent = ClippedPPO(
    images=(),
    update_every=ROLLOUT,
    batch_size=128,
    epochs=4,
    discount=0.97,
    gae_lambda=0.8,
    entropy_weight=0.003,
    learning_rate=Linear(start=1.5e-3, end=1e-4, steps=STEPS),
)

novelty = RND(
    weight=Linear(start=0.3, end=0, steps=STEPS),
    first_visits=True,
    filters=(cells,),
    hidden=(64,),
    learning_rate=1e-3,
    batch_size=64,
    updates=8,
    update_every=ROLLOUT,
    capacity=16_384,
)

preset = Preset(
    env=Env(source="MiniGrid-DoorKey-8x8-v0", count=8),
    agent=agent,
    # Rewards must be well above the noise of the untrained critic.
    filters=(cells, ScaleReward(factor=20)),
    helpers=(novelty,),
    steps=STEPS,
    evaluate_every=Steps(50_000),
    mark=Mark(success_rate=0.9),
)
