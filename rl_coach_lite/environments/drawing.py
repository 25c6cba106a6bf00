"""Renders an environment's frame, and draws each level's goal and any plan into it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rl_coach_lite.core.errors import InputError, missing_extra
from rl_coach_lite.core.protocols import Sketch
from rl_coach_lite.environments.plan_drawing import (
    LEGEND_HEIGHT,
    Pixel,
    Projection,
    draw_legend,
    draw_plan,
    is_drawable,
    map_projection,
)

COLOURS = ("#e8590c", "#9c36b5", "#0c8599", "#c2255c")  # of the levels, from the top
LEAST_MAP_SIDE = 240  # pixels


class Marker(NamedTuple):
    """What is drawn for one level."""

    level: str
    goal: np.ndarray
    achieved: np.ndarray
    tolerance: np.ndarray
    sketch: Sketch | None = None

    @classmethod
    def from_data(cls, fields: Sequence[Any]) -> "Marker":
        """A marker that came in a message, in which each record is a list."""
        marker = cls(*fields)
        if marker.sketch is None:
            return marker
        edges, path, situation, later = marker.sketch
        legs = tuple(Sketch(*leg) for leg in later)
        return marker._replace(sketch=Sketch(edges, path, situation, legs))


def draw(env: gymnasium.Env[Any, Any], markers: list[Marker]) -> np.ndarray:
    """The environment's frame with the markers in it, as an RGB array.

    A plan that cannot be drawn into the scene gets a map beside it, and its situations are named
    below.
    """
    from PIL import Image, ImageDraw

    image = Image.fromarray(_render(env)).convert("RGB")
    pen = ImageDraw.Draw(image)
    project = _projection(env, image.size)
    for index, marker in enumerate(markers):
        colour = _colour(index)
        if project:
            _draw_in_scene(pen, marker, colour, project)
        else:
            side = min(image.size) / 5
            middle = np.array([image.width - side * (index + 0.5) - 2, side / 2 + 2])
            _draw_dial(pen, marker, colour, middle, side)
        pen.text((4, 4 + 14 * index), marker.level, colour, stroke_width=2, stroke_fill="white")

    for index, marker in enumerate(markers):
        if marker.sketch and not project:
            left = image.width
            side = max(image.height, LEAST_MAP_SIDE)
            image = _enlarged(image, left + side, side)
            _draw_map(
                ImageDraw.Draw(image), markers, index, map_projection(marker.sketch, left, side)
            )
        if marker.sketch and marker.sketch.situation:
            top = image.height
            image = _enlarged(image, image.width, top + LEGEND_HEIGHT)
            draw_legend(ImageDraw.Draw(image), marker.sketch, _colour(index), top)
    return np.asarray(image)


def release_renderer(env: gymnasium.Env[Any, Any]) -> None:
    """Frees a closed environment's MuJoCo renderer, which fails noisily if it lives until exit.

    It would live that long: gymnasium-robotics keeps the stack frames that imported it, with the
    first environment in them, and OGBench's `close` forgets its renderer.
    """
    if renderer := _gymnasium_renderer(env):
        renderer.viewer = None
        renderer._viewers.clear()
    if renderer := _ogbench_renderer(env):
        renderer.close()


def _colour(level: int) -> str:
    return COLOURS[level % len(COLOURS)]


def _enlarged(image: Any, width: int, height: int) -> Any:
    """The image in the top left corner of a white one."""
    from PIL import Image

    canvas = Image.new("RGB", (width, height), "white")
    canvas.paste(image)
    return canvas


def _draw_map(pen: Any, markers: list[Marker], planner: int, project: Projection) -> None:
    """Draws a planner's level and the one below, which share a goal space, and the agent."""
    for index, marker in enumerate(markers[planner : planner + 2], planner):
        _draw_in_scene(pen, marker, _colour(index), project)
    here = project(markers[planner].achieved)
    if is_drawable(here):
        pen.circle(here, 4, "black")


def _draw_in_scene(pen: Any, marker: Marker, colour: str, project: Projection) -> None:
    """Draws the goal as a circle of its tolerance, over any graph and route of a planner."""
    if marker.sketch:
        draw_plan(pen, marker.sketch, colour, project)
    centre = project(marker.goal)
    rim = project(marker.goal + np.eye(len(marker.goal))[0] * marker.tolerance[0])
    radius = max(float(np.hypot(*np.subtract(rim, centre))), 4)
    if is_drawable(centre, (radius, radius)):
        pen.circle(centre, radius, outline=colour, width=2)


def _draw_dial(pen: Any, marker: Marker, colour: str, middle: np.ndarray, side: float) -> None:
    """Draws a square that shows the goal as seen from the achieved one, which is its middle."""
    pen.rectangle([*(middle - side / 2), *(middle + side / 2)], "white", colour)
    pen.circle(tuple(middle), 2, "black")
    radius = side / 20
    tolerances = np.append((marker.goal - marker.achieved) / marker.tolerance, 0)[:2]
    offset = (tolerances * (radius, -radius)).clip(-side / 2.3, side / 2.3)
    centre = tuple(middle + offset)
    if is_drawable(centre):
        pen.circle(centre, radius, outline=colour, width=2)


def _render(env: gymnasium.Env[Any, Any]) -> np.ndarray:
    _look_down_on_maze(env)
    name = type(env.unwrapped).__name__
    try:
        frame = env.render()
    except gymnasium.error.DependencyNotInstalled:
        raise missing_extra(f"Rendering {name}", "render") from None
    except Exception as error:
        if _gymnasium_renderer(env) or hasattr(env.unwrapped, "physics"):  # dm_control's
            raise InputError(
                f"MuJoCo cannot render here ({error}). Without a display, install EGL or OSMesa, "
                "and set MUJOCO_GL=egl or MUJOCO_GL=osmesa before Python starts."
            ) from None
        if type(env.unwrapped).render is not gymnasium.Env.render:
            raise
        frame = None
    if not (isinstance(frame, np.ndarray) and frame.ndim in (2, 3)):
        raise InputError(f"{name} cannot be shown or recorded: its render() gives no RGB array.")
    return frame.astype(np.uint8)


def _look_down_on_maze(env: gymnasium.Env[Any, Any]) -> None:
    """Moves the camera above a maze of Gymnasium-Robotics, whose own shows only a part of it."""
    maze: Any = getattr(env.unwrapped, "maze", None)
    renderer = _gymnasium_renderer(env)
    if renderer and renderer.viewer is None and hasattr(maze, "map_width"):
        side = max(maze.map_width, maze.map_length) * maze.maze_size_scaling
        renderer.default_cam_config = {
            "lookat": np.zeros(3),
            "azimuth": 90,
            "elevation": -90,
            "distance": 1.25 * side,
        }


def _gymnasium_renderer(env: gymnasium.Env[Any, Any]) -> Any:
    task = env.unwrapped
    body = getattr(task, "point_env", getattr(task, "ant_env", task))  # a maze holds its body
    return getattr(body, "mujoco_renderer", None)


def _ogbench_renderer(env: gymnasium.Env[Any, Any]) -> Any:
    if not type(env.unwrapped).__module__.startswith("ogbench."):
        return None
    return getattr(env.unwrapped, "custom_renderer", None)


def _projection(env: gymnasium.Env[Any, Any], size: tuple[int, int]) -> Projection | None:
    """None if goals are not known to be places in the scene."""
    if env.has_wrapper_attr("goal_to_pixel"):
        return env.get_wrapper_attr("goal_to_pixel")
    if renderer := _ogbench_renderer(env):
        return _mujoco_projection(renderer.scene, size)
    renderer = _gymnasium_renderer(env)
    if renderer and env.has_wrapper_attr("compute_reward"):
        return _mujoco_projection(renderer.viewer.scn, size)
    return None


def _mujoco_projection(scene: Any, size: tuple[int, int]) -> Projection:
    """The pinhole camera midway between the scene's two eyes."""
    width, height = size
    left_eye, right_eye = scene.camera
    position = (left_eye.pos + right_eye.pos) / 2
    forward = left_eye.forward
    up = left_eye.up
    sideways = np.cross(forward, up)
    focal_length = height * left_eye.frustum_near / (left_eye.frustum_top - left_eye.frustum_bottom)

    def project(goal: np.ndarray) -> Pixel:
        ray = np.append(goal, [0, 0])[:3] - position
        scale = focal_length / max(float(ray @ forward), 1e-6)
        column = width / 2 + scale * float(ray @ sideways)
        row = height / 2 - scale * float(ray @ up)
        return column, row

    return project
