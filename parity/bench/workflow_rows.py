"""The rows for the default `minidl train`, and for answering every frame of a clip."""

from collections.abc import Iterator

from parity.bench.row import Entry, Input, Row
from parity.bench.task_rows import PHOTOS, TRANSFER_RUN

_CLIP = Input("1080p.mp4", "workflows.panning_clip", {"frames": 96})
_FINDER = Input("finder.keras", "workflows.untrained_finder")
# Making this run compiles the kernels and fills the cache of features, so it is the warm-up.
_DEFAULT_RUN = Input(
    "default-run",
    "commands.train_run",
    {"photos": PHOTOS.name, "model": "features"},
    inputs=(PHOTOS,),
)


def workflow_rows() -> Iterator[Row]:
    given = {"arguments": ["-m", "minidl", "train", f"{{}}/{PHOTOS.name}"]}
    for name, task, title in (
        ("first", "workflows.WithoutFeatures", "`minidl train`, 200 new photos"),
        ("second", "commands.Command", "`minidl train`, the same photos again"),
    ):
        entry = Entry("minidl", task, given, inputs=(_DEFAULT_RUN,), warm_ups=0)
        yield Row(f"run/train-{name}", "commands", title, [entry], most_rounds=1)

    clip = {"clip": _CLIP.name}
    decode = Entry(
        "baseline", "workflows.decode", clip, "decoding alone", inputs=(_CLIP,), warm_ups=0
    )
    for name, model in (("finder", _FINDER), ("transfer", TRANSFER_RUN)):
        options = clip | {"model": model.name}
        answer = Entry("minidl", "workflows.answer", options, inputs=(_CLIP, model), warm_ups=1)
        title = f"One frame of a 1080p clip, by the {name} model"
        yield Row(f"clip/{name}", "commands", title, [answer, decode], most_rounds=2)
