"""`FourRooms_HAC` on a simulator that takes $STEP_SECONDS a step, for benchmarks/hosts.py.

Run as a program, it is a trainer for four workers that prints the time and steps after each round.
"""

import os
import sys
import time

import gymnasium
from rl_coach_lite.presets.FourRooms_HAC import preset as four_rooms

import rl_coach_lite as coach

STEP_SECONDS = float(os.environ["STEP_SECONDS"])


class SlowRooms(gymnasium.Wrapper):
    """FourRooms-v0, which sleeps in each step."""

    def __init__(self):
        super().__init__(gymnasium.make("FourRooms-v0"))

    def step(self, action):
        """Sleeps, and steps."""
        time.sleep(STEP_SECONDS)
        return self.env.step(action)


class RoundPrinter(coach.Listener):
    """Prints the monotonic clock and the steps after each round."""

    def on_round(self, counters):
        """Prints one line."""
        print(time.monotonic(), counters.steps, flush=True)


preset = four_rooms.replace(env=coach.Env(source=SlowRooms), slots=4)

if __name__ == "__main__":
    coach.train(
        __file__,
        overrides={"lag": 1},
        eval_episodes=0,
        experiment_name="run",
        store=sys.argv[1],
        checkpoint_save_secs=10,
        redis=os.environ["COACH_REDIS_URL"],
        launcher=None,
        num_workers=4,
        listeners=[RoundPrinter()],
    )
