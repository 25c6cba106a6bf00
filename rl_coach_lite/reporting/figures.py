"""Draws a report's panels."""

import io
import itertools
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from rl_coach_lite.reporting.curves import Panel
from rl_coach_lite.reporting.runs import Group
from rl_coach_lite.reporting.tables import SHARES

# Paul Tol's schemes, which colour-blind readers can tell apart.
COLOURS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa3377"),
    *("#33bbee", "#999933", "#332288", "#ee99aa", "#777777"),
)
MARKERS = "os^Dv"
WIDTH, HEIGHT = 3.7, 2.6  # inches, of a panel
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
    return COLOURS[group % len(COLOURS)]


def _marker(group: int) -> str:
    return MARKERS[group // len(COLOURS) % len(MARKERS)]


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("once", "Glyph")
        yield


def _draw(axes: Axes, panel: Panel, title: str) -> None:
    for group, x, (middle, low, high, runs) in panel.curves:
        whole, name = runs == runs.max(), f"group-{group}-"
        few = np.count_nonzero(whole) < 3 or group >= len(COLOURS)
        marks = {"marker": _marker(group), "markersize": 4, "markevery": len(x) // 10 + 1}
        line = {"color": colour(group), "gid": f"{name}line"} | (marks if few else {})
        axes.plot(x[whole], middle[whole], linewidth=1.6, **line)  # type: ignore[arg-type]
        if runs.max() > 1:
            band = x[whole], low[whole], high[whole]
            axes.fill_between(*band, color=colour(group), alpha=0.18, lw=0, gid=f"{name}band")
        if not whole.all():
            axes.plot(x, middle, ":", linewidth=1, color=colour(group), gid=f"{name}partial")
    axes.set(title=title, xlabel=panel.axis, xlim=(0, None))
    axes.xaxis.set(major_locator=MaxNLocator(5), major_formatter=EngFormatter(sep=""))
    if panel.measure.column in SHARES:
        axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))


def panel_svg(panel: Panel) -> str:
    """One panel as SVG for a page. Matplotlib escapes its title, which a user may have named."""
    with _styled():
        figure, text = Figure((WIDTH, HEIGHT)), io.StringIO()
        _draw(figure.add_axes((0.17, 0.17, 0.78, 0.72)), panel, panel.measure.title)
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=blank)
    return "<svg" + text.getvalue().partition("<svg")[2]


def picture(groups: Sequence[Group], panels: Sequence[Panel], kind: str) -> bytes:
    """Every panel in one figure: a row for each axis of the scores, and for each level."""

    def row_of(panel: Panel) -> tuple[str, str | None, str]:
        return panel.env, panel.measure.level, panel.axis

    rows = [[p for p in panels if row_of(p) == row] for row in dict.fromkeys(map(row_of, panels))]
    columns, several = max(map(len, rows)), len({panel.env for panel in panels}) > 1
    with _styled():
        size = WIDTH * max(columns, 2), HEIGHT * len(rows) + 0.2 * len(groups) + 0.2
        figure, data = Figure(size, layout="constrained"), io.BytesIO()
        grid = figure.add_gridspec(len(rows), columns)
        for row, column in itertools.product(range(len(rows)), range(columns)):
            for panel in rows[row][column : column + 1]:
                names = panel.env * several, panel.measure.level, panel.measure.title
                title = textwrap.fill(": ".join(filter(None, names)), 40)
                _draw(figure.add_subplot(grid[row, column]), panel, title)
        handles = [Line2D([], [], color=colour(i), marker=_marker(i)) for i in range(len(groups))]
        labels = [f"{group.label} (n = {len(group.runs)})" for group in groups]
        figure.legend(handles, labels, loc="outside upper left", frameon=False)
        figure.savefig(data, format=kind, dpi=110)
    return data.getvalue()
