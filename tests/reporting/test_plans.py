"""Frames and reports show a plan through each situation on its way."""

import gymnasium
import numpy as np
import pytest
from key_corridor import FACTS, walked_map
from PIL import ImageColor

from rl_coach_lite.agents.planner.directed.actor import DirectedActor
from rl_coach_lite.core import codec
from rl_coach_lite.environments.drawing import COLOURS, Marker, draw
from rl_coach_lite.environments.plan_drawing import LATER_COLOURS, LEGEND_HEIGHT
from rl_coach_lite.reporting.figures import plan_svgs


def plan_from(x, has_key):
    actor = DirectedActor(2, FACTS, 0, 8)
    actor.load(walked_map(), 0)
    return actor.sketch((np.float32([[x, 0, 11, 0, has_key, 0]]),), np.zeros((1, actor.state)))


def test_a_plan_has_a_part_for_each_situation_with_the_moves_that_work_in_it():
    plan = plan_from(0, has_key=0)
    (with_key,) = plan.later
    assert (plan.situation, with_key.situation) == ("0 *", "1 *")
    np.testing.assert_allclose(plan.path[[0, -1], 0], (0, -10), atol=0.3)
    np.testing.assert_allclose(with_key.path[[0, -1], 0], (-10, 11), atol=0.3)
    assert plan.edges[..., 0].max() < 5 < with_key.edges[..., 0].max()
    assert plan_from(0, has_key=1).later == ()


class Blank(gymnasium.Env):
    def render(self):
        return np.zeros((60, 300, 3), np.uint8)


class WithPixels(Blank):
    def goal_to_pixel(self, goal):
        return 150 + 10 * goal[0], 40 - 10 * goal[1]


@pytest.mark.parametrize(("env", "size"), [(WithPixels(), (60, 300)), (Blank(), (240, 540))])
def test_a_frame_shows_each_part_in_the_scene_or_on_a_map_beside_it(env, size):
    marker = Marker("top", np.array([11.0, 0]), np.zeros(2), np.ones(2), plan_from(0, has_key=0))
    frame = draw(env, [marker])
    assert frame.shape == (size[0] + LEGEND_HEIGHT, size[1], 3)

    def width_of(colour, part):
        return np.ptp(np.flatnonzero((part == ImageColor.getrgb(colour)).all(2).any(0)))

    assert width_of(LATER_COLOURS[0], frame[:-LEGEND_HEIGHT]) > 190
    assert width_of(LATER_COLOURS[0], frame[-LEGEND_HEIGHT:]) > 10
    assert width_of(COLOURS[0], frame[20:-LEGEND_HEIGHT]) > 80
    # An environment in its own process gets the marker in a message.
    received = Marker.from_data(codec.unpack("message", codec.pack("message", marker)))
    np.testing.assert_array_equal(draw(env, [received]), frame)


def test_a_report_has_a_panel_for_each_situation():
    first, second = plan_svgs(plan_from(0, has_key=0))
    assert "At the start: situation 0 *" in first
    assert "After change 1: situation 1 *" in second and LATER_COLOURS[0] in second
