"""The page: Gradio's controls, and what each of them does."""

import base64
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from minidl.data.layouts.listing import is_video
from minidl.workflow.demo.panels import FILES, Moment, Panels, html
from minidl.workflow.demo.review import Review
from minidl.workflow.run.folder import write_bytes

Updates = dict[Any, Any]  # a new value for each of some controls
_REFRESH = 0.4  # seconds between the frames that are shown while a clip is answered
_QUIET: dict[str, Any] = {"show_progress": "hidden"}


def build_page(panels: Panels, scratch: Path) -> gr.Blocks:
    """`scratch` is a folder for the frames of clips and of the camera."""
    with gr.Blocks(title="minidl demo", analytics_enabled=False) as page:
        gr.HTML(panels.heading())
        photo = gr.State()  # the file that is on show
        with gr.Tab("Try it"):
            _try_it(panels, photo, scratch)
        if panels.inside.layers:
            with gr.Tab("Look inside") as tab:
                _look_inside(panels, photo, tab)
        if panels.review:
            with gr.Tab("Labels") as tab:
                _labels(panels, panels.review, tab)
    return page


def _problem(error: Exception, file: Path | None = None) -> str:
    """Gradio's own pop-ups would read a name in the message as HTML."""
    message = str(error).replace(str(file), file.name) if file else str(error)
    return html("problem", message=message)


def _slider(label: str, last: int, **options: Any) -> gr.Slider:
    return gr.Slider(1, max(last, 2), 1, step=1, label=label, buttons=[], **options)


def _try_it(panels: Panels, photo: gr.State, scratch: Path) -> None:
    moments = gr.State([])
    with gr.Row():
        with gr.Column(scale=1, min_width=260):
            with gr.Tab("Photo or clip"):
                upload = gr.File(show_label=False, elem_id="upload")
            with gr.Tab("Camera"):
                script = (FILES / "camera.js").read_text(encoding="utf-8")
                camera = gr.HTML(html("camera"), js_on_load=script, elem_id="camera")
        with gr.Column(scale=3, min_width=300):
            clip = gr.HTML(elem_id="clip")
            moment = _slider("Step through the clip", 2, visible=False, elem_id="moment")
            answer = gr.HTML(panels.invitation(), elem_id="answer")
    no_clip = {clip: "", moments: [], moment: gr.update(visible=False)}

    latest: dict[str | None, object] = {}  # for each visit, what it last gave the model

    def dropped(name: str, request: gr.Request) -> Iterator[Updates]:
        """A clip that is still being answered gives way to whatever comes next."""
        latest[request.session_hash] = mine = object()
        yield from takewhile(lambda _: latest[request.session_hash] is mine, answered(Path(name)))

    def answered(path: Path) -> Iterator[Updates]:
        yield no_clip | {upload: None, photo: None, answer: html("waiting")}
        try:
            if is_video(path.name):
                yield from watch(path)
            else:
                yield {answer: panels.photo(path), photo: path}
        except (ValueError, OSError) as error:
            yield {clip: "", answer: _problem(error, path)}

    def watch(path: Path) -> Iterator[Updates]:
        shown_at = 0.0
        for so_far, panel in panels.clip(path, Path(tempfile.mkdtemp(dir=scratch))):
            if time.monotonic() > shown_at + _REFRESH:
                yield {clip: panel, answer: panels.photo(*so_far[-1], in_full=False)}
                shown_at = time.monotonic()
        slider = gr.update(visible=len(so_far) > 1, maximum=max(len(so_far), 2), value=1)
        yield {clip: panel, moments: so_far, moment: slider} | step_to(so_far, 1)

    def step_to(kept: list[Moment], number: int | None) -> Updates:
        if not kept:
            return gr.skip()
        chosen = kept[int(np.clip(number or 1, 1, len(kept))) - 1]
        return {answer: panels.photo(*chosen), photo: chosen.path}

    def filmed(frame: gr.EventData, request: gr.Request) -> Updates:
        latest[request.session_hash] = path = scratch / f"camera{hash(request.session_hash)}.jpg"
        write_bytes(path, base64.b64decode(frame.jpeg))
        return no_clip | {answer: panels.photo(path), photo: path}

    outputs = [upload, clip, moment, moments, answer, photo]
    upload.upload(
        dropped, upload, outputs, trigger_mode="multiple", concurrency_limit=None, **_QUIET
    )
    moment.input(step_to, [moments, moment], [answer, photo], trigger_mode="always_last", **_QUIET)
    # While one frame is being answered, Gradio drops those that follow it.
    camera.input(filmed, None, outputs[1:], trigger_mode="once", **_QUIET)


def _look_inside(panels: Panels, photo: gr.State, tab: gr.Tab) -> None:
    count = len(panels.inside.layers)
    layer = _slider("Layer, from the first to the last", count, elem_id="layer")
    with gr.Row(elem_classes="buttons"):
        earlier, deeper = gr.Button("← Earlier", min_width=90), gr.Button("Deeper →", min_width=90)
    maps = gr.HTML(elem_id="maps")

    def show(path: Path | None, number: int | None) -> str:
        if path is None:
            return html("no_photo")
        return panels.maps(path, int(np.clip(number or 1, 1, count)) - 1)

    earlier.click(None, layer, layer, js="number => Math.max(number - 1, 1)")
    deeper.click(None, layer, layer, js=f"number => Math.min(number + 1, {count})")
    events = [tab.select, layer.change]
    gr.on(events, show, [photo, layer], maps, trigger_mode="always_last", **_QUIET)


def _labels(panels: Panels, review: Review, tab: gr.Tab) -> None:
    if not review.doubts:
        gr.HTML(html("no_doubts"))
        return
    place = gr.State(0)
    with gr.Row():
        with gr.Column(scale=3, min_width=300):
            card = gr.HTML(elem_id="doubt")
        with gr.Column(scale=2, min_width=260):
            keep = gr.Button("Keep", variant="primary")
            with gr.Group():
                other = gr.Dropdown(review.classes, label="The right class", elem_id="other")
                relabel = gr.Button("Relabel")
            exclude = gr.Button("Exclude")
            with gr.Row(elem_classes="buttons"):
                back, skip = (gr.Button(s, size="md", min_width=90) for s in ("← Back", "Next →"))
            gr.HTML(panels.next_training())

    def act(action: str, at: int, label: str) -> Updates:
        doubt = review.doubts[at]
        try:
            if action in (labels := {"keep": doubt.label, "relabel": label, "exclude": ""}):
                if action == "relabel" and not label:
                    raise ValueError("Choose the right class first.")
                review.choose(doubt, labels[action])
            choices = review.choices()
        except (ValueError, OSError) as error:
            return {card: _problem(error)}
        if action in ("back", "next"):
            at = (at + (1 if action == "next" else -1)) % len(choices)
        else:  # on to the next open one, if there is any
            onward = [*range(at, len(choices)), *range(at)]
            at = next((index for index in onward if choices[index] is None), at)
        panel = panels.doubt(review, at, choices)
        return {place: at, card: panel, other: review.doubts[at].looks_like}

    buttons = {"keep": keep, "relabel": relabel, "exclude": exclude, "back": back, "next": skip}
    events = {"open": tab.select} | {action: button.click for action, button in buttons.items()}
    for action, event in events.items():
        event(partial(act, action), [place, other], [place, card, other], **_QUIET)
