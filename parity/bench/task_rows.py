"""The rows beyond a network's own steps: files, whole commands, first runs, and more data."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from parity.bench.conditions import KEEP_FREED_MEMORY
from parity.bench.model_rows import keras_entries
from parity.bench.row import Entry, Input, Row


def _jpegs(count: int, height: int, width: int) -> Input:
    options = {"count": count, "height": height, "width": width}
    return Input(f"{count}-jpegs-{width}x{height}", "inputs.jpegs", options)


_EXPORT = Input("yolo-export", "inputs.yolo_export", {"frames": 50})
_CROPS = Input("ball-crops", "inputs.ball_crops")
PHOTOS = Input("batters", "inputs.batters", {"per_class": 40})
TRANSFER_RUN, _CNN_RUN = (
    Input(f"{m}-run", "commands.train_run", {"photos": PHOTOS.name, "model": m}, inputs=(PHOTOS,))
    for m in ("transfer", "cnn")
)
_PREDICT_B0 = (
    "import numpy, minidl; "
    "minidl.applications.EfficientNetB0(weights=None).predict(numpy.ones((1, 224, 224, 3)))"
)


def _in_both(task: str, *inputs: Input, **options: Any) -> list[Entry]:
    return [
        Entry(side, f"everyday.{task}", {"library": side, **options}, inputs=inputs, warm_ups=1)
        for side in ("minidl", "keras")
    ]


def _file_rows() -> Iterator[Row]:
    for name, title, photos in (
        ("small-jpegs", "1,000 JPEGs of 320×240", _jpegs(1000, 240, 320)),
        ("large-jpegs", "32 JPEGs of 12 megapixels", _jpegs(32, 3000, 4000)),
    ):
        entries = _in_both("read_folder", photos, photos=photos.name)
        yield Row(f"io/{name}", "io", f"Reading {title}", entries, most_rounds=3)

    cut = Entry("minidl", "everyday.cut_crops", {"export": _EXPORT.name}, inputs=(_EXPORT,))
    decode = replace(cut, side="baseline", task="everyday.decode_frames", variant="decoding alone")
    yield Row("io/crops", "io", "Cropping 50 frames of 1920×1080", [cut, decode], most_rounds=3)

    entries = [
        Entry("minidl", "with_minidl.augment", {}),
        *keras_entries("with_keras.augment", {}, ()),
        Entry("torch", "with_torch.augment", {}, environment=KEEP_FREED_MEMORY),
    ]
    yield Row("io/augment", "io", "Five augmentations of 32 images, 224×224", entries)

    for name, network, title in (("ball", "ball", "the ball CNN"), ("b0", "b0-scratch", "B0")):
        for task, doing in (("save", "Saving"), ("load", "Loading")):
            entries = _in_both(task, network=network)
            yield Row(f"io/{task}-{name}", "io", f"{doing} {title}", entries, "files", 3)


def _python(*arguments: str | Input, warm_ups: int = 1, first_ever: bool = False) -> Entry:
    words = [f"{{}}/{one.name}" if isinstance(one, Input) else one for one in arguments]
    inputs = tuple(one for one in arguments if isinstance(one, Input))
    given = {"arguments": words, "first_ever": first_ever}
    return Entry("minidl", "commands.Command", given, inputs=inputs, warm_ups=warm_ups)


def _command_rows() -> Iterator[Row]:
    def row(name: str, title: str, rounds: int, *entries: Entry) -> Row:
        return Row(name, "commands", title, list(entries), most_rounds=rounds)

    numpy = replace(_python("-c", "import numpy"), side="baseline", variant="`import numpy`")
    yield row("start/import", "`import minidl`", 1000, _python("-c", "import minidl"), numpy)
    yield row("start/help", "`minidl --help`", 1000, _python("-m", "minidl", "--help"), numpy)

    ours, theirs = (
        _python(Input(f"ball_{side}.py", "inputs.ball_script", {"library": side}), _CROPS)
        for side in ("minidl", "keras")
    )
    keras = [
        replace(entry, warm_ups=0)
        for entry in keras_entries(theirs.task, theirs.options, theirs.inputs)
    ]
    yield row("run/ball-script", "A Keras ball script, imports swapped", 2, ours, *keras)
    lesson, first = ("-m", "lessons.ball_cnn"), partial(_python, warm_ups=0, first_ever=True)
    yield row("run/ball-lesson", "The ball lesson", 2, _python(*lesson))
    title = "The ball lesson's first run ever, and the Keras script"
    yield row("first/ball", title, 1, first(*lesson), *keras)
    cached = replace(_python("-c", _PREDICT_B0), side="baseline", variant="kernels cached")
    yield row("first/b0", "B0's first prediction ever", 1, first("-c", _PREDICT_B0), cached)

    for name, run in (("train", TRANSFER_RUN), ("train-cnn", _CNN_RUN)):
        model = run.options["model"]
        # Making the run folder is the same command, so it serves as the warm-up.
        entry = _python("-m", "minidl", "train", PHOTOS, "--model", model, warm_ups=0)
        title = f"`minidl train --model {model}`, 200 photos"
        yield row(f"run/{name}", title, 1, replace(entry, inputs=(run,)))
    for what, command, *arguments in (
        ("200 photos", "check", PHOTOS),
        ("the test split", "evaluate", TRANSFER_RUN),
        ("200 photos", "predict", TRANSFER_RUN, PHOTOS),
        ("two runs", "compare", _CNN_RUN, TRANSFER_RUN),
        ("the transfer run", "report", TRANSFER_RUN),
        ("50 frames", "crops", _EXPORT),
    ):
        entry = _python("-m", "minidl", command, *arguments)
        yield row(f"run/{command}", f"`minidl {command}`, {what}", 1, entry)
    export = _python("-m", "minidl", "export", _CNN_RUN, "model.tflite", warm_ups=0)
    export = replace(export, package="tensorflow")
    yield row("run/export", "`minidl export`, the CNN to TFLite", 1, export)


def _data_rows() -> Iterator[Row]:
    def entry(side: str, variant: str, photos: Input, **options: Any) -> Entry:
        given = {"photos": photos.name, **options}
        return Entry(side, "scaling.read_and_train", given, variant, inputs=(photos,), warm_ups=1)

    few, many = _jpegs(300, 240, 320), _jpegs(3000, 240, 320)
    entries = [entry("minidl", "3,000", many, size=64), entry("baseline", "300", few, size=64)]
    title = "Reading and one epoch, per image: ten times the images"
    yield Row("scale/tenfold", "scaling", title, entries, most_rounds=3)
    entries = [
        entry("minidl", "disk cache", many, size=256),
        entry("baseline", "in memory", many, size=256, all_in_memory=True),
    ]
    title = "Reading and one epoch, per image: 590 MB, past the memory budget"
    yield Row("scale/disk", "scaling", title, entries, most_rounds=1)


def task_rows() -> list[Row]:
    return [*_data_rows(), *_file_rows(), *_command_rows()]
