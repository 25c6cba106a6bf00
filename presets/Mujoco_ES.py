"""Evolution strategies teach Hopper a linear policy. Run it with -n 2."""

from rl_coach_lite import (
    Env,
    EvolutionStrategies,
    Mark,
    NormalizeObservation,
    Preset,
    ShiftReward,
    Steps,
)

preset = Preset(
    env=Env(source="Hopper-v5", count=8),
    agent=EvolutionStrategies(
        hidden=(), pairs=4, noise_std=0.03, learning_rate=0.02, filter_update_prob=0.5
    ),
    # With the reward for staying alive, standing still is a local optimum.
    filters=(NormalizeObservation(), ShiftReward(by=-1)),
    slots=2,
    steps=700_000,
    evaluate_every=Steps(250_000),
    mark=Mark(mean_return=1500),
)
