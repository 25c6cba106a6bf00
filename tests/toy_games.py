"""Small PettingZoo games."""

import random
from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Nim(AECEnv):
    """Take one or two stones. Who takes the last wins. The mask is in `info`."""

    metadata: ClassVar = {"name": "nim"}
    possible_agents = ("first", "second")

    def __init__(self, stones=(4, 5, 7, 8)):
        self.starts = stones

    def observation_space(self, agent):
        return spaces.Discrete(9)

    def action_space(self, agent):
        return spaces.Discrete(2, start=1)

    def reset(self, seed=None, options=None):
        self.stones = int(np.random.default_rng(seed).choice(self.starts))
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in "ab")
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self.give_masks()

    def give_masks(self):
        self.infos = {agent: {"action_mask": [1, self.stones > 1]} for agent in self.agents}

    def observe(self, agent):
        return self.stones

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        assert action <= self.stones, "a forbidden move"
        self.stones -= action
        (self.agent_selection,) = set(self.agents) - {mover}
        if not self.stones:
            self.rewards = {mover: 1, self.agent_selection: -1}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.give_masks()


def perfect_nim(stones):
    return int(stones) % 3 or 1


class Relay(AECEnv):
    """Three players move in turn. Move number t rewards everyone with t, and is what they see.

    "b" leaves after move 5, and the others after move 9.
    """

    metadata: ClassVar = {"name": "relay"}
    possible_agents = ("a", "b", "c")

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.moves = 0
        self.agents = list(self.possible_agents)
        self.agent_selection = "a"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in "ab")
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return np.array([self.moves], np.float32)

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        self.moves += 1
        self._cumulative_rewards[mover] = 0
        self.rewards = dict.fromkeys(self.agents, self.moves)
        self._accumulate_rewards()
        self.agent_selection = self.agents[(self.agents.index(mover) + 1) % len(self.agents)]
        for agent in {5: ["b"], 9: self.agents}.get(self.moves, ()):
            self.terminations[agent] = True
        self._deads_step_first()


class Market(ParallelEnv):
    """Two buyers guess a coin, and a seller names a price, at the same time.

    The coin comes from the global generator. "buyer_1" leaves after 3 steps without a last
    observation, and the game is cut off after 7.
    """

    metadata: ClassVar = {"name": "market"}
    possible_agents = ("buyer_0", "buyer_1", "seller")

    def observation_space(self, agent):
        return spaces.Box(0, 7, (2,)) if agent == "seller" else spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Box(0, 4, (1,)) if agent == "seller" else spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.time = 0
        return self.observe(), {agent: {} for agent in self.agents}

    def observe(self):
        self.coin = random.randrange(2)
        seller = np.array([self.time, self.coin], np.float32)
        return {agent: seller if agent == "seller" else self.coin for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(self.action_space(agent).contains(actions[agent]) for agent in actions)
        rewards = {agent: float(np.all(actions[agent] == self.coin)) for agent in actions}
        rewards["seller"] = -abs(actions["seller"].item() - 3)
        self.time += 1
        terminations = {agent: agent == "buyer_1" and self.time == 3 for agent in actions}
        truncations = dict.fromkeys(actions, self.time == 7)
        self.agents = [agent for agent in actions if not terminations[agent]]
        observations = self.observe()
        if self.time == 7:
            self.agents = []
        return observations, rewards, terminations, truncations, {}
