"""Renders a report: as an HTML page, a picture, or a CSV table of its curves."""

import base64
import io
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.version import VERSION
from rl_coach_lite.reporting import curves, figures
from rl_coach_lite.reporting.logs import csv_text
from rl_coach_lite.reporting.runs import Group, differing
from rl_coach_lite.reporting.takes import Take

FORMATS = (".html", ".png", ".svg", ".pdf", ".csv")
ROLLOUT_SIDE = 320  # pixels
SLOWEST_ROLLOUT = 8  # frames a second
FASTEST_ROLLOUT = 25
LAST_FRAME_MILLISECONDS = 1000


def render(groups: Sequence[Group], suffix: str) -> bytes:
    """The contents of a report's file, whose `suffix` is one of `FORMATS`."""
    panels = list(curves.panels(groups))
    if suffix == ".html":
        return _page(groups, panels).encode(errors="replace")
    if not panels:
        raise InputError("These runs have logged no episode or evaluation yet.")
    if suffix == ".csv":
        return _curves_csv(groups, panels)
    return figures.picture(groups, panels, suffix.removeprefix("."))


def _curves_csv(groups: Sequence[Group], panels: Sequence[curves.Panel]) -> bytes:
    rows: list[list[Any]] = [
        ["group", "env", "level", "measure", "axis", "at", "iqm", "low", "high", "runs"]
    ]
    for panel in panels:
        for curve in panel.curves:
            label = groups[curve.group].label
            names = [label, panel.env, panel.measure.level, panel.measure.title, panel.axis]
            columns = [column.tolist() for column in (curve.x, *curve.estimate)]
            rows.extend([*names, *point] for point in zip(*columns, strict=True))
    return csv_text(rows)


def _page(groups: Sequence[Group], panels: Sequence[curves.Panel]) -> str:
    by_env_and_level: dict[str, dict[str | None, list[curves.Panel]]] = {}
    for panel in panels:
        by_env_and_level.setdefault(panel.env, {}).setdefault(panel.measure.level, []).append(panel)
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters.update(
        svg=figures.panel_svg,
        plan_svgs=figures.plan_svgs,
        colour=figures.colour,
        gif=_gif,
        score=curves.describe_final,
    )
    source = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    configured = [group for group in groups if any(run.settings for run in group.runs)]
    return templates.from_string(source).render(
        version=VERSION,
        groups=groups,
        finals=[curves.final(group) for group in groups],
        swept=next((run.score for group in groups for run in group.runs if run.score), None),
        tasks=by_env_and_level,
        configured=configured,
        settings={
            path: [_setting_values(group, path) for group in configured]
            for path in differing(run for group in groups for run in group.runs)
        },
    )


def _setting_values(group: Group, path: str) -> str:
    """The distinct values that a setting has in the group's runs."""
    return ", ".join(dict.fromkeys(str(run.settings.get(path, "-")) for run in group.runs))


def _gif(take: Take) -> str:
    """An episode as a small looping GIF, in a data URL."""
    frames = [Image.fromarray(frame) for frame in take.frames]
    for frame in frames:
        frame.thumbnail((ROLLOUT_SIDE, ROLLOUT_SIDE))
    first, *others = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    milliseconds = 1000 / float(np.clip(take.fps, SLOWEST_ROLLOUT, FASTEST_ROLLOUT))
    durations = [milliseconds] * len(others) + [LAST_FRAME_MILLISECONDS]
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
    return f"data:image/gif;base64,{base64.b64encode(data.getvalue()).decode()}"
