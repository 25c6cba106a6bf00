"""PPO drives the planning robot from its costmap, four commands a second."""

from rl_coach_lite import ClippedPPO, Convolutions, Decisions, Env, Linear, Mark, Preset, Steps

preset = Preset(
    env=Env(
        source="PlanningRobot-v0", args={"pixels": 36, "repeat": 5}, max_episode_steps=240, count=16
    ),
    agent=ClippedPPO(
        encoders={"environment": Convolutions(layers=((8, 4, 4), (16, 3, 2)), units=(64,))},
        hidden=(64,),
        activation="relu",
        update_every=Decisions(2048),
        batch_size=256,
        epochs=5,
        discount=0.98,
        gae_lambda=0.9,
        log_std=-0.5,
        learning_rate=Linear(start=1e-3, end=5e-5, steps=250_000),
    ),
    steps=250_000,
    evaluate_every=Steps(50_000),
    mark=Mark(success_rate=0.8),
)
