"""PicCoLO balances the pole in fewer real steps, by looking ahead in a true model."""

from rl_coach_lite import (
    Decisions,
    Env,
    Linear,
    Mark,
    PicCoLO,
    Preset,
    Rollouts,
    SimulationOracle,
    WorldModel,
)

agent = PicCoLO(
    oracle=SimulationOracle(model=WorldModel(kind="true"), rollouts=Rollouts(samples=2048)),
    hidden=(32,),
    update_every=Decisions(512),
    step_size=Linear(start=0.03, end=0.004, steps=20_000),
    learning_rate=1e-2,
)

preset = Preset(
    env=Env(source="CartPole-v1", count=8), agent=agent, steps=20_000, mark=Mark(mean_return=475)
)
