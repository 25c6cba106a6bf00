"""`Costmap`: a grid of obstacles with its place in the plane.

Points of the plane are complex numbers, x + y * 1j, so that turning one is a multiplication.
"""

import cmath
from dataclasses import dataclass, replace

import cv2
import numpy as np

DEFAULT_CELL = 0.03  # metres
FREE = 0
BLOCKED = 255
_FRACTION_BITS = 4  # of the corners that OpenCV draws
_HALF_CELL = 0.5 + 0.5j


@dataclass(frozen=True)
class Costmap:
    """A grid whose cells are `FREE` or `BLOCKED`. Everything outside it is blocked."""

    cells: np.ndarray
    """Bytes, whose columns run along x and whose rows run along y."""
    origin: complex = 0
    """The outer corner of the first cell."""
    cell: float = DEFAULT_CELL
    """A cell's side in metres."""
    yaw: float = 0
    """The angle by which the grid is turned about its origin."""

    @staticmethod
    def filled(low: complex, high: complex, value: int) -> "Costmap":
        """A map of the rectangle between two corners, with `value` in every cell."""
        size = (high - low) / DEFAULT_CELL
        return Costmap(np.full((round(size.imag), round(size.real)), value, np.uint8), low)

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        """Points as column + row * 1j, with whole numbers at the cells' centres."""
        return (points - self.origin) / cmath.rect(self.cell, self.yaw) - _HALF_CELL

    def to_points(self, cells: np.ndarray) -> np.ndarray:
        """The inverse of `to_cells`."""
        return (cells + _HALF_CELL) * cmath.rect(self.cell, self.yaw) + self.origin

    def paint(self, corners: np.ndarray, value: int) -> None:
        """Fills a convex polygon."""
        _fill_polygon(self.cells, self.to_cells(corners), value)

    def blocks(self, corners: np.ndarray) -> bool:
        """Whether a convex polygon covers any cell that is not free."""
        corners = self.to_cells(corners)
        columns = corners.real.tolist()
        rows = corners.imag.tolist()
        left = round(min(columns))
        top = round(min(rows))
        height = round(max(rows)) - top + 1
        width = round(max(columns)) - left + 1
        window = self.cells[top : top + height, left : left + width]
        if left < 0 or top < 0 or window.shape != (height, width):
            return True
        if not cv2.countNonZero(window):
            return False
        covered = np.zeros((height, width), np.uint8)
        _fill_polygon(covered, corners - complex(left, top), BLOCKED)
        return bool(cv2.countNonZero(covered & window))

    def blurred(self, spacing: float) -> "Costmap":
        """A copy for sampling at `spacing` metres, which would otherwise step over thin walls."""
        side = 2 * int(spacing / self.cell / 2 + 0.25) + 1
        return replace(self, cells=cv2.blur(self.cells, (side, side)))

    def view(self, top_left: complex, right: complex, pixels: int) -> np.ndarray:
        """A square picture of the map from above.

        Args:
            top_left: The centre of the picture's first pixel.
            right: The way from one pixel to the next in its row.
            pixels: The picture's side.
        """
        scale = cmath.rect(self.cell, self.yaw)
        start = (top_left - self.origin) / scale - _HALF_CELL
        step = right / scale
        matrix = np.array([[step.real, step.imag, start.real], [step.imag, -step.real, start.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            self.cells, matrix, (pixels, pixels), flags=flags, borderValue=(BLOCKED,)
        )


def _fill_polygon(image: np.ndarray, corners: np.ndarray, value: int) -> None:
    pairs = np.rint((corners * 2**_FRACTION_BITS).view(float)).astype(np.int32).reshape(-1, 2)
    cv2.fillConvexPoly(image, pairs, (value,), shift=_FRACTION_BITS)
