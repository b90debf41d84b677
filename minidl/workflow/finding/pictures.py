"""The pictures of a finder's report: marked frames, close-ups, and precision against recall."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from minidl.data.images import read_picture
from minidl.data.yolo.scenes import Scene
from minidl.workflow.finding.finder import Finder
from minidl.workflow.finding.scoring import Scores, Searched, centres
from minidl.workflow.plots import Plot
from minidl.workflow.reporting.pages import data_url

_FRAMES, _CLOSE_UPS = 12, 18  # shown; the second is of each kind
_FRAME_SIDE, _CLOSE_UP_SIDE = 960, 128
_CONTEXT = 6  # a close-up's side, in object widths
_COLOURS = {"hit": "#35e0ff", "miss": "#ffdc00", "false find": "#ff3b3b"}

Mark = tuple[str, float, float, float | None]  # its kind, x, y, and the probability of a find


def gather_pictures(
    scenes: Sequence[Scene], names: Sequence[str], scores: Scores, finder: Finder
) -> dict[str, Any]:
    """Everything that the report draws. Frames and close-ups are picked at even steps."""
    marks = [_marks(frame.above(finder.threshold)) for frame in scores.frames]
    frames = []
    for row in _spread(range(len(scenes)), _FRAMES):
        picture = marked(read_picture(scenes[row].frame.path), marks[row], finder)
        kinds = [kind for kind, *_ in marks[row]]
        counts = {kind: kinds.count(kind) for kind in _COLOURS}
        frames.append({"path": names[row], "picture": _url(picture), "counts": counts})

    close_ups: dict[str, list[dict[str, Any]]] = {kind: [] for kind in _COLOURS}
    for kind, cards in close_ups.items():
        found = [(row, mark) for row, some in enumerate(marks) for mark in some if mark[0] == kind]
        for row, (_, x, y, probability) in _spread(found, _CLOSE_UPS):
            picture = read_picture(scenes[row].frame.path)
            half = _CONTEXT / 2 * finder.sizes.object_width / finder.sizes.zoom(*picture.size)
            part = picture.crop((x - half, y - half, x + half, y + half))
            url = _url(part.resize((_CLOSE_UP_SIDE, _CLOSE_UP_SIDE)))
            cards.append({"path": names[row], "picture": url, "probability": probability})
    curve = data_url(plot_precision(scores, finder.threshold).png(), "png")
    return {"frames": frames, "close_ups": close_ups, "curve": curve}


def marked(picture: Image.Image, marks: Sequence[Mark], finder: Finder) -> Image.Image:
    """A smaller copy, with a ring for a hit, a square for a miss and a diamond for a false find."""
    zoom = min(_FRAME_SIDE / max(picture.size), 1)
    radius = max(zoom * finder.sizes.object_width / finder.sizes.zoom(*picture.size), 14)
    picture = picture.resize([max(round(side * zoom), 1) for side in picture.size])
    pen = ImageDraw.Draw(picture)
    for kind, x, y, _ in marks:
        sides, turn = {"hit": (32, 0), "miss": (4, 0), "false find": (4, 45)}[kind]
        circle = (x * zoom, y * zoom, radius)
        pen.regular_polygon(circle, sides, turn, outline=_COLOURS[kind], width=3)
    return picture


def plot_precision(scores: Scores, threshold: float) -> Plot:
    """Precision against recall as the threshold falls, with a dot at the chosen one."""
    _, precision, recall = scores.curve()
    chosen, figure = scores.at(threshold), Plot(4.6, 3.4)
    axes = figure.subplots()
    axes.plot(recall, precision)
    axes.plot(chosen["recall"], chosen["precision"], "o", label=f"threshold {threshold:.2f}")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return figure


def _marks(frame: Searched) -> list[Mark]:
    finds: list[Mark] = [
        ("hit" if hit >= 0 else "false find", x, y, probability)
        for (x, y, probability), hit in zip(frame.peaks.tolist(), frame.hit, strict=True)
    ]
    return finds + [("miss", x, y, None) for x, y in centres(frame.missed).tolist()]


def _spread(items: Sequence[Any], most: int) -> list[Any]:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]


def _url(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=82, comment=b"")
    return data_url(file.getvalue(), "jpeg")
