"""What acting code needs beside NumPy, so that export can trace it."""

from typing import Any

import numpy as np


def look_up(table: np.ndarray, indices: Any) -> np.ndarray:
    """`table[indices]`, in a form that can be exported to ONNX.

    Export runs acting code on stand-ins for arrays. NumPy lets a stand-in take over most
    operations, but not the indexing of a real array.

    Args:
        table: The entries, along its first axis.
        indices: An array of integers that were computed from the observation or the directive.

    Example:
        scores = look_up(q_table, inputs[0].argmax(1))
    """
    if isinstance(indices, np.ndarray | np.integer):
        return table.take(indices, 0)
    return indices.look_up_in(table)
