"""Evolution strategies teach Hopper a linear policy. Run it with -n 2."""

from rl_coach_lite import Env, EvolutionStrategies, Mark, NormalizeObservation, Preset, Steps

preset = Preset(
    env=Env(source="Hopper-v5", count=16),
    agent=EvolutionStrategies(hidden=(), pairs=8),
    filters=(NormalizeObservation(),),
    slots=2,
    steps=3_000_000,
    evaluate_every=Steps(250_000),
    mark=Mark(mean_return=1500),
)
