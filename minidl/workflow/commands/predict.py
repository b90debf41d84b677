"""`minidl predict`: a saved model's answers for photos and clips."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minidl.data.layouts.listing import all_files, is_image, is_video
from minidl.data.video import UnreadableVideo, Video
from minidl.data.zips import as_folder
from minidl.saving import load_model
from minidl.support.files import PathLike
from minidl.support.terminal import note
from minidl.support.text_tables import one_line
from minidl.training.model import Model
from minidl.workflow.answering import Classifier
from minidl.workflow.clips.answers import Answer
from minidl.workflow.clips.drawing import draw_clip, draw_photo, targets
from minidl.workflow.commands.output import Results
from minidl.workflow.finding.answering import Searcher
from minidl.workflow.finding.finder import Finder


class _File(NamedTuple):
    path: Path
    shown: Path  # which for a zip's member goes through the zip
    inner: Path  # from the folder or zip that was given


def open_model(path: PathLike) -> Model:
    """Load a model file, or the one in a run folder, without what only training needs."""
    path = Path(path).expanduser()
    if path.is_dir() and not (path / "saved_model.pb").exists():
        path = path / "model.keras"
    model = load_model(path, compile=False)
    model.class_names = model.class_names or _listed_classes(path.with_name("labels.txt"), model)
    return model


def _listed_classes(path: Path, model: Model) -> list[str] | None:
    """The names in Teachable Machine's labels.txt, whose lines run "0 Cat", "1 Dog"..."""
    lines = path.read_text("utf-8-sig", "replace").strip().splitlines() if path.is_file() else []
    rows = [line.strip().partition(" ") for line in lines]
    numbers = [str(number) for number in range(model.outputs[0].shape[-1] or 0)]
    fits = [row[0] for row in rows] == numbers and all(row[2] for row in rows)
    return [row[2] for row in rows] if rows and fits else None


def predict(
    model: Model | PathLike,
    *sources: PathLike,
    draw: PathLike | None = None,
    overwrite: bool = False,
    pixel_range: Sequence[float] | None = None,
    preprocess: str | None = None,
    bgr: bool = False,
) -> Iterator[dict[str, Any]]:
    """Answer photos and clips, and all those in folders and zips, in order. Each has its `path`.

    A classifier yields `label`, `probability` and the `probabilities` of all classes. The default
    model of `minidl train` adds `"unfamiliar": True` for an image that is unlike all its training
    images. A finder yields `found`: the `x`, `y` and `probability` of each find, best first.
    A file that cannot be read yields `error`.

    A clip yields such an answer for every frame, with `frame` and `time`, and a `track` in each
    find. Its last answer has `frames`, `duration`, and `segments` or `tracks`, with a `problem`
    if the clip is cut off or damaged.

    `draw` is a file or a folder for copies with the answers drawn on them, and `drawn` names each.

    A model whose pixels were scaled outside it needs to be told how: `pixel_range` is what black
    and white became, or `preprocess` is the mode of Keras's `preprocess_input`. `bgr` is for
    one that was trained on OpenCV's order of colours.
    """
    files = [entry for source in sources for entry in _files(Path(source).expanduser())]
    model = model if isinstance(model, Model) else open_model(model)
    answerer: Classifier | Searcher
    if finder := Finder.of(model):
        if pixel_range or preprocess or bgr:
            raise ValueError("A finder takes no --pixel-range, --preprocess or --bgr.")
        answerer = Searcher(finder)
    else:
        answerer = Classifier(model, pixel_range=pixel_range, preprocess=preprocess, bgr=bgr)
    outs: Sequence[Path | None] = [None] * len(files)
    if draw is not None:
        outs = targets(Path(draw).expanduser(), [(f.path, f.inner) for f in files], overwrite)

    jobs = zip(files, outs, strict=True)
    for are_clips, group in groupby(jobs, lambda job: is_video(job[0].path.name)):
        some = list(group)
        photos = answerer.photos([file.path for file, _ in some])
        for file, out in some:
            if are_clips:
                answers = _clip(answerer, file.path, out)
            elif "error" in (answer := next(photos)) or out is None:
                answers = iter([answer])
            else:
                answers = iter([draw_photo(file.path, answer, out)])
            yield from ({"path": str(file.shown)} | answer for answer in answers)


def _clip(answerer: Classifier | Searcher, path: Path, out: Path | None) -> Iterator[Answer]:
    try:
        answers = answerer.clip(Video(path))
        yield from answers if out is None else draw_clip(path, answers, out)
    except UnreadableVideo as error:
        yield {"error": error.reason}


def _files(source: Path) -> list[_File]:
    if source.is_file() and source.suffix.lower() != ".zip":
        return [_File(source, source, Path(source.name))]
    if not source.exists():
        raise FileNotFoundError(
            f"{source} does not exist. Give an image, a clip, a folder or a zip."
        )
    root = as_folder(source)
    paths = [path for path in all_files(root) if is_image(path.name) or is_video(path.name)]
    if not paths:
        raise ValueError(f"Found no images or clips in {source}.")
    return [_File(path, source / path.relative_to(root), path.relative_to(root)) for path in paths]


def read_and_predict(model: Model, paths: Sequence[Path]) -> Iterator[np.ndarray | str]:
    """For each path, the probability of each class, or the reason why it cannot be read."""
    rows = Classifier(model).read_and_score(paths)
    return (row if isinstance(row, str) else row[:-1] for row in rows)


def command(model: str, images: list[str], **options: Any) -> Results:
    """A line for each image, find, segment or track. Unreadable files make one last error."""
    failures, warned = [], False
    for answer in predict(model, *images, **options):
        if reason := answer.get("error") or answer.get("problem"):
            failures.append(f"{answer['path']}: {reason}.")
        if "warning" in answer and not warned:
            note(f"{answer['path']}: {answer['warning']}")
            warned = True
        if "error" not in answer:
            rows = [] if "frame" in answer else _rows(answer) or [["nothing found"]]
            lines = ("\t".join(map(one_line, [answer["path"], *row])) for row in rows)
            yield answer, "\n".join(lines)
    if failures:
        raise ValueError("\n  ".join([f"{len(failures)} file(s) cannot be read:", *failures]))


def _rows(answer: Answer) -> list[list[str]]:
    """The cells that follow the path."""
    rows = []
    lists = (answer[key] for key in ("segments", "tracks", "found") if key in answer)
    for one in next(lists, [answer]):
        cells = ["{start:.2f} to {end:.2f} s".format(**one)] if "start" in one else []
        if "from" in one:
            cells.append("({:.0f}, {:.0f}) to ({:.0f}, {:.0f})".format(*one["from"], *one["to"]))
        else:
            cells.append(one["label"] if "label" in one else "({x:.0f}, {y:.0f})".format(**one))
        cells.append(f"{one['probability']:.3f}")
        rows.append(cells + ["unfamiliar: unlike all the training images"] * ("unfamiliar" in one))
    return rows
