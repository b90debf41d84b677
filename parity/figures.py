"""The report's pictures. Keras is always the wide pale line, and minidl the thin dark one on it."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from minidl.workflow.plots import Plot
from parity.verdict import MEASURES

STYLES: dict[str, dict[str, Any]] = {
    "Keras": {"color": "#e69f00", "linewidth": 4, "alpha": 0.6},
    "minidl": {"color": "#005a9c", "linewidth": 1.3, "marker": "."},
}
EXACT = 1e-17  # where an error of zero is drawn, since a logarithmic axis has no zero


def layer_errors(tables: list[dict[str, Any]]) -> Plot:
    """Every layer's errors, in the order of the model, with a panel for each table."""
    figure = Plot(10, 0.6 + 1.9 * len(tables))
    for axes, table in zip(figure.subplots(len(tables)), tables, strict=True):
        rows = table["rows"]
        for marker, measure in zip("ox+s^", MEASURES, strict=True):
            at = [index for index, row in enumerate(rows) if measure in row["checks"]]
            errors = np.clip([rows[index]["checks"][measure].error for index in at], EXACT, 10)
            size = 6 if len(rows) < 30 else 3
            axes.plot(at, errors, marker, markersize=size, fillstyle="none", label=measure)
        for style, kind in (("--", "output"), (":", "input gradient")):
            allowed = MEASURES[f"{kind} alone"][table["dtype"]]
            axes.axhline(
                allowed, color="#b00020", linestyle=style, label=f"allowed for {kind.split()[-1]}s"
            )
        ticks = np.unique(
            np.linspace(0, len(rows) - 1, 10 if len(rows) < 30 else 7).round()
        ).astype(int)
        axes.set_xticks(ticks, [rows[index]["layer"] for index in ticks], fontsize=8)
        axes.set(yscale="log", ylim=(EXACT / 10, 100), ylabel="relative error")
        axes.set_title(table["title"], loc="left", fontsize=10)
        axes.grid(alpha=0.25)
    _legend(figure, axes, 4)
    return figure


def lockstep(runs: list[dict[str, Any]]) -> Plot:
    """Above, the two losses at each step. Below, their gap, beside Keras's gap from itself."""
    figure = Plot(10, 5.2)
    for (above, below), run in zip(
        figure.subplots(2, len(runs), sharey="row").T, runs, strict=True
    ):
        steps = np.arange(1, len(run["gaps"]) + 1)
        for name, losses in run["losses"].items():
            above.plot(steps, losses, label=name, **STYLES[name])
        above.set_title(run["title"].replace(", ", "\n", 1), fontsize=9)
        gaps = {"minidl from Keras": ("gaps", "k.-"), "Keras from itself": ("keras_gaps", "C7.--")}
        for label, (key, style) in gaps.items():
            below.semilogy(steps, np.maximum.accumulate(run[key]).clip(EXACT), style, label=label)
        below.axhline(run["checks"][0].tolerance, color="#b00020", linestyle="--", label="allowed")
        below.set(xlabel="step")
        for axes, name in ((above, "loss"), (below, "largest gap so far")):
            axes.set(ylabel=name, xticks=steps[1::2])
            axes.grid(alpha=0.25)
            axes.label_outer()
    _legend(figure, above, 5, below)
    return figure


def curves(sides: dict[str, Any], phase_ends: tuple[int, ...]) -> Plot:
    """Every seed of both libraries, epoch by epoch."""
    figure = Plot(10, 5.6)
    panels = figure.subplots(2, 2, sharex=True, sharey="row").flat
    for axes, key in zip(panels, ("loss", "val_loss", "accuracy", "val_accuracy"), strict=True):
        for name, side in sides.items():
            for history in side["histories"]:
                axes.plot(
                    np.arange(len(history[key])) + 1, history[key], label=name, **STYLES[name]
                )
        if len(phase_ends) > 1:
            axes.axvline(phase_ends[0] + 0.5, color="grey", linestyle=":", label="phase 2 starts")
        title = key.replace("val_", "validation ") if "val_" in key else f"training {key}"
        axes.set(title=title, xlabel="epoch" if "accuracy" in key else "")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.25)
    _legend(figure, axes, 3)
    return figure


def _legend(figure: Plot, axes: Any, columns: int, *more: Any) -> None:
    lines = {line.get_label(): line for one in (axes, *more) for line in one.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, fontsize=9)
