"""Rendered frames, with each level's goal and any plan drawn in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rl_coach_lite.core.errors import InputError, missing_extra
from rl_coach_lite.core.protocols import Sketch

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
    for index, marker in enumerate(markers):
        colour, top = COLOURS[index % len(COLOURS)], 4 + 14 * index
        if project and marker.sketch:
            for ends in marker.sketch.edges:
                pen.line([project(point) for point in ends], EDGE)
            pen.line([project(point) for point in marker.sketch.path], colour, 3, "curve")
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
        pen.circle(centre, radius, outline=colour, width=2)
        pen.text((4, top), marker.level, colour, stroke_width=2, stroke_fill="white")
    return np.asarray(image)


def _frame(env: gymnasium.Env[Any, Any]) -> np.ndarray:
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
