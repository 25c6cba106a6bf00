"""Draws a report's panels with Matplotlib."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from rl_coach_lite.core.protocols import Sketch
from rl_coach_lite.environments.drawing import COLOURS as LEVEL_COLOURS
from rl_coach_lite.environments.plan_drawing import EDGE, all_points, in_plane, leg_colours
from rl_coach_lite.reporting.curves import Curve, Panel
from rl_coach_lite.reporting.runs import Group
from rl_coach_lite.reporting.tables import SHARES

# Paul Tol's schemes, which colour-blind readers can tell apart.
COLOURS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa3377"),
    *("#33bbee", "#999933", "#332288", "#ee99aa", "#777777"),
)
MARKERS = "os^Dv"
PANEL_WIDTH = 3.7  # inches
PANEL_HEIGHT = 2.6
_STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "rl_coach_lite",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}


def colour(group: int) -> str:
    """The colour of the group with this index."""
    return COLOURS[group % len(COLOURS)]


def _marker(group: int) -> str:
    return MARKERS[group // len(COLOURS) % len(MARKERS)]


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("once", "Glyph")
        yield


def _draw_curve(axes: Axes, curve: Curve) -> None:
    """A solid line and a band where all runs have data, and a dotted line where only some have."""
    middle, low, high, runs = curve.estimate
    complete = runs == runs.max()
    x = curve.x[complete]
    color = colour(curve.group)
    id_prefix = f"group-{curve.group}-"  # the page's checkboxes hide a group by it

    style: dict[str, Any] = {"color": color, "gid": f"{id_prefix}line", "linewidth": 1.6}
    shares_its_colour = curve.group >= len(COLOURS)
    if len(x) < 3 or shares_its_colour:
        style.update(marker=_marker(curve.group), markersize=4, markevery=len(curve.x) // 10 + 1)
    axes.plot(x, middle[complete], **style)
    if runs.max() > 1:
        axes.fill_between(
            x, low[complete], high[complete], color=color, alpha=0.18, lw=0, gid=f"{id_prefix}band"
        )
    if not complete.all():
        axes.plot(curve.x, middle, ":", linewidth=1, color=color, gid=f"{id_prefix}partial")


def _draw_panel(axes: Axes, panel: Panel, title: str) -> None:
    for curve in panel.curves:
        _draw_curve(axes, curve)
    axes.set(title=title, xlabel=panel.axis, xlim=(0, None))
    axes.xaxis.set(major_locator=MaxNLocator(5), major_formatter=EngFormatter(sep=""))
    if panel.measure.column in SHARES:
        axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))


def panel_svg(panel: Panel) -> str:
    """One panel as SVG for a page. Matplotlib escapes its title, which a user may have named."""
    with _styled():
        figure = Figure((PANEL_WIDTH, PANEL_HEIGHT))
        _draw_panel(figure.add_axes((0.17, 0.17, 0.78, 0.72)), panel, panel.measure.title)
        return _svg(figure)


def plan_svgs(plan: Sketch) -> list[str]:
    """An SVG for each situation that a plan leads through, with its graph and its route."""
    legs = [plan, *plan.later]
    everywhere = all_points(plan)
    svgs = []
    for number, (leg, color) in enumerate(
        zip(legs, leg_colours(plan, LEVEL_COLOURS[0]), strict=True)
    ):
        with _styled():
            figure = Figure((PANEL_WIDTH, PANEL_HEIGHT))
            axes = figure.add_axes((0.1, 0.1, 0.85, 0.79))
            axes.update_datalim(everywhere)  # so that all panels show the same area
            _draw_leg(axes, leg, color)
            if leg.situation:
                when = f"After change {number}" if number else "At the start"
                axes.set_title(f"{when}: situation {leg.situation}")
            svgs.append(_svg(figure))
    return svgs


def _draw_leg(axes: Axes, leg: Sketch, color: str) -> None:
    # One line with gaps makes a much smaller file than a line for each edge.
    gaps = np.full((len(leg.edges), 1, 2), np.nan)
    edges = np.concatenate([in_plane(leg.edges), gaps], 1).reshape(-1, 2)
    axes.plot(*edges.T, color=EDGE, linewidth=0.6)
    path = in_plane(leg.path)
    axes.plot(*path.T, color=color, linewidth=2)
    axes.plot(*path[0], "o", color=color)
    axes.plot(*path[-1], "*", color=color, markersize=12)
    axes.set_aspect("equal", "datalim")
    axes.grid(False)


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=no_metadata)
    return "<svg" + text.getvalue().partition("<svg")[2]


def picture(groups: Sequence[Group], panels: Sequence[Panel], file_format: str) -> bytes:
    """Every panel in one figure: a row for each axis of the scores, each side and each level."""
    rows: dict[tuple[str | None, ...], list[Panel]] = {}
    for panel in panels:
        row_key = (panel.env, panel.measure.level, panel.measure.side, panel.axis)
        rows.setdefault(row_key, []).append(panel)
    columns = max(map(len, rows.values()))
    several_envs = len({panel.env for panel in panels}) > 1
    width = PANEL_WIDTH * max(columns, 2)
    height = PANEL_HEIGHT * len(rows) + 0.2 * len(groups) + 0.2  # with the legend

    data = io.BytesIO()
    with _styled():
        figure = Figure((width, height), layout="constrained")
        grid = figure.add_gridspec(len(rows), columns)
        for row, row_panels in enumerate(rows.values()):
            for column, panel in enumerate(row_panels):
                title = _full_title(panel, with_env=several_envs)
                _draw_panel(figure.add_subplot(grid[row, column]), panel, title)
        handles = [Line2D([], [], color=colour(i), marker=_marker(i)) for i in range(len(groups))]
        labels = [f"{group.label} (n = {len(group.runs)})" for group in groups]
        figure.legend(handles, labels, loc="outside upper left", frameon=False)
        figure.savefig(data, format=file_format, dpi=110)
    return data.getvalue()


def _full_title(panel: Panel, with_env: bool) -> str:
    names = [panel.measure.level, panel.measure.title]
    if with_env:
        names.insert(0, panel.env)
    return textwrap.fill(": ".join(name for name in names if name), 40)
