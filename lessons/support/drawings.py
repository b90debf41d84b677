"""The kinds of drawing that the chapters share."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from minidl.workflow.plots import Plot

Lines = Mapping[str, Any]  # a name, and the values of its line
Box = tuple[int, int, int, int]  # top, left, height and width, in cells
Arrow = tuple[str, ...]  # from, to, and perhaps a label above it and a red one below it


def diagram(boxes: Mapping[str, tuple[float, float]], arrows: Iterable[Arrow]) -> Plot:
    """Boxes, each with its text at a place (x, y) in inches, and arrows between them."""
    x, y = np.transpose(list(boxes.values()))
    across, up = (x.min() - 0.8, x.max() + 0.8), (y.min() - 0.4, y.max() + 0.4)
    figure = Plot(np.ptp(across), np.ptp(up))
    axes = figure.add_subplot(xlim=across, ylim=up)
    axes.set_axis_off()
    frame = {"boxstyle": "round,pad=0.4", "facecolor": "#e3eefa", "edgecolor": "#5b87b5"}
    centred: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9}
    drawn = {
        text: axes.text(*at, text.strip(), bbox=frame, **centred) for text, at in boxes.items()
    }
    for start, end, *labels in arrows:
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        style = {"arrowstyle": "-|>", "color": "#555555", **ends}
        axes.annotate("", boxes[end], boxes[start], arrowprops=style, zorder=4)
        middle = np.mean([boxes[start], boxes[end]], axis=0)
        for label, lift, colour in zip(labels, (0.16, -0.18), ("black", "#c0392b"), strict=False):
            axes.text(middle[0], middle[1] + lift, label, color=colour, **centred)
    return figure


def in_a_row(texts: Sequence[str], gap: float) -> Plot:
    """Boxes `gap` inches apart, each with an arrow to the next."""
    return diagram({text: (at * gap, 0) for at, text in enumerate(texts)}, pairwise(texts))


def chart(across: str, panels: Mapping[str, Lines], x: Any = None, log: str = "") -> Plot:
    """Panels of lines against `x`, or against 1, 2, 3... `log` names the logarithmic axes."""
    figure = Plot(3.6 * len(panels) if len(panels) > 1 else 6.2, 3.1)
    for place, (title, lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), place, xlabel=across, ylabel=title)
        for name, values in lines.items():
            places = range(1, len(values) + 1) if x is None else x
            axes.plot(places, values, ".-" if len(values) <= 40 else "-", label=name)
        axes.set(**{f"{axis}scale": "log" for axis in log})
        if x is None:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.25)
        if len(lines) > 1:
            axes.legend(fontsize=8, bbox_to_anchor=(1, 1) if len(lines) > 3 else None)
    return figure


def number_grids(grids: Mapping[str, Any], boxes: Mapping[str, Box] | None = None) -> Plot:
    """Small matrices side by side, with their entries written in. `boxes` frames some cells."""
    matrices = [np.asarray(grid, float) for grid in grids.values()]
    widths = [matrix.shape[1] for matrix in matrices]
    figure = Plot(0.42 * sum(widths) + 0.3 * len(grids), 0.42 * max(map(len, matrices)) + 0.7)
    panels = figure.subplots(1, len(grids), width_ratios=widths, gridspec_kw={"wspace": 0.1})
    for axes, name, matrix in zip(panels, grids, matrices, strict=True):
        reach = 2.2 * np.nanmax(np.abs(matrix)) or 1
        axes.imshow(matrix, cmap="RdBu", vmin=-reach, vmax=reach)
        for row, column in np.argwhere(~np.isnan(matrix)):
            text = f"{round(matrix[row, column], 2) + 0:g}"
            axes.text(column, row, text, ha="center", va="center", fontsize=9)
        if boxes and name in boxes:
            top, left, *size = boxes[name]
            style: Any = {"fill": False, "color": "darkorange", "linewidth": 3, "clip_on": False}
            axes.add_patch(Rectangle((left - 0.5, top - 0.5), *size[::-1], zorder=3, **style))
        axes.set(xticks=[], yticks=[])
        axes.set_title(name, fontsize=10)
    return figure


def valley(paths: Mapping[str, Any], title: str) -> Plot:
    """Paths of (a, b) over the contour lines of the loss (a² + 10 b²) / 2."""
    figure = Plot(6.4, 3.1)
    axes = figure.add_subplot(xlim=(-5, 3), ylim=(-1.8, 1.8), xlabel="a", ylabel="b", title=title)
    a, b = np.meshgrid(np.linspace(-5, 3, 60), np.linspace(-1.8, 1.8, 40))
    axes.contour(a, b, np.sqrt(a**2 + 10 * b**2), 12, colors="lightgrey", linewidths=0.8)
    axes.plot(0, 0, "k*", markersize=10)
    for name, path in paths.items():
        axes.plot(*np.transpose(path), ".-", label=name, linewidth=1)
    if len(paths) > 1:
        axes.legend(loc="upper right", fontsize=8)
    return figure
