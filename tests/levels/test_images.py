"""Which observations are images, and how networks get them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from support import bind_tasks

import rl_coach_lite as coach
from rl_coach_lite.api.export import export_policy
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export.onnx_policy import OnnxPolicy
from rl_coach_lite.filters.statistics import Statistics

BYTE = np.uint8
NO_DIRECTIVE = np.zeros((1, 0), np.float32)


def task_for(space, observes=None, **agent):
    level = coach.Level(agent=coach.DQN(**agent), observes=observes)
    (task,) = bind_tasks({"only": level}, Spec("", space, Discrete(2)))
    return task


def network_inputs(task, observation):
    """The vector, then each image as the first layer gets it."""
    layout = task.primitive[0]
    rows = np.empty((1, layout.width), layout.dtype)
    layout.encode(observation, {}, rows[0])
    vector, *images = task.encode(rows, NO_DIRECTIVE)
    return [vector[0], *(image[0] / 255 for image in images)]


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (Box(0, 255, (7, 7, 3), BYTE), (7, 7, 3)),
        (Box(0, 255, (3, 32, 24), BYTE), (32, 24, 3)),
        (Box(0, 1, (10, 10, 12), bool), (10, 10, 12)),
        (Box(0, 1, (16, 7, 7), BYTE), (7, 7, 16)),
        (Box(0, 1, (4, 9, 9, 3)), (9, 9, 12)),
        (Box(0, 1, (4, 3, 9, 9)), (9, 9, 12)),
        (Box(0, 1, (84, 84)), (84, 84, 1)),
        (Box(-1, 1, (6, 7), np.int8), (6, 7, 1)),
        (Box(-np.inf, np.inf, (4, 11, 11)), (11, 11, 4)),
        (MultiBinary([8, 8]), (8, 8, 1)),
    ],
    ids=str,
)
def test_images_keep_their_pixels_in_place(space, shape):
    task = task_for(space)
    assert task.inputs == ((0,), shape)
    observation = np.zeros(space.shape, space.dtype)
    observation.flat[-1] = 1
    _, image = network_inputs(task, observation)
    assert np.argwhere(image).tolist() == [[side - 1 for side in shape]]


@pytest.mark.parametrize(
    "space",
    [
        Box(-np.inf, np.inf, (15, 9)),  # vehicles and their features
        Box(-1, 1, (5, 5)),
        Box(0, np.tile(np.arange(1.0, 11), (10, 1)), dtype=float),  # each column has its own unit
        Box(0, 255, (8, 128), BYTE),  # a stack of memory dumps
        Box(0, 1, (3, 3, 2), BYTE),
        MultiDiscrete(np.full((8, 8), 2)),
    ],
    ids=lambda space: str(space.shape),
)
def test_tables_stay_numbers(space):
    assert len(task_for(space).inputs) == 1


def test_the_user_can_say_otherwise():
    space = Dict(grid=Box(0, 1, (8, 8)), table=Box(-9, 9, (4, 4)), speed=Box(0, 1, (1,)))
    assert task_for(space).inputs == ((17,), (8, 8, 1))
    assert task_for(space, images=()).inputs == ((81,),)
    assert task_for(space, images=("table",)).inputs == ((65,), (4, 4, 1))
    assert len(task_for(space, encoders={"table": coach.Convolutions()}).inputs) == 3
    assert task_for(space, observes=["grid[:5]", "speed"]).inputs == ((6,),)
    with pytest.raises(coach.InputError, match="'speed', which holds no Box"):
        task_for(space, images=("speed",))


@pytest.mark.parametrize(
    "space",
    [
        Box(0, 1, (40, 40), BYTE),
        Box(0, 255, (40, 40), BYTE),
        Box(0, 255, (40, 40)),
        Box(0, 1, (12, 12, 3)),
        Box(0, np.tile(np.float32([1, 1, 1, 10]), (12, 12, 1))),  # colour and depth
    ],
    ids=lambda space: f"{space.dtype}{space.shape}",
)
def test_the_upper_bound_is_seen_as_one(space):
    _, image = network_inputs(task_for(space), space.high)
    assert np.allclose(image, 1)


def test_small_codes_declared_as_bytes_are_scaled_by_the_largest_seen():
    space = Box(0, 255, (7, 7, 3), BYTE)
    trained = task_for(space)
    trained.merge({"filter/peaks": Statistics.of(np.array([[2], [8]]))})
    loaded = task_for(space)
    loaded.load(trained.statistics())
    _, image = network_inputs(loaded, np.full(space.shape, 2, BYTE))
    assert np.allclose(image, 0.25)


def test_the_default_convolutions_see_every_pixel_of_a_small_image():
    for height in range(1, 36):
        for width in range(1, 50):
            sides = np.array([height, width])
            for _, size, stride in coach.Convolutions().layers_for(height, width):
                steps, unseen = np.divmod(sides - size, stride)
                assert steps.min() >= 0 and not unseen.any()
                sides = steps + 1


class Spot(gymnasium.Env):
    """Say whether the one cell with the code 3 lies in the left or the right half of the grid."""

    observation_space = Box(0, 255, (6, 6, 1), BYTE)
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        row, self.column = self.np_random.integers(6, size=2)
        self.grid = np.zeros((6, 6, 1), BYTE)
        self.grid[row, self.column] = 3
        return self.grid, {}

    def step(self, action):
        return self.grid, float(action == self.column // 3), True, False, {}


def test_a_grid_of_codes_is_learned_from_replay_and_exported():
    agent = coach.DQN(hidden=(16,), batch_size=32, learning_rate=3e-3, epsilon=1)
    result = coach.train(coach.Preset(env=Spot, agent=agent, steps=640, heatup=coach.Steps(256)))
    assert result.evaluation.mean_return == 1
    export_policy(result.run, "shipped", None, ())
    policy = OnnxPolicy("shipped")
    env = Spot()
    for seed in range(20):
        assert policy.act(env.reset(seed=seed)[0]) == env.column // 3
