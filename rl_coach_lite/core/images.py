"""Decides which leaves of an observation are images, and presents them as networks take them."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.observations import SMALLEST_IMAGE, Field, ObservationLayout

ImageChoice = Literal["auto", "large_bytes"] | tuple[str, ...]
"""Which leaves are images: see `NetworkAgent.images`."""
BYTE_MAXIMUM = 255
SMALLEST_GRID = 5  # cells each way, where the space shows clearly that it is a grid
SMALLEST_DOUBTFUL = 8  # where it could also be a table of measurements
LONGEST_ASPECT = 4  # a longer strip without channels is rather a stack of vectors
_PIXEL_RANGES = ((0, 1), (-1, 1), (0, BYTE_MAXIMUM))


class ImageInput:
    """One leaf of the observation as a network's input, of shape [height, width, channels].

    Stacked frames become channels. Networks divide every image by 255, so a large one of bytes from
    0 to 255 stays as it is. Any other becomes float32, and is stretched to that range by `gain`.
    """

    def __init__(self, layout: ObservationLayout, field: Field, keep_bytes: bool) -> None:
        self.field = field
        self._layout = layout
        self._is_stored_as_bytes = any(field is image for image in layout.images)
        if self._is_stored_as_bytes:
            sides = [axis for axis, length in enumerate(field.shape) if length >= SMALLEST_IMAGE]
        else:
            sides = _sides(field.shape)
        self.axes = sides + [axis for axis in range(len(field.shape)) if axis not in sides]
        """The leaf's axes in the order height, width, and then those that make up the channels."""
        height, width = (field.shape[axis] for axis in sides)
        self.shape = (height, width, field.size // (height * width))

        low, high = (self._arranged(bound[None])[0] for bound in field.bounds())
        self.has_even_bounds = bool((low == low[0, 0]).all() and (high == high[0, 0]).all())
        """Every pixel has the same bounds, though its channels may differ."""
        extent = np.maximum(np.abs(low), np.abs(high)).max((0, 1))
        self.stays_bytes = self._is_stored_as_bytes and (keep_bytes or extent.max() == BYTE_MAXIMUM)
        # Such a bound is often just that of the dtype: MiniGrid's codes end at 10, not at 255.
        self._is_loose = extent >= BYTE_MAXIMUM
        self.adapts = bool(self._is_loose.any()) and not self.stays_bytes
        """Its scale follows the largest value seen: see `adapt`."""
        self._declared = np.where((extent > 0) & (extent < 2**16), extent, 1).astype(np.float32)
        self.gain = BYTE_MAXIMUM / self._declared
        """What each channel is multiplied by."""

    def read(self, rows: np.ndarray) -> np.ndarray:
        """The images in observation rows, as the network takes them."""
        images = self._raw(rows)
        return images if self.stays_bytes else images * self.gain

    def peaks(self, rows: np.ndarray) -> np.ndarray:
        """The largest magnitude in each row, among the channels whose bounds say nothing."""
        return np.abs(self._raw(rows)[..., self._is_loose]).max((1, 2, 3))

    def adapt(self, peak: float) -> None:
        """Scales those channels by the largest of `peaks` so far, or by their bounds until then."""
        largest = np.where(self._is_loose & (peak > 0), np.float32(peak), self._declared)
        self.gain = BYTE_MAXIMUM / largest

    def _raw(self, rows: np.ndarray) -> np.ndarray:
        part = self._layout.pixels(rows) if self._is_stored_as_bytes else self._layout.numbers(rows)
        return self._arranged(part[:, self.field.span])

    def _arranged(self, flat: np.ndarray) -> np.ndarray:
        images = flat.reshape(-1, *self.field.shape)
        images = images.transpose(0, *(axis + 1 for axis in self.axes))
        return images.reshape(-1, *self.shape)


def find_images(
    layout: ObservationLayout, choice: ImageChoice, convolved: Sequence[str] = ()
) -> list[ImageInput]:
    """The leaves that networks see as images. Those stored as bytes always are, and come first.

    Args:
        layout: The observation's.
        choice: "auto" adds every leaf that looks like an image, and a tuple those under its keys.
            "large_bytes" adds none, and leaves the bytes unscaled whatever their bounds.
        convolved: Keys that have a convolutional encoder, whose grids are images too.
    """
    keep_bytes = choice == "large_bytes"
    found = [ImageInput(layout, field, keep_bytes) for field in layout.images]
    if keep_bytes:
        return found
    named = () if isinstance(choice, str) else choice
    for key in named:
        fields = _under(layout, key, layout.fields + layout.images)
        if not any(_is_grid(field) for field in fields):
            raise InputError(
                f"images names {key!r}, which holds no Box or MultiBinary with 2 to 4 axes."
            )
    asked = [field.path for key in named for field in _under(layout, key, layout.fields)]
    asked += [field.path for field in layout.fields if field.name in convolved]
    for field in filter(_is_grid, layout.fields):
        image = ImageInput(layout, field, keep_bytes=False)
        if field.path in asked or (choice == "auto" and _looks_like_image(image)):
            found.append(image)
    return found


def _under(layout: ObservationLayout, key: str, fields: list[Field]) -> list[Field]:
    return layout.under(key, fields) if key else fields


def _is_grid(field: Field) -> bool:
    is_array = isinstance(field.space, spaces.Box | spaces.MultiBinary)
    return is_array and 2 <= len(field.shape) <= 4 and field.size > 0


def _sides(shape: tuple[int, ...]) -> list[int]:
    """The axes of the height and the width. Of four axes, the first counts stacked frames."""
    if len(shape) == 2:
        return [0, 1]
    first, middle, last = shape[-3:]
    # Images tend to be square, and otherwise to have fewer channels than pixels a side.
    channels_first = first != middle and (middle == last or first < last)
    start = len(shape) - 2 if channels_first else len(shape) - 3
    return [start, start + 1]


def _looks_like_image(image: ImageInput) -> bool:
    """In an image, every place measures the same thing. In a table, each column has its own."""
    if not image.has_even_bounds:
        return False
    shorter, longer = sorted(image.shape[:2])
    low, high = image.field.bounds()
    is_float = np.dtype(image.field.space.dtype).kind == "f"
    if len(image.field.shape) > 2:
        is_bounded = math.isfinite(low.min()) and math.isfinite(high.max())
        return shorter >= (SMALLEST_GRID if is_bounded else SMALLEST_DOUBTFUL)
    if longer > LONGEST_ASPECT * shorter:
        return False
    if is_float:
        return (low[0], high[0]) in _PIXEL_RANGES and shorter >= SMALLEST_DOUBTFUL
    return shorter >= SMALLEST_GRID
