"""Hindsight replay on the Fetch arm: it grasps a block and holds it at a goal, often in the air."""

from rl_coach_lite.presets.Fetch_HER import preset as push

from rl_coach_lite import Linear, Mark

arm = push.levels["arm"]

agent = arm.agent.replace(
    hidden=(128, 128, 128),
    learning_rate=Linear(start=1e-3, end=2e-4, steps=300_000),
    noise=0.3,
    noise_correlation=0.5,  # so that the fingers stay shut for long enough to lift
)

preset = push.replace(
    env=push.env.replace(source="FetchPickAndPlace-v4"),
    levels={"arm": arm.replace(agent=agent)},
    steps=200_000,
    periodic_episodes=20,
    mark=Mark(success_rate=0.9),
)
