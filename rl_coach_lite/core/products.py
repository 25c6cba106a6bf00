"""Matrix products for acting, which can give a row of a batch just what it would get alone.

BLAS rounds a product of many rows otherwise than one of a single row, and an episode can amplify
that until it takes another course.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

_row_by_row = ContextVar("row_by_row", default=False)


@contextmanager
def row_by_row() -> Iterator[None]:
    """In this block, no row's product depends on the other rows, to the last bit."""
    token = _row_by_row.set(True)
    try:
        yield
    finally:
        _row_by_row.reset(token)


def dot(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Returns `rows.dot(matrix)`."""
    if _row_by_row.get():
        return np.matmul(rows[..., None, :], matrix)[..., 0, :]
    return rows.dot(matrix)


def convolve(windows: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Applies a kernel of the axes down, across, channel and filter to the windows of images.

    The windows' axes are row, down, across, channel, and then down and across in the window.
    """
    axes = ((4, 5, 3), (0, 1, 2))
    if _row_by_row.get():
        return np.concatenate([np.tensordot(image[None], kernel, axes) for image in windows])
    return np.tensordot(windows, kernel, axes)
