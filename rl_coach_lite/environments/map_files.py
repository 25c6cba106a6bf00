"""Reads a user's map: a PNG or PGM, or the YAML of ROS's map server."""

import json
import logging
import math
import re
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import numpy as np
import yaml
from PIL import Image
from pydantic import BaseModel, Field, FiniteFloat, ValidationError, field_validator

from rl_coach_lite.core.config import Share, explain
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.costmap import BLOCKED, DEFAULT_CELL, Costmap

log = logging.getLogger(__name__)
UNKNOWN_GREY = 205  # as ROS's savers write it, though Nav2's own free_thresh would call it free
# ROS's parser takes these, and PyYAML does not: OpenCV's header, and tabs before a key.
_NOT_YAML = re.compile(r"^%YAML:.*|^ *\t[ \t]*", re.MULTILINE)


class _MapSettings(BaseModel, coerce_numbers_to_str=True):
    """The keys of a map's YAML file that matter here."""

    image: str
    resolution: Annotated[FiniteFloat, Field(gt=0)]
    origin: tuple[FiniteFloat, FiniteFloat, float]  # gmapping writes NaN as the yaw
    negate: bool = False
    free_thresh: Share = 0.196
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @field_validator("mode", mode="before")
    @classmethod
    def _in_any_case(cls, mode: Any) -> Any:
        return mode.lower() if isinstance(mode, str) else mode


def load_map(path: str | Path, resolution: float | None = None) -> Costmap:
    """Reads a map file. Whatever is not known to be free is blocked.

    Args:
        path: A YAML file, or a bare image.
        resolution: Metres a pixel, for a bare image.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"The map {path} is a folder. Name its YAML, PNG or PGM file.")
    if path.suffix.lower() in (".yaml", ".yml"):
        if resolution is not None:
            raise InputError(f"{path} gives the map's resolution: leave out the argument.")
        settings = _validated(path, _read_yaml(path))
        image = _find_image(path.parent, settings.image)
    else:
        settings = _settings_of_bare_image(path, resolution)
        image = path
    is_free = _free_pixels(image, settings)
    cells = np.ascontiguousarray(~is_free[::-1] * np.uint8(BLOCKED))  # an image's top row is last
    x, y, yaw = settings.origin
    return Costmap(cells, complex(x, y), settings.resolution, yaw if math.isfinite(yaw) else 0)


def _read_yaml(path: Path) -> Any:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        return yaml.safe_load(_NOT_YAML.sub("", text).replace("\t", " "))
    except (OSError, UnicodeError, yaml.YAMLError) as error:
        raise InputError(f"The map {path} cannot be read: {error}") from None


def _validated(path: Path, data: Any) -> _MapSettings:
    if not isinstance(data, dict):
        raise InputError(f"The map {path} must have the keys image, resolution and origin.")
    given = {str(key).lower(): value for key, value in data.items() if value is not None}
    try:
        return _MapSettings.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{path}: {explain('map', error)}") from None


def _settings_of_bare_image(path: Path, resolution: float | None) -> _MapSettings:
    if resolution is None:
        resolution = DEFAULT_CELL
        if path.with_suffix(".yaml").is_file():
            log.warning(
                "%s is read at %g m a pixel. For its own scale, name its YAML.", path, resolution
            )
    return _validated(path, {"image": path.name, "resolution": resolution, "origin": (0, 0, 0)})


def _find_image(folder: Path, name: str) -> Path:
    """Savers write the path that the image had on the robot, so it is also sought by its name."""
    as_written = folder / name
    beside_yaml = folder / PureWindowsPath(name).name
    if beside_yaml.is_file() and not as_written.is_file():
        return beside_yaml
    return as_written


def _free_pixels(image: Path, settings: _MapSettings) -> np.ndarray:
    grey, is_opaque = _read_image(image)
    if settings.mode == "raw":
        return is_opaque & (grey / 100 < settings.free_thresh)
    if settings.negate:
        occupancy = grey / 255
        is_known = grey != 255 - UNKNOWN_GREY
    else:
        occupancy = 1 - grey / 255
        is_known = grey != UNKNOWN_GREY
    return is_opaque & is_known & (occupancy < settings.free_thresh)


def _read_image(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's grey from 0 to 255, and whether it is opaque."""
    try:
        with Image.open(path) as image:
            if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
                return np.rint(np.asarray(image) / 257), np.array(True)
            pixels = np.asarray(image.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"The map's image {path} cannot be read: {error}") from None
    return pixels[..., :3].mean(2, np.float32), pixels[..., 3] == 255
