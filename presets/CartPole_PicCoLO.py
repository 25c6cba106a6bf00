"""PicCoLO balances the pole in fewer real steps, by looking ahead in a true model."""

from rl_coach_lite import (
    Decisions,
    Env,
    Mark,
    PicCoLO,
    Preset,
    Rollouts,
    SimulationOracle,
    WorldModel,
)

oracle = SimulationOracle(model=WorldModel(kind="true"), rollouts=Rollouts(samples=4096))

preset = Preset(
    env=Env(source="CartPole-v1", count=8),
    agent=PicCoLO(oracle=oracle, update_every=Decisions(1024), learning_rate=3e-3),
    steps=60_000,
    mark=Mark(mean_return=475),
)
