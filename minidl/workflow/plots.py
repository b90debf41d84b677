"""Learning curves, confusion matrices and sheets of images.

Each function returns a figure of its own: `savefig` writes it, and a notebook displays it. Nothing
goes through pyplot, so no window opens and the user's backend is left alone.
"""

import io
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from minidl.workflow.curves import Fitted, accuracy_key, as_lists
from minidl.workflow.evaluation import Evaluation

_WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")


class Plot(Figure):
    """A figure that shows itself in a notebook. Its size is in inches."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), dpi=110, layout="constrained")

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with warnings.catch_warnings():
            # A letter that no installed font has is drawn as a box; the script is not at fault.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            super().savefig(*args, **kwargs)

    def png(self) -> bytes:
        """The figure as a PNG file's bytes."""
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()

    _repr_png_ = png


@cache
def _as_text() -> dict[str, Any]:
    """Text properties under which a name is drawn as written, `$` and Chinese included."""
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(font for font in _WIDE_FONTS if font in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": fonts}


def _shorten(text: str, length: int) -> str:
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def plot_curves(history: Fitted, phase_start: int | None = None, title: str = "") -> Plot:
    """Loss and accuracy by epoch. A line marks fine-tuning, after `phase_start` epochs."""
    history = as_lists(history)
    measures = {"loss": "loss"} | ({key: "accuracy"} if (key := accuracy_key(history)) else {})
    figure = Plot(4.5 * len(measures), 3.4)
    panels = figure.subplots(1, len(measures), squeeze=False)[0]
    for axes, (key, name) in zip(panels, measures.items(), strict=True):
        for prefix, split, style in (("", "training", ".-"), ("val_", "validation", ".--")):
            if len(values := history.get(prefix + key, ())):
                axes.plot(range(1, len(values) + 1), values, style, label=split)
        if phase_start:
            axes.axvline(phase_start + 0.5, color="grey", linestyle=":", label="fine-tuning starts")
        axes.set(xlabel="epoch", ylabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.25)
        axes.legend()
    if title:
        figure.suptitle(title, **_as_text())
    return figure


def plot_confusion(evaluation: Evaluation, title: str = "") -> Plot:
    """The confusion matrix: counts as numbers, and each row's shares as shades."""
    names = [_shorten(name, 25) for name in evaluation.class_names]
    side = min(3.2 + 0.35 * len(names), 16)
    size = min(10, 450 / len(names))
    figure = Plot(side, side)
    axes = figure.subplots()
    shares = evaluation.confusion / np.maximum(evaluation.support, 1)[:, None]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ticks, text = range(len(names)), {"fontsize": size, **_as_text()}
    axes.set_xticks(ticks, names, rotation=45, ha="right", rotation_mode="anchor", **text)
    axes.set_yticks(ticks, names, **text)
    axes.set(xlabel="predicted class", ylabel="true class")
    for row, column in np.argwhere((evaluation.confusion > 0) | (len(names) <= 12)):
        colour = "white" if shares[row, column] > 0.55 else "black"
        count = str(evaluation.confusion[row, column])
        axes.text(column, row, count, ha="center", va="center", color=colour, fontsize=size)
    axes.set_title(title, **_as_text())
    return figure


def plot_images(
    images: Sequence[ArrayLike] | np.ndarray,
    captions: Sequence[str] | None = None,
    columns: int = 8,
    title: str = "",
    size: float = 1.4,
) -> Plot:
    """A sheet of images, each `size` inches wide and with its caption.

    RGB images hold 0 to 255. An image of one channel, such as a digit or a feature map, is drawn in
    grey from its own lowest value to its highest.
    """
    captions = [""] * len(images) if captions is None else captions
    if len(captions) != len(images) or not len(images):
        raise ValueError(f"Got {len(images)} images and {len(captions)} captions to draw.")
    columns = min(columns, len(images))
    rows = -(-len(images) // columns)
    lines = max(len(str(caption).splitlines()) for caption in captions)
    tall = size * min(1, max(np.shape(image)[0] / np.shape(image)[1] for image in images))
    width, height = size * columns, (tall + 0.17 * lines) * rows + (0.4 if title else 0)
    figure = Plot(max(width, 0.1 * len(title)), height)
    for place, (image, caption) in enumerate(zip(images, captions, strict=True), start=1):
        pixels = np.asarray(image)
        if pixels.ndim == 3 and pixels.shape[2] == 3:
            pixels = pixels.clip(0, 255).astype(np.uint8)
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(pixels, cmap="gray", interpolation="antialiased")
        axes.set_axis_off()
        text = "\n".join(_shorten(line, 19) for line in str(caption).splitlines())
        axes.set_title(text, fontsize=8, pad=3, **_as_text())
    if title:
        figure.suptitle(title, **_as_text())
    return figure
