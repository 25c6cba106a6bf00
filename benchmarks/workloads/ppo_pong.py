"""Clipped PPO on Pong's pixels, with the batches of the RL Baselines3 Zoo's settings for Atari."""

from rl_coach_lite.presets.Atari_DQN import preset as atari

from rl_coach_lite import ClippedPPO, Decisions

preset = atari.replace(
    env=atari.env.replace(count=8),
    agent=ClippedPPO(
        hidden=(512,),
        activation="relu",
        update_every=Decisions(1024),
        batch_size=256,
        epochs=4,
        learning_rate=2.5e-4,
    ),
    heatup=None,
)
