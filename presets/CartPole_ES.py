"""Evolution strategies balance the pole, with no gradient of the policy."""

from rl_coach_lite import Env, EvolutionStrategies, Mark, NormalizeObservation, Preset, Steps

preset = Preset(
    env=Env(source="CartPole-v1", count=32),
    agent=EvolutionStrategies(hidden=(16,), pairs=16),
    filters=(NormalizeObservation(),),
    steps=200_000,
    evaluate_every=Steps(50_000),
    mark=Mark(mean_return=475),
)
