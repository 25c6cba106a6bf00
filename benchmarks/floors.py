"""Each workload's microseconds a step, against the sum of its parts timed alone.

python benchmarks/floors.py [NAME ...]
"""

import sys
import time
from statistics import median
from unittest.mock import patch

import gymnasium
import numpy as np
from harness import scratch
from racing import preset_of, row

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.extending import KerasLearner, NumpyNetwork, ReplayLearner

# Rounds before the first turn, and in each turn.
ROUNDS = {
    "dqn_cartpole": (8, 3),
    "ppo_cartpole": (8, 12),
    "ppo_hopper": (2, 1),
    "sac_pendulum": (10, 2),
}
TURNS = 15


def seconds_of(call, times=1):
    """The seconds that `times` calls take."""
    began = time.perf_counter()
    for _ in range(times):
        call()
    return time.perf_counter() - began


class Turns(coach.Listener):
    """Times the run and its parts in turns, so that a slow spell of the machine slows both."""

    def __init__(self, preset, warm, rounds):
        self.preset = preset
        self.rounds_left = warm
        self.rounds = rounds
        self.envs = [
            gymnasium.make(preset.env.source, disable_env_checker=True)
            for _ in range(preset.env.count)
        ]
        self.since = None
        self.turns = []
        self.call = None  # the arguments of the learner's last `run_steps`

    def on_round(self, counters):
        self.rounds_left -= 1
        if self.rounds_left:
            return
        if self.since:
            whole = time.perf_counter() - self.since[0]
            steps = counters.steps - self.since[1]
            self.turns.append(np.array([*self.floor(steps), whole]) / steps * 1e6)
        self.rounds_left = self.rounds
        self.since = (time.perf_counter(), counters.steps)

    def should_stop(self):
        return len(self.turns) == TURNS

    def floor(self, steps):
        """The seconds that `steps` take in the environment, the network, sampling and updates."""
        learner, batches, count, settings = self.call
        actor = self.preset.agent.actor(learner.task)
        rng = np.random.default_rng(0)
        actor.load(learner.weights, 10**6)
        # The policy plays first, so that the timed steps have its contacts and its resets.
        played = []

        def act(observations):
            action = actor.act(
                (np.float32(observations),), None, np.zeros((len(observations), 0)), rng
            ).action
            space = self.envs[0].action_space
            action = learner.task.scaling.from_agent(action)
            if space.shape:
                played.append(list(action.clip(space.low, space.high)))
            else:
                played.append(action[:, 0].astype(int).tolist())
            return played[-1]

        def play(choose):
            observations = [env.reset(seed=index)[0] for index, env in enumerate(self.envs)]
            for _ in range(steps // len(observations)):
                for index, action in enumerate(choose(observations)):
                    observations[index], _, terminated, truncated, _ = self.envs[index].step(action)
                    if terminated or truncated:
                        observations[index] = self.envs[index].reset()[0]
            return np.float32(observations)

        inputs = (play(act),)
        script = iter(played)
        forward = NumpyNetwork(actor.network, learner.weights)

        def sample():
            rows = count * self.preset.agent.batch_size
            if isinstance(learner, ReplayLearner):
                return learner.memory.sample(rows, 0, rng)
            return batches.take(rng.integers(self.preset.agent.update_every.count, size=rows))

        return (
            seconds_of(lambda: play(lambda _: next(script))),
            seconds_of(lambda: forward(inputs), steps // len(self.envs)),
            seconds_of(sample, self.rounds),
            seconds_of(lambda: learner.run_steps(batches, count, settings), self.rounds),
        )


def measure(name):
    """Prints the table's row for one workload."""
    preset = find_preset(preset_of(name)).preset
    run = KerasLearner.run_steps
    turns = Turns(preset, *ROUNDS[name])

    def keep_and_run(*call):
        turns.call = call
        return run(*call)

    with scratch(), patch.object(KerasLearner, "run_steps", keep_and_run):
        coach.train(preset, steps=10**7, eval_episodes=0, listeners=[turns])
    ratio = median(turn[-1] / turn[:-1].sum() for turn in turns.turns)
    row(f"`{name}`", *(f"{part:,.1f}" for part in np.median(turns.turns, 0)), f"{ratio:.2f}")


if __name__ == "__main__":
    row("work", "environment", "forward", "sampling", "updates", "whole run", "over the floor")
    for name in sys.argv[1:] or ROUNDS:
        measure(name)
