"""`minidl predict`: a saved model's answers for image files, read as its training images were."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import image_files, read_images
from minidl.data.images import CHANNELS
from minidl.data.zips import as_folder
from minidl.saving import load_model
from minidl.support.files import PathLike
from minidl.support.text_tables import one_line
from minidl.training.model import Model
from minidl.training.objective import ending
from minidl.workflow.commands.output import Results
from minidl.workflow.evaluation import class_scores

_FILES_AT_ONCE = 256


def open_model(path: PathLike) -> Model:
    """Load a `.keras` file, or the one in a run folder."""
    path = Path(path).expanduser()
    return load_model(path / "model.keras" if path.is_dir() else path)


def predict(model: Model | PathLike, *sources: PathLike) -> Iterator[dict[str, Any]]:
    """Answer image files, and all the images in folders and zips, in order.

    Yields `path`, `label`, `probability` and the `probabilities` of all classes. A file that cannot
    be read yields `path` and `error`.
    """
    files = [entry for source in sources for entry in _files(Path(source).expanduser())]
    model = model if isinstance(model, Model) else open_model(model)
    results = read_and_predict(model, [path for path, _ in files])
    for (_, shown), scores in zip(files, results, strict=True):
        if isinstance(scores, str):
            yield {"path": str(shown), "error": scores}
            continue
        names = model.class_names or [str(label) for label in range(len(scores))]
        if len(names) != len(scores):
            raise ValueError(f"The model has {len(scores)} outputs for the class names {names}.")
        yield {
            "path": str(shown),
            "label": names[scores.argmax()],
            "probability": float(scores.max()),
            "probabilities": dict(zip(names, scores.tolist(), strict=True)),
        }


def _files(source: Path) -> list[tuple[Path, Path]]:
    """Where each image is, and the path to show, which for a zip's member goes through the zip."""
    if source.is_file() and source.suffix.lower() != ".zip":
        return [(source, source)]
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist. Give an image, a folder or a zip.")
    root = as_folder(source)
    if not (paths := image_files(root)):
        raise ValueError(f"Found no images in {source}.")
    return [(path, source / path.relative_to(root)) for path in paths]


def read_and_predict(model: Model, paths: Sequence[Path]) -> Iterator[np.ndarray | str]:
    """For each path, the probability of each class, or the reason why it cannot be read."""
    size, options = _reading(model)
    for start in range(0, len(paths), _FILES_AT_ONCE):
        some = paths[start : start + _FILES_AT_ONCE]
        loaded = read_images(some, size, **options)
        scores = iter(_probabilities(model, loaded.images) if len(loaded.kept) else ())
        for path in some:
            yield loaded.unreadable[path] if path in loaded.unreadable else next(scores)


def _reading(model: Model) -> tuple[tuple[int, int], dict[str, str]]:
    """The size and the other arguments of `read_image` that the model was trained with."""
    if model.takes_scaled_pixels:
        raise ValueError(
            "This model was trained on pixels that were scaled outside it, so it would misread "
            "files, whose pixels run from 0 to 255. Put the scaling in front of it, as in "
            "Sequential([Input(shape), Rescaling(1 / 255), model]), give that its class_names, "
            "and save it."
        )
    modes = {channels: mode for mode, channels in CHANNELS.items()}
    shapes = [[symbol.shape for symbol in end] for end in (model.inputs, model.outputs)]
    match shapes:
        case [[(_, int(height), int(width), channels)], [(_, _)]] if channels in modes:
            return (height, width), {"color_mode": modes[channels], **model.preprocessing}
    raise ValueError(
        f"This model takes {shapes[0]} and gives {shapes[1]}. To predict from files it must take "
        "one image of a fixed size, (height, width, channels), and give one score a class."
    )


def _probabilities(model: Model, images: np.ndarray) -> np.ndarray:
    """The outputs, put through the sigmoid or softmax that a model of logits leaves to its loss."""
    from scipy.special import expit, softmax

    outputs = model.predict(images, verbose=0)
    if not np.isfinite(outputs).all():
        raise ValueError("The model's outputs are not finite, so its weights are damaged.")
    activation, _ = ending(model.lower([model.inputs[0].shape], training=False))
    if activation is None and not getattr(model.loss, "from_logits", False):
        # The activation, if there is one, lies behind pooling or reshaping.
        are_logits = outputs.min() < 0 or outputs.max() > 1
    else:
        are_logits = activation not in ("sigmoid", "softmax")
    if are_logits:
        outputs = expit(outputs) if outputs.shape[1] == 1 else softmax(outputs, axis=1)
    return class_scores(outputs)


def command(model: str, images: list[str]) -> Results:
    """One line an image. Files that cannot be read make one error, at the end."""
    failures = []
    for answer in predict(model, *images):
        if "error" in answer:
            failures.append(f"{answer['path']}: {answer['error']}.")
        else:
            cells = [answer["path"], answer["label"], f"{answer['probability']:.3f}"]
            yield answer, "\t".join(map(one_line, cells))
    if failures:
        raise ValueError("\n  ".join([f"{len(failures)} file(s) cannot be read:", *failures]))
