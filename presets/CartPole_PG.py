"""REINFORCE balances the pole, from the returns of whole episodes."""

from rl_coach_lite.presets.CartPole_A3C import preset as actor_critic

from rl_coach_lite import Decisions, Linear, PolicyGradient

preset = actor_critic.replace(
    agent=PolicyGradient(
        update_every=Decisions(256), learning_rate=Linear(start=3e-3, end=0, steps=150_000)
    ),
)
