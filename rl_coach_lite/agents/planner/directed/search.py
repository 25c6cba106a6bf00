"""Shortest paths by SciPy, which is imported at the first search to keep a worker's start fast."""

from typing import Any

import numpy as np


def costs_from(
    sources: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    costs: np.ndarray,
    nodes: int,
    **options: Any,
) -> np.ndarray:
    """The least cost from each source to each node. `options` go to SciPy's `dijkstra`.

    No two edges may have the same start and end.
    """
    from scipy.sparse import csgraph, csr_array

    edges = csr_array((costs, (starts.astype(np.int32), ends.astype(np.int32))), (nodes, nodes))
    return csgraph.dijkstra(edges, indices=sources, **options)
