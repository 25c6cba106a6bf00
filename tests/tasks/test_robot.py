"""The planning robot, its maps, and environments that take objects."""

import cmath
import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image
from pytest import approx
from support import flat
from toys import Lever

import rl_coach_lite as coach
from rl_coach_lite.environments.costmap import BLOCKED, FREE, Costmap
from rl_coach_lite.environments.map_files import load_map
from rl_coach_lite.tasks.robot.tricycle import Chassis, Tricycle, footprint

ROBOT = "PlanningRobot-v0"
AHEAD = np.float32([0.524, 0])


def after(robot, ticks, speed, steering):
    for _ in range(ticks):
        robot = robot.moved(speed, steering, 0, Chassis())
    return robot


def test_the_first_tick_keeps_to_every_limit():
    robot = after(Tricycle(0, 0, 0), 1, 9, 9)
    assert (robot.speed, robot.turn_rate, robot.wheel) == approx((0.02, 0.025, math.radians(3)))
    assert after(robot, 99, 9, 9).wheel == approx(math.radians(85))
    assert after(Tricycle(0, 0, 0), 1, 0, 0.1).wheel == approx(0.016)
    assert after(Tricycle(0, 0, 0, 0.5), 1, -1, 0).speed == approx(0.46)
    assert after(Tricycle(0, 0, 0, 0.5), 20, -1, 0).speed == 0


def test_a_steady_wheel_drives_an_exact_circle():
    speed, rate = 0.5 * math.cos(0.6), 0.5 * math.sin(0.6) / 0.964
    robot = after(Tricycle(0, 0, 0, speed, rate, 0.6), 100, 0.5, 0.6)
    radius = 0.964 / math.tan(0.6)
    assert robot.point == approx(radius * 1j * (1 - cmath.rect(1, 5 * rate)), abs=1e-9)
    slipped = Tricycle(0, 0, 0, speed, rate, 0.6).moved(0.5, 0.6, 1, Chassis())
    assert slipped.heading == approx(0.05 * (rate + 0.1 * math.hypot(speed, rate)))


def test_the_footprint_hits_a_single_cell_anywhere_under_it():
    for x, y, hit in [(1.3, 0.38, 1), (0.5, 0, 1), (-0.33, 0, 1), (1.42, 0, 0), (0, -0.48, 0)]:
        costmap = Costmap.filled(-3 - 3j, 3 + 3j, FREE)
        cell = costmap.to_cells(complex(x, y) * cmath.rect(1, 0.7))
        costmap.cells[round(cell.imag), round(cell.real)] = BLOCKED
        assert costmap.blocks(footprint(0, 0.7)) == hit
    assert costmap.blocks(footprint(1.7, 0)) and costmap.blocks(footprint(-2.7, 0))


def drive(env, seed, control):
    observation, _ = env.reset(seed=seed)
    while True:
        observation, reward, terminated, truncated, info = env.step(control(observation))
        if terminated or truncated:
            return reward, info


@pytest.mark.parametrize("world", ["wedge", "aisle"])
def test_its_path_can_be_followed_where_the_straight_line_collides(world):
    env = coach.make_env(ROBOT, world=world, pixels=36, pose=True, repeat=2)

    def follow(seen):
        path = env.unwrapped.world.path
        point = path[min(np.abs(path - complex(*seen["pose"][:2])).argmin() + 14, len(path) - 1)]
        return coach.track_waypoint(seen, [point.real, point.imag])

    assert all(drive(env, seed, follow)[1]["is_success"] for seed in range(5))
    crashes = [drive(env, seed, coach.drive_at_goal) for seed in range(5)]
    assert sum(info["collided"] and reward < -4 for reward, info in crashes) >= 3


def test_it_passes_gymnasiums_check_and_takes_its_own_objects():
    with pytest.warns(UserWarning):  # about wrappers, and actions that are not centred
        check_env(gymnasium.make(ROBOT, pixels=36), skip_render_check=True)
    env = gymnasium.make(ROBOT, arrays=False)
    env.reset(seed=0)
    action = env.action_space.sample()
    assert action in env.action_space and action == coach.Action(command=action.command)
    assert env.step(action)[0]["environment"].shape == (133, 133, 1)
    with pytest.raises(coach.InputError, match=r"takes Action\(command"):
        env.step(AHEAD)


def poses(steps, **settings):
    env = coach.make_env(ROBOT, world="aisle", pixels=36, pose=True, noise=False, **settings)
    env.reset(seed=0)
    return np.array([env.step(AHEAD)[0]["pose"] for _ in range(steps)])


def test_delays_and_repeats_shift_the_same_motion():
    prompt = poses(12)
    assert (prompt[0] != prompt[-1]).any()
    np.testing.assert_array_equal(poses(12, control_delay=2, pose_delay=3)[5:], prompt[:-5])
    np.testing.assert_array_equal(poses(4, repeat=3), prompt[2::3])


def test_a_snapshot_holds_the_noise_the_queues_and_the_next_worlds():
    env, other = (coach.make_env(ROBOT, pixels=36, control_delay=2, pose_delay=1) for _ in "ab")
    env.reset(seed=3)
    for step in range(9):
        env.step([0.5, step / 9])
    other.restore(env.snapshot())
    for _ in range(2):
        np.testing.assert_equal(*([e.step(AHEAD) for _ in range(9)] for e in (env, other)))
        np.testing.assert_equal(env.reset(), other.reset())


def room():
    """6 x 4.5 m at 5 cm, as ROS saves it. A wall hangs from the top, and a corner is unknown."""
    pixels = np.full((90, 120), 254, np.uint8)
    pixels[:30, 60], pixels[-5:, :5] = 0, 205
    return pixels


YAML = "image: {}\nresolution: 0.05\norigin: [-1, -2, 0]\nnegate: 0\nfree_thresh: 0.25\n"


def save_room(folder, text=YAML, name="room.pgm", image=None):
    (image or Image.fromarray(room())).save(folder / name)
    (folder / "room.yaml").write_text(text.format(name), encoding="utf-8", newline="")
    return folder / "room.yaml"


def test_the_costmap_turns_with_the_robot(tmp_path):
    # The wall ends at (2.025, 1): 2 m ahead of this start, and 0.5 m to its left.
    ends = {"start": (0.025, 0.5, 0), "goal": (2, -1, 0)}
    seen = coach.make_env(ROBOT, map=save_room(tmp_path), pixels=40, **ends).reset(seed=0)[0]
    rows, columns = np.nonzero(seen["environment"][:, 3:, 0] > 20)
    assert set(rows) <= {14, 15} and columns.max() + 3 in (14, 15)
    assert seen["goal"] == approx([0.796, -0.605, 0, 0, 0], abs=1e-3)


def palette():
    return Image.fromarray(room()).convert("RGB").quantize()


SAVED = {
    "png": {"name": "room.png"},
    "colour": {"name": "room.png", "image": Image.fromarray(room()).convert("RGBA")},
    "palette": {"name": "room.png", "image": palette()},
    "16 bits": {"name": "room.png", "image": Image.fromarray(room().astype(np.uint16) * 257)},
    "16-bit pgm": {"image": Image.fromarray(room().astype(np.uint16) * 257)},
    "negated": {
        "text": YAML.replace("gate: 0", "gate: true"),
        "image": Image.fromarray(~room()),
    },
    "windows": {"text": "\ufeff" + YAML.replace("{}", "C:\\maps\\{}").replace("\n", "\r\n")},
    "tabs": {"text": "\t" + YAML.replace(": ", ":\t").replace(", ", ",\t").replace("\nn", "\t\nn")},
    "OpenCV": {"text": "%YAML:1.0\n" + YAML},
    "OpenCV 3, on Windows": {"text": ("\ufeff%YAML:1.0\n---\n" + YAML).replace("\n", "\r\n")},
    "capitals": {"text": YAML + "mode: Trinary\n"},
    "the robot's path": {"text": YAML.replace("{}", "/home/robot/{}")},
    "gmapping": {"text": YAML.replace("0]", "-nan]").replace("0.05", "5e-2") + "mode: trinary\n"},
}


@pytest.mark.parametrize("how", SAVED)
def test_a_map_is_the_same_however_it_was_saved(how, tmp_path):
    costmap = load_map(save_room(tmp_path, **SAVED[how]))
    np.testing.assert_array_equal(costmap.cells[::-1] == FREE, room() == 254)
    assert (costmap.origin, costmap.cell, costmap.yaw) == (-1 - 2j, 0.05, 0)


def test_a_pgm_may_be_text_with_comments(tmp_path):
    (tmp_path / "m.pgm").write_text("P2\n# CREATOR: GIMP\n2 2\n# size\n15\n15 0\n15 15\n")
    assert load_map("m.pgm", 0.1).cells.tolist() == [[FREE, FREE], [FREE, BLOCKED]]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (YAML.replace("{}", "gone.pgm"), {}, "gone.pgm cannot be read"),
        (YAML.replace("{}", "room.yaml"), {}, "room.yaml cannot be read"),
        (YAML.replace("resolution", "scale"), {}, "needs the setting 'resolution'"),
        (YAML.replace("0.05", "0,05"), {}, "resolution cannot be '0,05'"),
        (YAML.replace("]", ""), {}, "room.yaml cannot be read"),
        ("", {}, "must have the keys"),
        (YAML.replace("0.05", "0.005"), {}, "no space 0.9 m wide"),
        (YAML, {"start": (1.5, 2, 0)}, "start .* in an obstacle"),
        (YAML, {"start": (1, 0)}, "too few entries"),
        (YAML, {"pose": "off"}, "true or false"),
        (YAML, {"world": "aisle"}, "either world or map"),
        (YAML, {"pose_dealy": 1}, "Did you mean 'pose_delay'"),
    ],
)
def test_what_cannot_be_used_is_named(text, settings, message, tmp_path):
    with pytest.raises(coach.InputError, match=message):
        coach.make_env(ROBOT, map=save_room(tmp_path, text), **settings)


def test_random_trips_on_a_turned_map_keep_clear_of_its_walls(tmp_path):
    env = coach.make_env(ROBOT, map=save_room(tmp_path, YAML.replace("0]", "2]")), pixels=36)
    for seed in range(5):
        env.reset(seed=seed)
        world = env.unwrapped.world
        cells = world.costmap.to_cells(world.path)
        assert not world.costmap.cells[
            cells.imag.round().astype(int), cells.real.round().astype(int)
        ].any()
        assert world.way_left(world.start) >= 2 and not env.step(AHEAD)[2]


def test_one_function_plugs_in_an_environment_that_takes_objects():
    with pytest.raises(coach.InputError, match="wrap the environment in ActionAdapter"):
        coach.train(flat(Lever))
    agent = coach.TD3(hidden=(8,), batch_size=16, updates=64, learning_rate=0.01, discount=0)
    preset = flat(lambda: coach.ActionAdapter(Lever(), lambda a: Lever.Pull(a[0])), agent)
    assert coach.train(preset).evaluation.mean_return > -0.5


def test_no_route_leads_through_a_wall(tmp_path):
    pixels = np.full((200, 200), 254, np.uint8)
    pixels[29:32] = 0  # seals off a strip in which the robot just fits
    Image.fromarray(pixels).save("m.png")
    with pytest.raises(coach.InputError, match="no route"):
        coach.make_env(ROBOT, map="m.png", start=(1, 5.565, 0), goal=(3, 2, 0))
