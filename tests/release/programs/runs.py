"""The presets of the recorded runs. A run that borrows from another comes after it."""

import numpy as np

import rl_coach_lite as coach
from rl_coach_lite import Decisions, Env, Level, Steps

# Learning rates are high, so that a few updates leave policies whose actions differ.
NETWORK = {"hidden": (8,), "batch_size": 16, "learning_rate": 0.01}
OFF_POLICY = {**NETWORK, "updates": 2, "update_every": Steps(32)}
ON_POLICY = {**NETWORK, "epochs": 1, "update_every": Decisions(32)}
DQN = coach.DQN(**OFF_POLICY, epsilon=0.3, target_every=4)
DDPG = coach.TD3(**OFF_POLICY, ddpg=True, discount=0.9)
PPO = coach.ClippedPPO(**ON_POLICY)
TINY_CONVOLUTIONS = coach.Convolutions(layers=((2, 6, 6),))


def tiny(source, env=None, **settings):
    """Episodes last 23 steps, so that a run stops in the middle of one."""
    timetable = {
        "steps": 192,
        "heatup": Steps(64),
        "evaluate_every": Steps(64),
        "periodic_episodes": 1,
        "eval_episodes": 1,
        "keep_checkpoints": 1,
    }
    env = Env(source=source, max_episode_steps=23, **(env or {}))
    return coach.Preset(env=env, **(timetable | settings))


def to_centre(observation):
    return np.sign(0.5 - observation)


def rightwards(before, after):
    return 10 * (after[:, 0] - before[:, 0])


def on_the_right(observations):
    return observations[:, 0] > 0.4


def keras_encoder(shape):
    import keras

    return keras.Sequential([keras.Input(shape), keras.layers.Dense(3, "tanh")])


dqn_mask_in_info_lag = tiny(
    "envs.py:MaskInInfo",
    env={"log_info": ("x",)},
    agent=DQN.replace(
        dueling=True,
        epsilon=coach.Linear(start=1, end=0.1, steps=300),
        learning_rate=coach.Exponential(start=0.02, end=0.01, steps=300),
        memory=coach.Replay(n_step=3, prioritized=coach.Prioritized()),
    ),
    filters=(coach.NormalizeObservation(), coach.ClipReward(low=-0.3)),
    slots=2,
    lag=1,
)
dqn_mask_method = tiny(
    "envs.py:MaskMethod",
    agent=DQN.replace(encoders={"": coach.KerasModel(build=keras_encoder)}),
    heatup=coach.Episodes(2),
)
dqn_frames = tiny("envs.py:StackedFrames", agent=DQN.replace(encoders={"": TINY_CONVOLUTIONS}))
ppo_open_box = tiny("envs.py:OpenBox", agent=PPO)
ppo_small_image = tiny("envs.py:SmallImage", agent=PPO)
ppo_binary_and_float_images = tiny(
    "envs.py:Cameras",
    agent=PPO.replace(hidden=(3,), learning_rate=0.002, encoders={"binary": TINY_CONVOLUTIONS}),
)
ppo_lstm_vector = tiny(
    "CartPole-v1",
    env={"count": 2, "vector": True},
    agent=PPO.replace(recurrence=coach.LSTM(units=4, sequence=2)),
)
sac = tiny(
    "envs.py:Point",
    agent=coach.SAC(**OFF_POLICY, demonstrations=coach.ScriptedDemonstrations(function=to_centre)),
    filters=(coach.RescaleAction(low=-0.5, high=0.8), coach.ScaleReward(factor=3)),
)
trpo = tiny("CartPole-v1", agent=coach.TRPO(**ON_POLICY, cg_iterations=2))
vine = tiny("CartPole-v1", agent=coach.VineTRPO(**ON_POLICY, cg_iterations=2, states=4, horizon=4))
evolution = tiny(
    "envs.py:Point",
    agent=coach.EvolutionStrategies(hidden=(4,), pairs=2, table_size=1000, filter_update_prob=1),
    filters=(coach.NormalizeObservation(), coach.ShiftReward(by=1)),
    heatup=None,
)
piccolo = tiny(
    "CartPole-v1",
    agent=coach.PicCoLO(
        **ON_POLICY,
        cg_iterations=2,
        oracle=coach.SimulationOracle(
            model=coach.WorldModel(kind="learned_dynamics", hidden=(4,), updates=2),
            rollouts=coach.Rollouts(episodes=2),
        ),
    ),
)
dyna = tiny(
    "CartPole-v1",
    agent=coach.Dyna(
        **ON_POLICY, cg_iterations=2, optimiser="natural", oracle=coach.AggregatedOracle(batches=2)
    ),
)
cloning_gru = tiny(
    "envs.py:Point",
    agent=coach.BehaviorCloning(
        **OFF_POLICY, demonstrations="demonstrations", recurrence=coach.GRU(units=4, sequence=2)
    ),
)
hac_tolerance_from_compute_reward = tiny(
    "envs.py:SquareGoal",
    levels={
        "navigator": Level(
            agent=DDPG,
            directive=coach.TaskGoal(shown_as="both"),
            transforms=(coach.Hindsight(actions=True), coach.SubgoalTest(rate=0.5)),
            filters=(coach.NormalizeObservation(), coach.FourierFeatures(octaves=1)),
        ),
        "driver": Level(
            agent=DDPG,
            directive=coach.AbsoluteGoal(shown_as="both"),
            steps_limit=3,
            transforms=(coach.Hindsight(),),
            filters=(coach.NormalizeObservation(), coach.FourierFeatures(octaves=1)),
        ),
    },
)
# The manager's filter scales its share of the environment's reward. The worker's has no effect.
hiro_reward_filters_at_goals = tiny(
    "FourRooms-v0",
    levels={
        "manager": Level(
            agent=coach.TD3(**OFF_POLICY, discount=0.9, noise_correlation=0.5),
            directive=coach.TaskGoal(tolerance=0.5, reward_share=0.5),
            transforms=(coach.OffPolicyCorrection(draws=2),),
            filters=(coach.ShiftReward(by=3),),
        ),
        "worker": Level(
            agent=coach.TD3(**OFF_POLICY, discount=0.9, noise_correlation=0.5),
            directive=coach.RelativeGoal(tolerance=0.3, pay="distance", ends_when_reached=False),
            steps_limit=3,
            filters=(coach.ScaleReward(factor=5),),
        ),
    },
)
goal_table = tiny(
    "StochasticChain-v0",
    levels={
        "chooser": Level(agent=DQN),
        "walker": Level(
            agent=DQN,
            directive=coach.GoalTable(goals=(0, 2, 5), achieved=(0,), tolerance=0.5),
            steps_limit=3,
        ),
    },
)
planner_over_frozen = tiny(
    "envs.py:SquareGoal",
    levels={
        "planner": Level(agent=coach.Planner(), directive=coach.TaskGoal()),
        "driver": Level(
            agent=coach.Frozen(source="runs/hac_tolerance_from_compute_reward", level="driver")
        ),
    },
)
skill_until = tiny(
    "envs.py:Point",
    levels={
        "chooser": Level(agent=DQN.replace(epsilon=0.8)),
        "body": Level(
            agent={
                "tuned": coach.FineTuned(
                    source="runs/sac@best", agent=sac.agent.replace(demonstrations=None)
                ),
                "frozen": coach.Frozen(source="runs/evolution"),
                "scripted": coach.Scripted(function=to_centre),
            },
            directive=coach.Skill(rewards={"tuned": rightwards}, until={"tuned": on_the_right}),
            steps_limit=2,
        ),
    },
    steps=320,
)
dict_action = tiny(
    "envs.py:Gripper",
    agent=coach.CompositeAgent(
        agents={"arm": DDPG.replace(encoders={"": coach.Dense(units=(4,))}), "grip": DQN}
    ),
    filters=(coach.BodyFrame(quaternion=0, vectors=(4,)),),
)
scripted_robot = tiny(
    "PlanningRobot-v0",
    env={"args": {"pixels": 36, "pose": True}},
    agent=coach.Scripted(function=coach.drive_at_goal),
    round_steps=16,
    steps=32,
    heatup=None,
)

# It only heats up, which is enough for a sweep.
swept = tiny("CartPole-v1", agent=DQN, steps=64, heatup=Steps(1000), mark=coach.Mark(mean_return=1))
