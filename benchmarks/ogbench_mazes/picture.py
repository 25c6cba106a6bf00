"""Draws the graph of a `Logs_Planner` run over the maze that its logs came from.

    python picture.py experiments/teleport pointmaze-teleport-v0 ../../docs/pictures/logs.png

Landmarks are logged observations, so the first two entries of each say where it is. The walls are
drawn for the reader: the planner never saw them.
"""

import argparse

import gymnasium
import matplotlib.pyplot as plt
import ogbench  # noqa: F401  (registers the mazes)
from matplotlib.collections import LineCollection

from rl_coach_lite.runs.trained import Trained


def draw(axes, run, name):
    """One run's landmarks, hops and jumps."""
    graph = Trained(run, None).weights[0]
    maze = gymnasium.make(name).unwrapped
    rows, columns = maze.maze_map.shape
    left, bottom = maze.ij_to_xy((-0.5, -0.5))
    right, top = maze.ij_to_xy((rows - 0.5, columns - 0.5))
    extent = (left, right, bottom, top)
    axes.imshow(maze.maze_map, cmap="Greys", vmax=5, origin="lower", extent=extent)

    places = graph["graph/landmarks"][:, :2]
    hops = places[graph["graph/hops"][:, :2]]
    jumps = places[graph["graph/jumps"][:, :2]]
    axes.add_collection(LineCollection(hops, color="C0", linewidth=0.8, label="hops"))
    if len(jumps):
        axes.add_collection(LineCollection(jumps, color="C1", linewidth=0.4, label="jumps"))
    axes.scatter(*places.T, s=7, color="black", zorder=3, label="landmarks")
    axes.set_title(name)
    axes.set_axis_off()
    axes.legend(loc="lower center", ncols=3, frameon=False, borderaxespad=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", metavar="RUN MAZE", help="a panel for each")
    parser.add_argument("picture")
    args = parser.parse_args()
    panels = len(args.pairs) // 2
    figure, grid = plt.subplots(1, panels, figsize=(5.5 * panels, 4.4), squeeze=False)
    for panel, run, name in zip(grid[0], args.pairs[::2], args.pairs[1::2], strict=True):
        draw(panel, run, name)
    figure.tight_layout()
    figure.savefig(args.picture, dpi=100, bbox_inches="tight")
