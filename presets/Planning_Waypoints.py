"""PPO reads the planning robot's costmap and sets waypoints, which a scripted tracker follows."""

from rl_coach_lite import (
    ClippedPPO,
    Convolutions,
    Decisions,
    Env,
    Level,
    Linear,
    Mark,
    Preset,
    RelativeGoal,
    RescaleAction,
    Scripted,
    Steps,
    track_waypoint,
)

agent = ClippedPPO(
    encoders={"environment": Convolutions(layers=((8, 4, 4), (16, 3, 2)), units=(64,))},
    hidden=(64,),
    activation="relu",
    update_every=Decisions(1024),
    batch_size=128,
    epochs=6,
    discount=0.95,
    gae_lambda=0.9,
    log_std=-0.7,
    learning_rate=Linear(start=1e-3, end=5e-5, steps=350_000),
)

preset = Preset(
    env=Env(
        source="PlanningRobot-v0",
        args={"pixels": 36, "repeat": 5, "pose": True},
        max_episode_steps=240,
        count=16,
    ),
    levels={
        "navigator": Level(
            agent=agent,
            observes=("environment", "goal"),
            filters=(RescaleAction(low=(0.5, -1), high=(1.5, 1)),),  # metres ahead, and left
        ),
        "tracker": Level(
            agent=Scripted(function=track_waypoint),
            directive=RelativeGoal(achieved="pose[:2]", heading="pose[2:]", tolerance=0.3),
            steps_limit=4,
        ),
    },
    steps=350_000,
    evaluate_every=Steps(50_000),
    mark=Mark(success_rate=0.9),
)
