"""The maze that is seen through sensors."""

import gymnasium
import numpy as np

import rl_coach_lite  # noqa: F401  (registers the maze)
from rl_coach_lite.tasks.sensor_maze import BALL_RADIUS, CELL, LAYOUT, sense


def test_the_ball_slides_along_walls_and_never_enters_one():
    env = gymnasium.make("SensorMaze-v0").unwrapped
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    path = []
    for action in np.repeat(rng.uniform(-2, 2, (60, 2)), 50, 0):
        env.step(action)
        path.append(env.position)
    walls = CELL * (np.argwhere(np.array([list(row) for row in LAYOUT]) == "#")[:, ::-1] - 1)
    gaps = np.linalg.norm((np.abs(np.array(path)[:, None] - walls) - CELL / 2).clip(0), axis=2)
    assert abs(gaps.min() - BALL_RADIUS) < 1e-6
    assert np.ptp(path, axis=0).min() > 2 * CELL


def test_the_goal_is_what_the_sensors_read_where_the_episode_ends():
    env = gymnasium.make("SensorMaze-v0").unwrapped
    _, info = env.reset(seed=1)
    readings = sense(np.tile(env.goal, (500, 1)), np.random.default_rng(0))
    # Only the noise channels vary much, so the other 24 directions must agree.
    quiet = np.linalg.svd(readings - readings.mean(0), full_matrices=False)[2][8:]
    assert np.abs(quiet @ (info["goal"] - readings.mean(0))).max() < 0.25
    assert env.step(np.zeros(2))[1:3] == (0, False)
    env.position = env.goal
    assert env.step(np.zeros(2))[1:3] == (1, True)
