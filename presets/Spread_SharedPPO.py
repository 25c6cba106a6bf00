"""Three particles share one PPO policy, and learn to cover three landmarks without colliding."""

from rl_coach_lite import (
    ClippedPPO,
    Decisions,
    Env,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    Steps,
)

STEPS = 100_000

preset = Preset(
    env=Env(source="mpe2.simple_spread_v4:parallel_env", count=8),
    agent=ClippedPPO(
        update_every=Decisions(1200),
        batch_size=200,
        epochs=8,
        discount=0.9,
        gae_lambda=0.8,
        learning_rate=Linear(start=1.5e-3, end=0, steps=STEPS),
    ),
    filters=(NormalizeObservation(),),
    round_steps=400,  # in each step, all three decide
    steps=STEPS,
    evaluate_every=Steps(20_000),
    periodic_episodes=20,
    eval_episodes=100,
    mark=Mark(mean_return=-19),
)
