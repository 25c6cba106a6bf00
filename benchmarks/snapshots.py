"""Times snapshot() and restore() against one step: python benchmarks/snapshots.py [ENV ...]"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium

from rl_coach_lite.core import codec
from rl_coach_lite.environments.making import build
from rl_coach_lite.snapshots.wrapper import Snapshotting

NAMES = (
    *("CartPole-v1", "Taxi-v4", "FrozenLake-v1", "FourRooms-v0", "Hopper-v5", "Ant-v5"),
    *("PointMaze_Medium-v3", "AntMaze_UMaze-v5", "FetchPush-v4", "HandManipulateBlock-v1"),
    *("ALE/Pong-v5", "LunarLander-v3", "BipedalWalker-v3"),
)
POINTS = 30
STEPS_BETWEEN = 23


def timed(times: list[float], call: Callable[..., Any], *args: Any) -> Any:
    """Calls `call`, and appends the microseconds that it took to `times`."""
    start = time.perf_counter()
    result = call(*args)
    times.append(1e6 * (time.perf_counter() - start))
    return result


def row(name: str) -> str:
    """One environment's row: medians over points spread along episodes of random actions."""
    source, target = (Snapshotting(build(name, {}), name) for _ in range(2))
    source.reset(seed=0)
    source.action_space.seed(0)
    steps: list[float] = []
    snapshots: list[float] = []
    restores: list[float] = []
    sizes = []
    for _ in range(POINTS):
        for _ in range(STEPS_BETWEEN):
            if any(timed(steps, source.step, source.action_space.sample())[2:4]):
                source.reset()
        blob = timed(snapshots, source.snapshot)
        timed(restores, target.restore, blob)
        sizes.append(len(blob) / 1000)
    method = json.loads(codec.unpack("snapshot", blob)["json"])["method"]
    step, snapshot, restore, size = map(statistics.median, (steps, snapshots, restores, sizes))
    return (
        f"| {name} | {method} | {step:,.0f} | {snapshot:,.0f} | {restore:,.0f} "
        f"| {restore / step:,.1f} | {size:,.1f} |"
    )


def step_overhead() -> float:
    """Microseconds that the wrapper adds to a step, over an environment that does nothing."""

    class Idle(gymnasium.Env[Any, Any]):
        """An environment that does nothing."""

        observation_space = gymnasium.spaces.Discrete(1)
        action_space = gymnasium.spaces.Discrete(1)

        def reset(self, **_: Any) -> Any:
            return 0, {}

        def step(self, action: int) -> Any:
            return 0, 0.0, False, False, {}

    def cost(env: gymnasium.Env[int, int]) -> float:
        env.reset()
        times: list[float] = []
        for _ in range(21):
            timed(times, lambda: [env.step(0) for _ in range(10_000)])
        return statistics.median(times) / 10_000

    return cost(Snapshotting(Idle(), "Idle")) - cost(Idle())


if __name__ == "__main__":
    print("| environment | method | step, µs | snapshot, µs | restore, µs | restore, steps | kB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in sys.argv[1:] or NAMES:
        print(row(name), flush=True)
    print(f"\nWith direct capture, the wrapper adds {step_overhead():.2f} µs to a step.")
