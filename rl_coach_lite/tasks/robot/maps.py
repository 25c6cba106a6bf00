"""Reads a user's map: a PNG or PGM, or the YAML of ROS's map server."""

import logging
import math
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import numpy as np
import yaml
from PIL import Image
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from rl_coach_lite.core.config import Share, explain
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.tasks.robot.costmap import BLOCKED, CELL, Costmap

log = logging.getLogger(__name__)
UNKNOWN_GREY = 205  # as ROS's savers write it, though Nav2's own free_thresh would call it free


class _Description(BaseModel, coerce_numbers_to_str=True):
    image: str
    resolution: Annotated[FiniteFloat, Field(gt=0)]
    origin: tuple[FiniteFloat, FiniteFloat, float]
    negate: bool = False
    free_thresh: Share = 0.196
    mode: Literal["trinary", "scale", "raw"] = "trinary"


def load_map(path: str | Path, resolution: float | None = None) -> Costmap:
    """Whatever is not known to be free is blocked."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"The map {path} is a folder. Name its YAML, PNG or PGM file.")
    if path.suffix.lower() in (".yaml", ".yml"):
        if resolution is not None:
            raise InputError(f"{path} gives the map's resolution: leave out the argument.")
        about = _described(path, _read_yaml(path))
        # Savers write the path that the image had on the robot.
        places = path.parent / about.image, path.parent / PureWindowsPath(about.image).name
        path = next(filter(Path.is_file, places), places[0])
    else:
        if resolution is None and path.with_suffix(".yaml").is_file():
            log.warning("%s is read at %g m a pixel. For its own scale, name its YAML.", path, CELL)
        scale = CELL if resolution is None else resolution
        about = _described(path, {"image": path.name, "resolution": scale, "origin": (0, 0, 0)})
    grey, opaque = _read_image(path)
    if about.mode == "raw":
        occupancy = grey / 100
    else:
        occupancy = grey / 255 if about.negate else 1 - grey / 255
    free = opaque & (occupancy < about.free_thresh)
    if about.mode != "raw":
        free &= grey != (255 - UNKNOWN_GREY if about.negate else UNKNOWN_GREY)
    x, y, yaw = about.origin
    cells = np.ascontiguousarray(~free[::-1] * np.uint8(BLOCKED))
    return Costmap(cells, complex(x, y), about.resolution, yaw if math.isfinite(yaw) else 0)


def _read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"The map {path} cannot be read: {error}") from None


def _described(path: Path, settings: Any) -> _Description:
    if not isinstance(settings, dict):
        raise InputError(f"The map {path} must have the keys image, resolution and origin.")
    try:
        return _Description.model_validate({k: v for k, v in settings.items() if v is not None})
    except ValidationError as error:
        raise InputError(f"{path}: {explain('map', error)}") from None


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
