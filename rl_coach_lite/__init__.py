"""Hierarchical reinforcement learning on TensorFlow and Gymnasium.

A `Preset` describes a run. `train` runs it, `build` lets you drive it step by step, and `load`
gives its policy. Importing this package does not import TensorFlow.
"""

from rl_coach_lite.agents.bcq.agent import BCQ
from rl_coach_lite.agents.bootstrapped_dqn.agent import BootstrappedDQN
from rl_coach_lite.agents.c51.agent import C51, Rainbow
from rl_coach_lite.agents.cloning.agent import BehaviorCloning
from rl_coach_lite.agents.common.config import ScriptedDemonstrations
from rl_coach_lite.agents.common.rollout_requests import Rollouts
from rl_coach_lite.agents.diayn.helper import DIAYN
from rl_coach_lite.agents.dqn.agent import DQN
from rl_coach_lite.agents.evolution.agent import EvolutionStrategies
from rl_coach_lite.agents.hiql.agent import HIQL
from rl_coach_lite.agents.hiql.value import GoalCode, GoalValue
from rl_coach_lite.agents.iql.agent import IQL
from rl_coach_lite.agents.logs_planner.actor import UnreachableGoalWarning
from rl_coach_lite.agents.logs_planner.driver import LogsDriver, StepGoal
from rl_coach_lite.agents.logs_planner.planner import LogsPlanner
from rl_coach_lite.agents.logs_planner.space import StepSpace
from rl_coach_lite.agents.logs_planner.steering import SteeringDriver
from rl_coach_lite.agents.n_step_q.agent import NStepQ
from rl_coach_lite.agents.piccolo.agent import Dyna, PicCoLO
from rl_coach_lite.agents.piccolo.oracles import (
    AdversarialOracle,
    AggregatedOracle,
    DummyOracle,
    LazyOracle,
    SimulationOracle,
)
from rl_coach_lite.agents.planner.config import Planner
from rl_coach_lite.agents.policy_gradient.actor_critic import A2C
from rl_coach_lite.agents.policy_gradient.reinforce import PolicyGradient
from rl_coach_lite.agents.ppo.agent import ClippedPPO, PenalizedPPO
from rl_coach_lite.agents.qr_dqn.agent import QRDQN
from rl_coach_lite.agents.rnd.helper import RND
from rl_coach_lite.agents.sac.agent import SAC
from rl_coach_lite.agents.td3.agent import TD3
from rl_coach_lite.agents.trpo.agent import TRPO
from rl_coach_lite.agents.trpo.vine import VineTRPO
from rl_coach_lite.api.build import build
from rl_coach_lite.api.evaluate import evaluate, take
from rl_coach_lite.api.load import load
from rl_coach_lite.api.make import make_env, make_model
from rl_coach_lite.api.rollout import rollout
from rl_coach_lite.api.train import train
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import CoachError, InputError, SnapshotError
from rl_coach_lite.core.schedules import Decisions, Episodes, Exponential, Linear, Steps
from rl_coach_lite.core.version import VERSION
from rl_coach_lite.default_driver import default_driver
from rl_coach_lite.directives.observation_goal import ObservationGoal
from rl_coach_lite.directives.skills import Skill
from rl_coach_lite.directives.subgoals import AbsoluteGoal, GoalTable, RelativeGoal
from rl_coach_lite.directives.task_goal import TaskGoal
from rl_coach_lite.environments.adapter import ActionAdapter
from rl_coach_lite.environments.atari import Atari
from rl_coach_lite.environments.config import Env, PerSlot
from rl_coach_lite.environments.costmap_crop import CostmapCrop
from rl_coach_lite.filters.filters import (
    BodyFrame,
    ClipReward,
    FourierFeatures,
    NormalizeObservation,
    OneHotCells,
    RescaleAction,
    ScaleReward,
    ShiftReward,
)
from rl_coach_lite.graph.events import Listener
from rl_coach_lite.graph.level_manager import LevelManager
from rl_coach_lite.graph.manager import GraphManager
from rl_coach_lite.graph.schedule import Mark
from rl_coach_lite.levels.config import CompositeAgent, FineTuned, Frozen, Level, Scripted
from rl_coach_lite.levels.players import PlayerPolicy, SelfPlay
from rl_coach_lite.memories.replay import Prioritized, Replay
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.networks.parts import GRU, LSTM, Convolutions, Dense, KerasModel
from rl_coach_lite.relabeling.correction import OffPolicyCorrection
from rl_coach_lite.relabeling.hindsight import Hindsight
from rl_coach_lite.relabeling.subgoal_tests import SubgoalTest
from rl_coach_lite.tasks.robot.drivers import drive_at_goal, track_waypoint
from rl_coach_lite.tasks.robot.tricycle import Action

__version__ = VERSION
__all__ = [
    "A2C",
    "BCQ",
    "C51",
    "DIAYN",
    "DQN",
    "GRU",
    "HIQL",
    "IQL",
    "LSTM",
    "QRDQN",
    "RND",
    "SAC",
    "TD3",
    "TRPO",
    "AbsoluteGoal",
    "Action",
    "ActionAdapter",
    "AdversarialOracle",
    "AggregatedOracle",
    "Atari",
    "BehaviorCloning",
    "BodyFrame",
    "BootstrappedDQN",
    "ClipReward",
    "ClippedPPO",
    "CoachError",
    "CompositeAgent",
    "Convolutions",
    "CostmapCrop",
    "Decisions",
    "Dense",
    "DummyOracle",
    "Dyna",
    "Env",
    "Episodes",
    "EvolutionStrategies",
    "Exponential",
    "FineTuned",
    "FourierFeatures",
    "Frozen",
    "GoalCode",
    "GoalTable",
    "GoalValue",
    "GraphManager",
    "Hindsight",
    "InputError",
    "KerasModel",
    "LazyOracle",
    "Level",
    "LevelManager",
    "Linear",
    "Listener",
    "LogsDriver",
    "LogsPlanner",
    "Mark",
    "NStepQ",
    "NormalizeObservation",
    "ObservationGoal",
    "OffPolicyCorrection",
    "OneHotCells",
    "PenalizedPPO",
    "PerSlot",
    "PicCoLO",
    "Planner",
    "PlayerPolicy",
    "PolicyGradient",
    "Preset",
    "Prioritized",
    "Rainbow",
    "RelativeGoal",
    "Replay",
    "RescaleAction",
    "Rollouts",
    "ScaleReward",
    "Scripted",
    "ScriptedDemonstrations",
    "SelfPlay",
    "ShiftReward",
    "SimulationOracle",
    "Skill",
    "SnapshotError",
    "SteeringDriver",
    "StepGoal",
    "StepSpace",
    "Steps",
    "SubgoalTest",
    "TaskGoal",
    "UnreachableGoalWarning",
    "VineTRPO",
    "WorldModel",
    "build",
    "default_driver",
    "drive_at_goal",
    "evaluate",
    "load",
    "make_env",
    "make_model",
    "rollout",
    "take",
    "track_waypoint",
    "train",
]
