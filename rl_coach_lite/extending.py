"""What parts of your own are made from, and the check that they must pass.

The built-in algorithms import nothing else from this package. Importing this module does not import
TensorFlow: `tf` and `keras` do that when they are first used.
"""

from rl_coach_lite.agents.common.config import (
    ActorCriticAgent,
    Agent,
    Demonstrations,
    ImitatingAgent,
    NetworkAgent,
    ReplayAgent,
)
from rl_coach_lite.agents.common.critics import Critics
from rl_coach_lite.agents.common.epsilon_greedy import EpsilonGreedyActor, JointActions
from rl_coach_lite.agents.common.keras_learner import KerasLearner, mean_measures
from rl_coach_lite.agents.common.losses import (
    gaussian_log_prob,
    huber_loss,
    mask_scores,
    pick,
    squashed_gaussian,
    td_target,
)
from rl_coach_lite.agents.common.network_actor import NetworkActor
from rl_coach_lite.agents.common.policy_batches import PolicyBatch
from rl_coach_lite.agents.common.replay_learner import ReplayLearner
from rl_coach_lite.agents.common.stochastic_actor import StochasticActor
from rl_coach_lite.agents.common.stochastic_agent import OnPolicyAgent, StochasticAgent
from rl_coach_lite.agents.common.stochastic_learner import OnPolicyLearner, StochasticLearner
from rl_coach_lite.api.conformance import check_conformance
from rl_coach_lite.checkpoints.savers import Value
from rl_coach_lite.checkpoints.stores import DataStore
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.arrays import look_up
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.config import AbsentMeans, Config, FixedOnResume, Share, WarnOnResume
from rl_coach_lite.core.errors import CoachError, InputError, SnapshotError, StoreError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Actor, Decision, Inputs, Learner, Saver, State, Task
from rl_coach_lite.core.schedules import Decisions, Linear, Schedule, Steps, value_at
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import Directive, Rule
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.memories.replay import ReplayBatch, ReplayMemory
from rl_coach_lite.memories.returns import generalized_advantages
from rl_coach_lite.networks.fused import Settings
from rl_coach_lite.networks.keras_network import KerasNetwork
from rl_coach_lite.networks.layers import Activation
from rl_coach_lite.networks.lazy import Tensor, keras, tf
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.numpy_network import NumpyNetwork
from rl_coach_lite.networks.optimizer import Optimizer

__all__ = [
    "AbsentMeans",
    "ActionShape",
    "Activation",
    "Actor",
    "ActorCriticAgent",
    "Agent",
    "Chunk",
    "CoachError",
    "Config",
    "Critics",
    "DataStore",
    "Decision",
    "Decisions",
    "Demonstrations",
    "Directive",
    "End",
    "EpsilonGreedyActor",
    "Filter",
    "FixedOnResume",
    "ImitatingAgent",
    "InputError",
    "Inputs",
    "JointActions",
    "KerasLearner",
    "KerasNetwork",
    "Learner",
    "Linear",
    "Network",
    "NetworkActor",
    "NetworkAgent",
    "NumpyNetwork",
    "OnPolicyAgent",
    "OnPolicyLearner",
    "Optimizer",
    "PolicyBatch",
    "ReplayAgent",
    "ReplayBatch",
    "ReplayLearner",
    "ReplayMemory",
    "Rule",
    "Saver",
    "Schedule",
    "Settings",
    "Share",
    "SnapshotError",
    "State",
    "Statistics",
    "Steps",
    "StochasticActor",
    "StochasticAgent",
    "StochasticLearner",
    "StoreError",
    "Task",
    "Tensor",
    "Transitions",
    "Value",
    "WarnOnResume",
    "Weights",
    "check_conformance",
    "gaussian_log_prob",
    "generalized_advantages",
    "huber_loss",
    "keras",
    "look_up",
    "mask_scores",
    "mean_measures",
    "pick",
    "squashed_gaussian",
    "td_target",
    "tf",
    "value_at",
]
