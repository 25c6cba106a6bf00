"""RL Coach's presets that this package lacks, and the command that comes nearest to each."""

_PRIORITIZED = "-cp 'agent.memory.prioritized=Prioritized()'"
_RECURRENT = "-cp 'agent.recurrence=LSTM()'"
_OWN_PIXELS = "-lvl ENV -cp env.preprocessing=None"
_NEAREST = {
    "Acrobot_DDQN_BCQ_BatchRL": "Logs_BCQ --data FILE -lvl Acrobot-v1",
    "Atari_A3C_LSTM": f"Atari_A3C {_RECURRENT}",
    "Atari_ACER": "Atari_A3C",
    "Atari_DDQN_with_PER": f"Atari_DDQN {_PRIORITIZED}",
    "Atari_DQN_with_PER": f"Atari_DQN {_PRIORITIZED}",
    "Atari_NEC": "Atari_Rainbow",
    "Atari_UCB_with_Q_Ensembles": "Atari_Bootstrapped_DQN",
    "BitFlip_DQN": "BitFlip_DQN_HER -cp 'levels.*.transforms=()'",
    "CARLA_DDPG CARLA_3_Cameras_DDPG": "Mujoco_DDPG -lvl ENV",
    "CARLA_CIL Doom_Basic_BC MontezumaRevenge_BC": (
        "CartPole_BC -lvl ENV -cp agent.demonstrations=FOLDER"
    ),
    "CARLA_Dueling_DDQN Doom_Basic_Dueling_DDQN Starcraft_CollectMinerals_Dueling_DDQN": (
        f"Atari_Dueling_DDQN {_OWN_PIXELS}"
    ),
    "CartPole_ACER": "CartPole_A3C",
    "CartPole_DFP CartPole_NEC CartPole_PAL": "CartPole_DQN",
    "CartPole_DQN_BatchRL CartPole_DQN_BatchRL_BCQ": "Logs_BCQ --data FILE -lvl CartPole-v1",
    "CartPole_PPO": "CartPole_ClippedPPO",
    "ControlSuite_DDPG": "Mujoco_DDPG -lvl dm_control/cartpole-swingup-v0",
    "Doom_Basic_A3C Doom_Basic_ACER Starcraft_CollectMinerals_A3C": f"Atari_A3C {_OWN_PIXELS}",
    "Doom_Basic_DQN Doom_Health_MMC": f"Atari_DQN {_OWN_PIXELS}",
    "Doom_Basic_DFP Doom_Battle_DFP Doom_Health_DFP Doom_Health_Supreme_DFP": (
        f"Atari_NStepQ {_OWN_PIXELS}"
    ),
    "ExplorationChain_Bootstrapped_DQN ExplorationChain_UCB_Q_ensembles": (
        "CartPole_DQN -lvl ENV -cp 'agent=BootstrappedDQN()'"
    ),
    "ExplorationChain_Dueling_DDQN": "CartPole_Dueling_DDQN -lvl ENV",
    # One of RL Coach's benchmark commands has this name, though RL Coach has no such preset.
    "Fetch_DDPG_HER": "Fetch_DDPG_HER_baselines",
    "InvertedPendulum_PG": "CartPole_PG -lvl inverted_pendulum",
    "Mujoco_A3C_LSTM": f"Mujoco_A3C {_RECURRENT}",
    "Mujoco_NAF Mujoco_Wolpertinger": "Mujoco_DDPG",
    "RoboSuite_CubeExp_Random RoboSuite_CubeExp_TD3_Goal_Based": "Mujoco_TD3 -lvl ENV",
    "RoboSuite_CubeExp_TD3_Intrinsic_Reward": "Mujoco_TD3 -lvl ENV -cp 'helpers=RND()'",
}
NEAREST = {name: f"coach -p {flags}" for names, flags in _NEAREST.items() for name in names.split()}
