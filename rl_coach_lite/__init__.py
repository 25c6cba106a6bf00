"""Hierarchical reinforcement learning. Importing this package does not import TensorFlow."""

from rl_coach_lite.agents.agent import ScriptedDemonstrations
from rl_coach_lite.agents.cloning.config import BehaviorCloning
from rl_coach_lite.agents.dqn.config import DQN
from rl_coach_lite.agents.evolution.config import EvolutionStrategies
from rl_coach_lite.agents.inquiry import Rollouts
from rl_coach_lite.agents.piccolo.config import Dyna, PicCoLO
from rl_coach_lite.agents.piccolo.oracles import (
    AdversarialOracle,
    AggregatedOracle,
    DummyOracle,
    LazyOracle,
    SimulationOracle,
)
from rl_coach_lite.agents.planner.config import Planner
from rl_coach_lite.agents.ppo.config import ClippedPPO
from rl_coach_lite.agents.sac.config import SAC
from rl_coach_lite.agents.td3.config import TD3
from rl_coach_lite.agents.trpo.config import TRPO, VineTRPO
from rl_coach_lite.api.training import train
from rl_coach_lite.api.using import evaluate, load, make_env, take
from rl_coach_lite.api.worlds import make_model, rollout
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import CoachError, InputError, SnapshotError
from rl_coach_lite.core.schedules import Decisions, Episodes, Exponential, Linear, Steps
from rl_coach_lite.core.version import VERSION
from rl_coach_lite.environments.adapter import ActionAdapter
from rl_coach_lite.environments.atari import Atari
from rl_coach_lite.environments.config import Env, PerSlot
from rl_coach_lite.environments.robot.drivers import drive_at_goal, track_waypoint
from rl_coach_lite.environments.robot.tricycle import Action
from rl_coach_lite.filters.filters import (
    BodyFrame,
    ClipReward,
    FourierFeatures,
    NormalizeObservation,
    RescaleAction,
    ScaleReward,
    ShiftReward,
)
from rl_coach_lite.graph.events import Listener
from rl_coach_lite.graph.timetable import Mark
from rl_coach_lite.levels.config import CompositeAgent, FineTuned, Frozen, Level, Scripted
from rl_coach_lite.levels.correction import OffPolicyCorrection
from rl_coach_lite.levels.goals import TaskGoal
from rl_coach_lite.levels.skills import Skill
from rl_coach_lite.levels.subgoals import AbsoluteGoal, GoalTable, RelativeGoal
from rl_coach_lite.levels.transforms import Hindsight, SubgoalTest
from rl_coach_lite.memories.replay import Prioritized, Replay
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.networks.parts import GRU, LSTM, Convolutions, Dense, KerasModel

__version__ = VERSION
__all__ = [
    "DQN",
    "GRU",
    "LSTM",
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
    "ClipReward",
    "ClippedPPO",
    "CoachError",
    "CompositeAgent",
    "Convolutions",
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
    "GoalTable",
    "Hindsight",
    "InputError",
    "KerasModel",
    "LazyOracle",
    "Level",
    "Linear",
    "Listener",
    "Mark",
    "NormalizeObservation",
    "OffPolicyCorrection",
    "PerSlot",
    "PicCoLO",
    "Planner",
    "Preset",
    "Prioritized",
    "RelativeGoal",
    "Replay",
    "RescaleAction",
    "Rollouts",
    "ScaleReward",
    "Scripted",
    "ScriptedDemonstrations",
    "ShiftReward",
    "SimulationOracle",
    "Skill",
    "SnapshotError",
    "Steps",
    "SubgoalTest",
    "TaskGoal",
    "VineTRPO",
    "WorldModel",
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
