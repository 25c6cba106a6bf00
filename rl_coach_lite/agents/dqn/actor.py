"""The names under which the ONNX export knows the actor of DQN."""

import numpy as np

from rl_coach_lite.agents.common.epsilon_greedy import EpsilonGreedyActor, JointActions

DQNActor = EpsilonGreedyActor


def combinations(choices: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    actions = JointActions(choices)
    return actions.table, actions.mask_columns
