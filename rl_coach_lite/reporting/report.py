"""A report in each of its formats."""

import base64
import csv
import io
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.version import VERSION
from rl_coach_lite.reporting import curves, figures
from rl_coach_lite.reporting.logs import as_cell
from rl_coach_lite.reporting.runs import Group, differing
from rl_coach_lite.reporting.takes import Take

FORMATS = (".html", ".png", ".svg", ".pdf", ".csv")
ROLLOUT_SIDE = 320  # pixels
SLOWEST_ROLLOUT, FASTEST_ROLLOUT = 8, 25  # frames a second


def render(groups: Sequence[Group], suffix: str) -> bytes:
    panels = list(curves.panels(groups))
    if suffix == ".html":
        return _page(groups, panels).encode(errors="replace")
    if not panels:
        raise InputError("These runs have logged no episode or evaluation yet.")
    if suffix == ".csv":
        header = "group", "env", "level", "measure", "axis", "at", "iqm", "low", "high", "runs"
        rows = (
            [groups[group].label, env, measure.level, measure.title, axis, *point]
            for env, measure, axis, lines in panels
            for group, x, estimate in lines
            for point in zip(x.tolist(), *(values.tolist() for values in estimate), strict=True)
        )
        return to_csv([header, *rows])
    return figures.picture(groups, panels, suffix[1:])


def to_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_cell, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _page(groups: Sequence[Group], panels: Sequence[curves.Panel]) -> str:
    tasks: dict[str, dict[str | None, list[curves.Panel]]] = {}
    for panel in panels:
        tasks.setdefault(panel.env, {}).setdefault(panel.measure.level, []).append(panel)
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters.update(
        svg=figures.panel_svg, colour=figures.colour, gif=_gif, score=curves.describe_final
    )
    source = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    configured = [group for group in groups if any(run.settings for run in group.runs)]
    return templates.from_string(source).render(
        version=VERSION,
        groups=groups,
        finals=[curves.final(group) for group in groups],
        swept=next((run.score for group in groups for run in group.runs if run.score), None),
        tasks=tasks,
        configured=configured,
        settings={
            path: [_values(group, path) for group in configured]
            for path in differing(run for group in groups for run in group.runs)
        },
    )


def _values(group: Group, path: str) -> str:
    return ", ".join(dict.fromkeys(str(run.settings.get(path, "-")) for run in group.runs))


def _gif(take: Take) -> str:
    frames, data = [Image.fromarray(frame) for frame in take.frames], io.BytesIO()
    for frame in frames:
        frame.thumbnail((ROLLOUT_SIDE, ROLLOUT_SIDE))
    first, *others = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    shown = 1000 / float(np.clip(take.fps, SLOWEST_ROLLOUT, FASTEST_ROLLOUT))
    durations = [shown] * len(others) + [1000]
    first.save(data, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
    return f"data:image/gif;base64,{base64.b64encode(data.getvalue()).decode()}"
