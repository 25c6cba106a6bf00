"""CartPole_DQN under RL Coach's other name, since it is dueling and double already."""

from rl_coach_lite.presets.CartPole_DQN import preset

__all__ = ["preset"]
