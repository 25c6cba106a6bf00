"""The planning robot's steps a second under random actions, for two costmap sizes.

python benchmarks/robots.py
"""

import statistics
import time

import rl_coach_lite as coach

STEPS = 20_000


def rate(env, actions):
    """The steps a second that these actions take, resets included."""
    began = time.perf_counter()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return len(actions) / (time.perf_counter() - began)


if __name__ == "__main__":
    for pixels in (64, 133):
        env = coach.make_env("PlanningRobot-v0", pixels=pixels)
        env.reset(seed=0)
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(STEPS)]
        rates = [rate(env, actions) for _ in range(3)]
        print(f"{pixels} pixels: {statistics.median(rates):,.0f} steps a second")
