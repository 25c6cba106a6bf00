"""A grid of obstacles with its place in the plane."""

import cmath
from dataclasses import dataclass

import cv2
import numpy as np

CELL = 0.03  # metres
FREE, BLOCKED = 0, 255
FRACTION_BITS = 4  # of the corners that OpenCV draws


@dataclass(frozen=True)
class Costmap:
    """Columns run along x and rows along y. Everything outside is blocked."""

    cells: np.ndarray
    origin: complex = 0  # the outer corner of the first cell
    cell: float = CELL
    yaw: float = 0

    @staticmethod
    def filled(low: complex, high: complex, value: int) -> "Costmap":
        size = (high - low) / CELL
        return Costmap(np.full((round(size.imag), round(size.real)), value, np.uint8), low)

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        """As column + row * 1j, with whole numbers at the cells' centres."""
        return (points - self.origin) / cmath.rect(self.cell, self.yaw) - (0.5 + 0.5j)

    def to_points(self, cells: np.ndarray) -> np.ndarray:
        return (cells + (0.5 + 0.5j)) * cmath.rect(self.cell, self.yaw) + self.origin

    def paint(self, corners: np.ndarray, value: int) -> None:
        """Fills a convex polygon."""
        _fill(self.cells, self.to_cells(corners), value)

    def blocks(self, corners: np.ndarray) -> bool:
        """Whether a convex polygon covers any cell that is not free."""
        corners = self.to_cells(corners)
        columns, rows = corners.real.tolist(), corners.imag.tolist()
        left, top = round(min(columns)), round(min(rows))
        height, width = round(max(rows)) - top + 1, round(max(columns)) - left + 1
        window = self.cells[top : top + height, left : left + width]
        if left < 0 or top < 0 or window.shape != (height, width):
            return True
        if not cv2.countNonZero(window):
            return False
        covered = np.zeros((height, width), np.uint8)
        _fill(covered, corners - complex(left, top), BLOCKED)
        return bool(cv2.countNonZero(covered & window))

    def blurred(self, metres: float) -> "Costmap":
        """For sampling at that spacing, which would otherwise step over thin walls."""
        side = 2 * int(metres / self.cell / 2 + 0.25) + 1
        return Costmap(cv2.blur(self.cells, (side, side)), self.origin, self.cell, self.yaw)

    def view(self, first: complex, right: complex, pixels: int) -> np.ndarray:
        """A square picture from above. `first` is the centre of its top left pixel, and `right` the
        way to the next one."""
        scale = cmath.rect(self.cell, self.yaw)
        start, step = (first - self.origin) / scale - (0.5 + 0.5j), right / scale
        matrix = np.array([[step.real, step.imag, start.real], [step.imag, -step.real, start.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            self.cells, matrix, (pixels, pixels), flags=flags, borderValue=(BLOCKED,)
        )


def _fill(image: np.ndarray, corners: np.ndarray, value: int) -> None:
    pairs = np.rint((corners * 2**FRACTION_BITS).view(float)).astype(np.int32).reshape(-1, 2)
    cv2.fillConvexPoly(image, pairs, (value,), shift=FRACTION_BITS)
