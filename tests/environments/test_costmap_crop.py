"""The costmap crop, on environments that are not the planning robot."""

import math

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

import rl_coach_lite as coach


class Rover(gymnasium.Env):
    """Stands at (2.5, 1.5), and faces where its action says. Each reset moves its one obstacle."""

    observation_space = spaces.Box(-9, 9, (3,))
    action_space = spaces.Box(-math.pi, math.pi, (1,))

    def __init__(self):
        self.grid = np.zeros((3, 5), bool)

    def reset(self, *, seed=None, options=None):
        self.grid[:] = False
        self.grid[(options or {}).get("obstacle", (1, 3))] = True
        return self.step([0])[0], {}

    def step(self, action):
        return np.float32([2.5, 1.5, action[0]]), 0.0, False, False, {}


def blocked(observation):
    return np.argwhere(observation["costmap"][..., 0] > 127).tolist()


def test_the_picture_turns_with_the_agent_and_follows_a_map_that_changes_in_place():
    env = coach.CostmapCrop(
        Rover(), lambda rover: rover.grid, "observation", pixels=3, side=3, resolution=1
    )
    observation = env.reset()[0]
    assert observation in env.observation_space
    assert blocked(observation) == [[0, 1]]  # straight ahead
    assert blocked(env.step([math.pi / 2])[0]) == [[1, 2]]  # on the right
    assert blocked(env.reset(options={"obstacle": (2, 2)})[0]) == [[1, 0]]  # on the left


def test_a_file_is_a_map_and_all_outside_it_is_blocked():
    pixels = np.full((3, 5), 255, np.uint8)
    pixels[0, 2] = 0  # an image's first row is its highest y
    Image.fromarray(pixels).save("map.png")
    env = coach.CostmapCrop(
        Rover(), "map.png", lambda seen: seen[:2], pixels=3, side=3, ahead=2.5, resolution=1
    )
    assert blocked(env.reset()[0]) == [[0, 0], [0, 1], [0, 2], [1, 1]]


def point_maze():
    env = coach.make_env("PointMaze_UMaze-v3").env
    walls = np.equal(env.unwrapped.maze.maze_map, 1)[::-1]
    return coach.CostmapCrop(
        env, walls, "achieved_goal", pixels=40, resolution=1, origin=(-2.5, -2.5)
    )


def test_it_shows_the_walls_of_gymnasiums_maze_and_has_snapshots():
    env = coach.make_env(point_maze)
    observation = env.reset(seed=0)[0]
    x, y = observation["achieved_goal"]
    offsets = (np.arange(40) - 19.5) / 10
    across, up = np.meshgrid(x + offsets, y - offsets)
    walls = (abs(across) > 1.5) | (abs(up) > 1.5) | ((across < 0.5) & (abs(up) < 0.5))
    assert np.mean((observation["costmap"][..., 0] > 127) == walls) > 0.99
    other = coach.make_env(point_maze)
    other.restore(env.snapshot())
    np.testing.assert_equal(other.step(np.ones(2)), env.step(np.ones(2)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pose": "odometry"}, "key for the pose 'odometry'"),
        ({"pose": lambda seen: seen[:1]}, "has 1 entries"),
        ({"resolution": None}, "needs resolution"),
        ({"map": [0, 1]}, "2-D array"),
        ({"map": "gone.yaml", "resolution": None}, "gone.yaml cannot be read"),
        ({"side": 0}, "positive length"),
    ],
)
def test_what_does_not_fit_is_named(arguments, message):
    arguments = {"map": [[0]], "pose": "observation", "resolution": 1, **arguments}
    with pytest.raises(coach.InputError, match=message):
        coach.CostmapCrop(Rover(), **arguments).reset()
