"""Behaviour cloning balances the pole, from 20 episodes of a scripted controller."""

import numpy as np

from rl_coach_lite import BehaviorCloning, Mark, Preset, ScriptedDemonstrations, Steps


def balance(observation: np.ndarray) -> int:
    """Pushes the cart under where the pole is going."""
    return int(observation @ (0.05, 0.3, 3, 1) > 0)


preset = Preset(
    env="CartPole-v1",
    agent=BehaviorCloning(demonstrations=ScriptedDemonstrations(function=balance, episodes=20)),
    steps=10_000,
    evaluate_every=Steps(2000),
    periodic_episodes=3,
    mark=Mark(mean_return=475),
)
