"""Rendered frames, with each level's goal and any plan drawn in."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rl_coach_lite.core.errors import InputError, missing_extra
from rl_coach_lite.core.protocols import Sketch

FURTHEST = 20_000  # pixels
EDGE = "#74c0fc"
COLOURS = ("#e8590c", "#9c36b5", "#0c8599", "#c2255c")
Projection = Callable[[np.ndarray], tuple[float, float]]


class Marker(NamedTuple):
    level: str
    goal: np.ndarray
    achieved: np.ndarray
    tolerance: np.ndarray
    sketch: Sketch | None = None


def draw(env: gymnasium.Env[Any, Any], markers: list[Marker]) -> np.ndarray:
    from PIL import Image, ImageDraw

    image = Image.fromarray(_frame(env)).convert("RGB")
    pen, project = ImageDraw.Draw(image), _projection(env, image.size)

    def line(ends: Any, colour: str, width: int) -> None:
        if project and _drawable(*(pixels := [project(point) for point in ends])):
            pen.line(pixels, colour, width)

    for index, marker in enumerate(markers):
        colour, top = COLOURS[index % len(COLOURS)], 4 + 14 * index
        if project and marker.sketch:
            for ends in marker.sketch.edges:
                line(ends, EDGE, 1)
            for ends in itertools.pairwise(marker.sketch.path):
                line(ends, colour, 3)
        if project:
            edge = marker.goal + np.eye(len(marker.goal))[0] * marker.tolerance[0]
            centre = project(marker.goal)
            radius = max(float(np.hypot(*np.subtract(project(edge), centre))), 4)
        else:
            # No place in the picture is known: a dial shows the goal from where the agent is.
            side = min(image.size) / 5
            middle = np.array([image.width - side * (index + 0.5) - 2, side / 2 + 2])
            pen.rectangle([*(middle - side / 2), *(middle + side / 2)], "white", colour)
            pen.circle(tuple(middle), 2, "black")
            offset = np.append((marker.goal - marker.achieved) / marker.tolerance, 0)[:2]
            radius = side / 20
            centre = tuple(middle + (offset * (radius, -radius)).clip(-side / 2.3, side / 2.3))
        if _drawable(centre, (radius, radius)):
            pen.circle(centre, radius, outline=colour, width=2)
        pen.text((4, top), marker.level, colour, stroke_width=2, stroke_fill="white")
    return np.asarray(image)


def release_renderer(env: gymnasium.Env[Any, Any]) -> None:
    """MuJoCo's fails noisily if it lives until Python exits, and gymnasium-robotics keeps the
    frames that imported it, with the first environment in them."""
    if renderer := _mujoco_renderer(env):
        renderer.viewer = None
        renderer._viewers.clear()


def _drawable(*pixels: tuple[float, float]) -> bool:
    """A point behind the camera lies so far out that Pillow would draw towards it for minutes."""
    return all(abs(x) + abs(y) < FURTHEST for x, y in pixels)


def _look_down(env: gymnasium.Env[Any, Any]) -> None:
    """Gymnasium-Robotics' own camera shows only a part of a maze."""
    maze: Any = getattr(env.unwrapped, "maze", None)
    renderer = _mujoco_renderer(env)
    if renderer and renderer.viewer is None and hasattr(maze, "map_width"):
        side = max(maze.map_width, maze.map_length) * maze.maze_size_scaling
        camera = {"lookat": np.zeros(3), "azimuth": 90, "elevation": -90, "distance": 1.25 * side}
        renderer.default_cam_config = camera


def _frame(env: gymnasium.Env[Any, Any]) -> np.ndarray:
    _look_down(env)
    name = type(env.unwrapped).__name__
    try:
        frame = env.render()
    except gymnasium.error.DependencyNotInstalled:
        raise missing_extra(f"Rendering {name}", "render") from None
    except Exception as error:
        if _mujoco_renderer(env):
            raise InputError(
                f"MuJoCo cannot render here ({error}). Without a display, set MUJOCO_GL=egl or "
                "MUJOCO_GL=osmesa."
            ) from None
        if type(env.unwrapped).render is not gymnasium.Env.render:
            raise
        frame = None
    if not (isinstance(frame, np.ndarray) and frame.ndim in (2, 3)):
        raise InputError(f"{name} cannot be shown or recorded: its render() gives no RGB array.")
    return frame.astype(np.uint8)


def _mujoco_renderer(env: gymnasium.Env[Any, Any]) -> Any:
    inner = env.unwrapped
    inner = getattr(inner, "point_env", getattr(inner, "ant_env", inner))
    return getattr(inner, "mujoco_renderer", None)


def _projection(env: gymnasium.Env[Any, Any], size: tuple[int, int]) -> Projection | None:
    if env.has_wrapper_attr("goal_to_pixel"):
        return env.get_wrapper_attr("goal_to_pixel")
    renderer = _mujoco_renderer(env)
    # Only a goal task's goals are known to be places in the scene.
    if not (renderer and env.has_wrapper_attr("compute_reward")):
        return None
    left, right = renderer.viewer.scn.camera
    eye, forward, up = (left.pos + right.pos) / 2, left.forward, left.up
    sideways = np.cross(forward, up)
    focal = size[1] * left.frustum_near / (left.frustum_top - left.frustum_bottom)

    def project(goal: np.ndarray) -> tuple[float, float]:
        ray = np.append(goal, [0, 0])[:3] - eye
        scale = focal / max(float(ray @ forward), 1e-6)
        across = float(ray @ sideways)
        return size[0] / 2 + scale * across, size[1] / 2 - scale * float(ray @ up)

    return project
