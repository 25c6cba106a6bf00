"""The part of an observation that one level's networks see."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.spaces import choices


class Selection:
    """Discrete entries become one-hot, and bytes are scaled to [0, 1]."""

    def __init__(
        self, layout: ObservationLayout, observes: Sequence[str | int] | None, hidden: Sequence[str]
    ) -> None:
        self._layout = layout
        if observes is None:
            columns = np.setdiff1d(layout.columns([""]), layout.columns(hidden))
            self.image_fields = layout.images
        else:
            columns = layout.columns(observes)
            keys = [key for key in observes if isinstance(key, str)]
            self.image_fields = [f for f in layout.images if any(f.is_under(key) for key in keys)]
        plain, scales, hot = [], [], []
        values: list[int] = []
        for column in columns.tolist():
            field = next(f for f in layout.fields if f.start <= column < f.span.stop)
            if isinstance(field.space, spaces.Discrete | spaces.MultiDiscrete):
                first, count = (int(part[column - field.start]) for part in choices(field.space))
                hot += [column] * count
                values += range(first, first + count)
            else:
                plain.append(column)
                scales.append(1 / max(field.bounds()[1].max(), 1) if _is_bytes(field.space) else 1)
        self.plain = None if plain == list(range(layout.width)) else np.array(plain, int)
        self.scales = np.array(scales, np.float32) if set(scales) - {1} else None
        self._origins = plain + hot
        self.hot, self.values = np.array(hot, int), np.array(values, np.float32)

    def vector(self, observation: np.ndarray) -> np.ndarray:
        numbers = self._layout.numbers(observation)
        vector = numbers if self.plain is None else numbers.take(self.plain, 1)
        if self.scales is not None:
            vector = vector * self.scales
        if self.hot.size:
            return np.concatenate([vector, numbers.take(self.hot, 1) == self.values], 1)
        return vector

    def locate(self, key: str) -> list[tuple[int, tuple[int, ...]]]:
        """See `Task.locate`."""
        columns = np.flatnonzero(np.isin(self._origins, self._layout.columns([key]))).tolist()
        images = [(i, ()) for i, f in enumerate(self.image_fields, 1) if not key or f.is_under(key)]
        return [(0, tuple(columns)), *images] if columns else list(images)

    def images(self, observation: np.ndarray) -> list[np.ndarray]:
        return [self._layout.image(observation, field) for field in self.image_fields]


def _is_bytes(space: spaces.Space[np.ndarray]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8
