"""DQN on Pong's pixels, with the network and the pace of Mnih et al. (2015)."""

from rl_coach_lite.presets.Atari_DQN import preset as atari

from rl_coach_lite import Replay, Steps

preset = atari.replace(
    agent=atari.agent.replace(epsilon=0.1, memory=Replay(capacity=10_000)),
    heatup=Steps(256),
)
