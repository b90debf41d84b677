"""A chapter's results. Pictures are saved, and in a notebook they also appear below their cell."""

import io
import sys
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from minidl.support.terminal import say
from minidl.support.text_tables import text_table
from minidl.workflow.plots import Plot

# No widget library and no server, so that the same slider works in a notebook and on a page.
SLIDER = """<div class="slider"><label>Drag to change {label}:
<input type="range" min="0" max="{last}" value="{start}" style="width:16em;vertical-align:middle"
oninput="this.closest('div').querySelectorAll('img').forEach(
(frame, at) => frame.style.display = at == this.value ? 'block' : 'none')"></label>{frames}</div>"""
FRAME = '<img alt="{}" style="display:{};max-width:100%" src="data:image/png;base64,{}">'


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, with three decimals for each float."""
    cells = [
        [f"{one:.3f}" if isinstance(one, float | np.floating) else one for one in row]
        for row in rows
    ]
    say(text_table(header, cells))


def show(figure: Plot, path: Path) -> None:
    png = figure.png()
    path.write_bytes(png)
    _display({"image/png": b64encode(png).decode()})


def slider(label: str, frames: Mapping[Any, Plot], path: Path, start: int = 0) -> None:
    """One figure for each value of `label`, first shown at number `start`. Saved as a GIF."""
    pngs = [figure.png() for figure in frames.values()]
    first, *others = (Image.open(io.BytesIO(png)).convert("RGB") for png in pngs)
    first.save(path, save_all=True, append_images=others, duration=900, loop=0)
    tags = ""
    for at, (value, png) in enumerate(zip(frames, pngs, strict=True)):
        shown = "block" if at == start else "none"
        tags += FRAME.format(escape(f"{label}: {value}"), shown, b64encode(png).decode())
    html = SLIDER.format(label=escape(label), last=len(pngs) - 1, start=start, frames=tags)
    _display({"text/html": html})


def _display(content: dict[str, str]) -> None:
    if "ipykernel" in sys.modules:
        from IPython.display import display

        display(content, raw=True)
