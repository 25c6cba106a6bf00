"""Action masks, and uniformly random actions that honour them."""

import numpy as np

from rl_coach_lite.core.actions import ActionShape

# The score of a forbidden choice. Finite, so that a row with no choice left stays a number.
FORBIDDEN = np.float32(-1e9)


def masked(scores: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Returns the scores, with `FORBIDDEN` wherever the mask is 0."""
    return scores if mask is None else np.where(mask, scores, FORBIDDEN)


def segments(choices: tuple[int, ...]) -> list[slice]:
    """Returns where each discrete entry's scores lie among all of them."""
    ends = np.cumsum(choices, dtype=int).tolist()
    return [slice(end - count, end) for end, count in zip(ends, choices, strict=True)]


def uniform(
    shape: ActionShape, rows: int, mask: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Returns `rows` actions, drawn uniformly from the allowed ones."""
    actions = np.empty((rows, shape.width), np.float32)
    actions[:, : shape.continuous] = rng.uniform(-1, 1, (rows, shape.continuous))
    if shape.choices:
        scores = masked(rng.random((rows, sum(shape.choices))), mask)
        for column, part in enumerate(segments(shape.choices), shape.continuous):
            actions[:, column] = scores[:, part].argmax(1)
    return actions
