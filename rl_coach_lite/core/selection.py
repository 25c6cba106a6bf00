"""`Selection`: the part of an observation that one level's networks see."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.images import ImageInput, find_images
from rl_coach_lite.core.observations import Field, ObservationLayout
from rl_coach_lite.core.spaces import choices


class Selection:
    """Turns observation rows into a level's inputs: one vector, and any images.

    In the vector, discrete entries become one-hot, and bytes are scaled to [0, 1].

    Args:
        layout: The observation's.
        observes: The level's keys, slices and columns. None is everything but `hidden`.
        hidden: Keys that the level does not see unless `observes` names them.
        images: The leaves that count as images. By default just the large ones of bytes.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        observes: Sequence[str | int] | None,
        hidden: Sequence[str],
        images: Sequence[ImageInput] | None = None,
    ) -> None:
        self._layout = layout
        if images is None:
            images = find_images(layout, "large_bytes")
        if observes is None:
            columns = np.setdiff1d(layout.columns([""]), layout.columns(hidden))
        else:
            columns = layout.columns(observes)
        self.image_inputs = [image for image in images if self._sees(image, observes, columns)]
        """The level's inputs after the vector."""
        self.image_fields = [image.field for image in self.image_inputs]
        for field in self.image_fields:
            columns = columns[~np.isin(columns, self._columns_of(field))]

        plain: list[int] = []
        scales: list[float] = []
        hot: list[int] = []
        values: list[int] = []
        field_at = [field for field in layout.fields for _ in range(field.size)]
        scale_of = {field.path: _scale(field) for field in layout.fields}
        for column in columns.tolist():
            field = field_at[column]
            if isinstance(field.space, spaces.Discrete | spaces.MultiDiscrete):
                first, count = (int(part[column - field.start]) for part in choices(field.space))
                hot += [column] * count
                values += range(first, first + count)
            else:
                plain.append(column)
                scales.append(scale_of[field.path])

        self.plain = None if plain == list(range(layout.width)) else np.array(plain, int)
        """The columns with which the vector starts. None for the whole row."""
        self.scales = np.array(scales, np.float32) if set(scales) - {1} else None
        """What each of them is multiplied by. None if that is 1 throughout."""
        self.hot = np.array(hot, int)
        """The column that each of the vector's other entries looks at."""
        self.values = np.array(values, np.float32)
        """The value of that column at which the entry is 1."""
        self._origins = plain + hot

    def vector(self, observation: np.ndarray) -> np.ndarray:
        """The vector of each observation row."""
        numbers = self._layout.numbers(observation)
        vector = numbers if self.plain is None else numbers.take(self.plain, 1)
        if self.scales is not None:
            vector = vector * self.scales
        if self.hot.size:
            return np.concatenate([vector, numbers.take(self.hot, 1) == self.values], 1)
        return vector

    def images(self, observation: np.ndarray) -> list[np.ndarray]:
        """Each image of the observation rows, as [rows, height, width, channels]."""
        return [image.read(observation) for image in self.image_inputs]

    def locate(self, key: str) -> list[tuple[int, tuple[int, ...]]]:
        """The inputs that hold an observation key: 0 with the vector's columns, then any images."""
        places: list[tuple[int, tuple[int, ...]]] = []
        columns = np.flatnonzero(np.isin(self._origins, self._layout.columns([key])))
        if columns.size:
            places.append((0, tuple(columns.tolist())))
        for number, field in enumerate(self.image_fields, 1):
            if not key or field.is_under(key):
                places.append((number, ()))
        return places

    def _sees(
        self, image: ImageInput, observes: Sequence[str | int] | None, columns: np.ndarray
    ) -> bool:
        """Whether the level sees a whole image. A slice of a small one stays in the vector."""
        if observes is None:
            return bool(np.isin(self._columns_of(image.field), columns).all())
        return any(isinstance(key, str) and image.field.is_under(key) for key in observes)

    def _columns_of(self, field: Field) -> np.ndarray:
        """Its columns among the numbers. An image that is stored as bytes has none."""
        if any(field is image for image in self._layout.images):
            return np.zeros(0, int)
        return np.arange(field.start, field.span.stop)


def _scale(field: Field) -> float:
    if isinstance(field.space, spaces.Box) and field.space.dtype == np.uint8:
        return 1 / float(field.bounds()[1].max(initial=1))
    return 1
