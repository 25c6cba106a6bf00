"""Draws a planner's graph, and its route through the situations that lie ahead."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from rl_coach_lite.core.protocols import Sketch

FURTHEST = 20_000  # pixels
EDGE = "#74c0fc"  # of the graph
LATER_COLOURS = ("#2f9e44", "#1c4ed8", "#e64980", "#8c5a2b", "#495057")  # of the later situations
LANE = 3  # pixels from a route to its line, so that the way there and the way back both show
LEGEND_HEIGHT = 18  # pixels
MAP_MARGIN = 12  # pixels

Pixel = tuple[float, float]
Projection = Callable[[np.ndarray], Pixel]
"""From a goal to its column and row in the frame."""


def leg_colours(sketch: Sketch, first: str) -> list[str]:
    """A colour for the present situation, which is `first`, and one for each later one."""
    return [first, *itertools.islice(itertools.cycle(LATER_COLOURS), len(sketch.later))]


def draw_plan(pen: Any, sketch: Sketch, colour: str, project: Projection) -> None:
    """Draws the present graph and the whole route, with a number where the situation changes."""
    for ends in sketch.edges:
        pixels = [project(point) for point in ends]
        if is_drawable(*pixels):
            pen.line(pixels, EDGE, 1)
    colours = leg_colours(sketch, colour)
    for leg, leg_colour in reversed(list(zip(sketch.later, colours[1:], strict=True))):
        _draw_path(pen, [project(point) for point in leg.path], leg_colour, LANE)
    _draw_path(pen, [project(point) for point in sketch.path], colour, 0)
    for number, leg in enumerate(sketch.later, 1):
        _draw_number(pen, project(leg.path[0]), number, colours[number])


def draw_legend(pen: Any, sketch: Sketch, colour: str, top: int) -> None:
    """Names the present situation and then each later one, in a line of `LEGEND_HEIGHT`."""
    row = top + LEGEND_HEIGHT / 2
    colours = leg_colours(sketch, colour)
    text = f"situation {sketch.situation}"
    pen.text((4, row), text, colour, anchor="lm")
    column = 4 + pen.textlength(text)
    for number, leg in enumerate(sketch.later, 1):
        _draw_number(pen, (column + 16, row), number, colours[number])
        pen.text((column + 27, row), leg.situation, colours[number], anchor="lm")
        column += 27 + pen.textlength(leg.situation)


def map_projection(sketch: Sketch, left: int, side: int) -> Projection:
    """Fits the plan's first two dimensions into a square at the top of the frame."""
    flat = all_points(sketch)
    middle = (flat.min(0) + flat.max(0)) / 2
    scale = (side - 2 * MAP_MARGIN) / (np.ptp(flat, axis=0).max() or 1)

    def project(goal: np.ndarray) -> Pixel:
        x, y = (in_plane(goal) - middle) * scale
        return left + side / 2 + x, side / 2 - y

    return project


def all_points(sketch: Sketch) -> np.ndarray:
    """The points of all the plan's graphs and routes, `in_plane`."""
    parts = [part for leg in (sketch, *sketch.later) for part in (leg.edges, leg.path)]
    return np.concatenate([in_plane(part).reshape(-1, 2) for part in parts])


def in_plane(points: np.ndarray) -> np.ndarray:
    """The first two dimensions of points, with 0 for a second that they lack."""
    return np.concatenate([points, np.zeros_like(points)], -1)[..., :2]


def is_drawable(*pixels: Pixel) -> bool:
    """A point behind the camera lies so far out that Pillow would draw towards it for minutes."""
    return all(abs(x) + abs(y) < FURTHEST for x, y in pixels)


def _draw_path(pen: Any, pixels: list[Pixel], colour: str, lane: int) -> None:
    """Draws a line through `pixels`, this far to their right."""
    points = np.array(pixels, float)
    if lane and len(points) > 1:
        headings = np.gradient(points, axis=0)
        headings /= np.linalg.norm(headings, axis=1, keepdims=True) + 1e-9
        points += lane * headings[:, ::-1] * (-1, 1)
    for ends in itertools.pairwise(points.tolist()):
        if is_drawable(*ends):
            pen.line(list(map(tuple, ends)), colour, 2 if lane else 3)


def _draw_number(pen: Any, centre: Pixel, number: int, colour: str) -> None:
    if is_drawable(centre):
        pen.circle(centre, 7, colour, "white")
        pen.text(centre, str(number), "white", anchor="mm")
