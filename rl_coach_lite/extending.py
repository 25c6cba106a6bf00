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
    StackPosition,
)
from rl_coach_lite.agents.common.coordinates import Coordinates, GoalSpace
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
from rl_coach_lite.agents.common.natural_gradient import (
    NaturalGradientAgent,
    NaturalGradientLearner,
    Objective,
    PolicySamples,
    single_path,
)
from rl_coach_lite.agents.common.network_actor import NetworkActor
from rl_coach_lite.agents.common.oracle import Oracle, OracleInputs
from rl_coach_lite.agents.common.policy_batches import PolicyBatch
from rl_coach_lite.agents.common.q_agent import QActor, QAgent
from rl_coach_lite.agents.common.q_learner import QLearner
from rl_coach_lite.agents.common.replay_learner import ReplayLearner
from rl_coach_lite.agents.common.rollout_requests import (
    STATISTICS,
    RolloutAgent,
    Rollouts,
    RolloutService,
    as_streams,
    discounted_return,
)
from rl_coach_lite.agents.common.stochastic_actor import StochasticActor
from rl_coach_lite.agents.common.stochastic_agent import OnPolicyAgent, StochasticAgent
from rl_coach_lite.agents.common.stochastic_learner import OnPolicyLearner, StochasticLearner
from rl_coach_lite.agents.common.weighted_cloning import (
    Examples,
    WeightedCloningAgent,
    WeightedCloningLearner,
)
from rl_coach_lite.agents.common.workload import Workload
from rl_coach_lite.api.conformance import check_conformance
from rl_coach_lite.checkpoints.savers import Value
from rl_coach_lite.checkpoints.stores import DataStore
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.arrays import LazyTable, look_up
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.dataset import DataRound, Dataset
from rl_coach_lite.core.errors import CoachError, InputError, SnapshotError, StoreError
from rl_coach_lite.core.jobs import Result, Weights
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume, WarnOnResume
from rl_coach_lite.core.protocols import (
    Actor,
    DataLearner,
    Decision,
    Inputs,
    Learner,
    RolloutLearner,
    Saver,
    Sketch,
    State,
    Task,
)
from rl_coach_lite.core.schedules import Decisions, Linear, Schedule, Steps, value_at
from rl_coach_lite.core.seeding import EVALUATION_SEEDS
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import Directive, LevelFacts, Rule
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.directives.observation_goal import ObservationGoalRule
from rl_coach_lite.environments.batch import EpisodeStart
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.exactness import check_exact_snapshots
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.exploration.distribution import (
    ActionDistribution,
    draw_action_noise,
    greedy_actions,
    sample_actions,
)
from rl_coach_lite.filters.filters import Filter, NormalizeObservation
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.helpers.base import Helper, HelperNetwork
from rl_coach_lite.helpers.learner import HelperBatch, HelperLearner
from rl_coach_lite.memories.replay import Prioritized, Replay, ReplayBatch, ReplayMemory
from rl_coach_lite.memories.returns import generalized_advantages
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.models.fitting import WorldModelLearner
from rl_coach_lite.models.making import check_world_model, world_model_env
from rl_coach_lite.networks.fused import Settings
from rl_coach_lite.networks.keras_network import KerasNetwork
from rl_coach_lite.networks.layers import Activation
from rl_coach_lite.networks.lazy import Tensor, keras, tf
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.numpy_network import NumpyNetwork
from rl_coach_lite.networks.optimizer import Optimizer
from rl_coach_lite.networks.weight_layout import WeightLayout
from rl_coach_lite.relabeling.base import LevelContext, Transform

__all__ = [
    "EVALUATION_SEEDS",
    "STATISTICS",
    "AbsentMeans",
    "ActionDistribution",
    "ActionShape",
    "Activation",
    "Actor",
    "ActorCriticAgent",
    "Agent",
    "Chunk",
    "CoachError",
    "Config",
    "Coordinates",
    "Critics",
    "DataLearner",
    "DataRound",
    "DataStore",
    "Dataset",
    "Decision",
    "Decisions",
    "Demonstrations",
    "Directive",
    "End",
    "Env",
    "EpisodeStart",
    "EpsilonGreedyActor",
    "Examples",
    "Filter",
    "FixedOnResume",
    "GoalRule",
    "GoalSpace",
    "Helper",
    "HelperBatch",
    "HelperLearner",
    "HelperNetwork",
    "ImitatingAgent",
    "InputError",
    "Inputs",
    "JointActions",
    "KerasLearner",
    "KerasNetwork",
    "LazyTable",
    "Learner",
    "LevelContext",
    "LevelFacts",
    "Linear",
    "NaturalGradientAgent",
    "NaturalGradientLearner",
    "Network",
    "NetworkActor",
    "NetworkAgent",
    "NormalizeObservation",
    "NumpyNetwork",
    "Objective",
    "ObservationGoalRule",
    "OnPolicyAgent",
    "OnPolicyLearner",
    "Optimizer",
    "Oracle",
    "OracleInputs",
    "PolicyBatch",
    "PolicySamples",
    "Prioritized",
    "QActor",
    "QAgent",
    "QLearner",
    "Replay",
    "ReplayAgent",
    "ReplayBatch",
    "ReplayLearner",
    "ReplayMemory",
    "Result",
    "RolloutAgent",
    "RolloutLearner",
    "RolloutService",
    "Rollouts",
    "Rule",
    "Saver",
    "Schedule",
    "Settings",
    "Share",
    "Sketch",
    "SnapshotError",
    "Spec",
    "StackPosition",
    "State",
    "Statistics",
    "Steps",
    "StochasticActor",
    "StochasticAgent",
    "StochasticLearner",
    "StoreError",
    "Task",
    "Tensor",
    "Transform",
    "Transitions",
    "Value",
    "WarnOnResume",
    "WeightLayout",
    "WeightedCloningAgent",
    "WeightedCloningLearner",
    "Weights",
    "Workload",
    "WorldModel",
    "WorldModelLearner",
    "as_streams",
    "check_conformance",
    "check_exact_snapshots",
    "check_world_model",
    "discounted_return",
    "draw_action_noise",
    "gaussian_log_prob",
    "generalized_advantages",
    "greedy_actions",
    "huber_loss",
    "keras",
    "look_up",
    "mask_scores",
    "mean_measures",
    "pick",
    "sample_actions",
    "single_path",
    "squashed_gaussian",
    "td_target",
    "tf",
    "value_at",
    "world_model_env",
]
