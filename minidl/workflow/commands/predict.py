"""`minidl predict`: a saved model's answers for image files, read as its training images were."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import image_files, read_images
from minidl.data.zips import as_folder
from minidl.formats import interface
from minidl.saving import load_model
from minidl.support.files import PathLike
from minidl.support.text_tables import one_line
from minidl.training.model import Model
from minidl.workflow.commands.output import Results
from minidl.workflow.evaluation import class_scores
from minidl.workflow.recipes.familiarity import with_familiarity
from minidl.workflow.scaling import scaling

_FILES_AT_ONCE = 256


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
    pixel_range: Sequence[float] | None = None,
    preprocess: str | None = None,
    bgr: bool = False,
) -> Iterator[dict[str, Any]]:
    """Answer image files, and all the images in folders and zips, in order.

    Yields `path`, `label`, `probability` and the `probabilities` of all classes. The default model
    of `minidl train` adds `"unfamiliar": True` for an image that is unlike all its training images.
    A file that cannot be read yields `path` and `error`.

    A model whose pixels were scaled outside it needs to be told how: `pixel_range` is what black
    and white became, or `preprocess` is the mode of Keras's `preprocess_input`. `bgr` is for
    one that was trained on OpenCV's order of colours.
    """
    files = [entry for source in sources for entry in _files(Path(source).expanduser())]
    model = model if isinstance(model, Model) else open_model(model)
    results = _read_and_answer(
        model, [path for path, _ in files], pixel_range=pixel_range, preprocess=preprocess, bgr=bgr
    )
    for (_, shown), answer in zip(files, results, strict=True):
        if isinstance(answer, str):
            yield {"path": str(shown), "error": answer}
            continue
        scores, unfamiliar = answer
        names = model.class_names or [str(label) for label in range(len(scores))]
        if len(names) != len(scores):
            raise ValueError(f"The model has {len(scores)} outputs for the class names {names}.")
        yield {
            "path": str(shown),
            "label": names[scores.argmax()],
            "probability": float(scores.max()),
            "probabilities": dict(zip(names, scores.tolist(), strict=True)),
            **({"unfamiliar": True} if unfamiliar else {}),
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
    return (one if isinstance(one, str) else one[0] for one in _read_and_answer(model, paths))


def _read_and_answer(
    model: Model, paths: Sequence[Path], **scaled: Any
) -> Iterator[tuple[np.ndarray, bool] | str]:
    size, options = _reading(model)
    scale = scaling(model, **scaled)
    for start in range(0, len(paths), _FILES_AT_ONCE):
        some = paths[start : start + _FILES_AT_ONCE]
        loaded = read_images(some, size, **options)
        scores = iter(_answers(model, scale(loaded.images)) if len(loaded.kept) else ())
        for path in some:
            yield loaded.unreadable[path] if path in loaded.unreadable else next(scores)


def _reading(model: Model) -> tuple[tuple[int, int], dict[str, str]]:
    """The size and the other arguments of `read_image` that the model was trained with."""
    modes = interface.COLOR_MODES
    shapes = [[symbol.shape for symbol in end] for end in (model.inputs, model.outputs)]
    match shapes:
        case [[(_, int(height), int(width), channels)], [(_, _)]] if channels in modes:
            return (height, width), {"color_mode": modes[channels], **model.preprocessing}
    raise ValueError(
        f"This model takes {shapes[0]} and gives {shapes[1]}. To predict from files it must take "
        "one image of a fixed size, (height, width, channels), and give one score a class."
    )


def _answers(model: Model, images: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """Each image's probabilities, and whether it is unfamiliar. Logits get their activation."""
    from scipy.special import expit, softmax

    if inner := with_familiarity(model):
        outputs, familiarity = inner.predict(images, verbose=0)
    else:
        outputs, familiarity = model.predict(images, verbose=0), np.zeros(len(images))
    if not np.isfinite(outputs).all():
        raise ValueError("The model's outputs are not finite, so its weights are damaged.")
    if _gives_logits(model):
        outputs = expit(outputs) if outputs.shape[1] == 1 else softmax(outputs, axis=1)
    return zip(class_scores(outputs), familiarity.ravel() < 0, strict=True)


def _gives_logits(model: Model) -> bool:
    """Whether the last layer with weights has no sigmoid or softmax after it."""
    program = model.lower([model.inputs[0].shape], training=False)
    after = {program.outputs[0]}
    for step in (step for step in reversed(program.instructions) if step.output in after):
        if step.layer.weights:
            break
        kind = getattr(step.layer, "activation", step.layer.name)
        if kind in ("sigmoid", "softmax"):
            return False
        after.update(step.inputs)
    return True


def command(model: str, images: list[str], **options: Any) -> Results:
    """One line an image. Files that cannot be read make one error, at the end."""
    failures = []
    for answer in predict(model, *images, **options):
        if "error" in answer:
            failures.append(f"{answer['path']}: {answer['error']}.")
        else:
            cells = [answer["path"], answer["label"], f"{answer['probability']:.3f}"]
            cells += ["unfamiliar: unlike all the training images"] * ("unfamiliar" in answer)
            yield answer, "\t".join(map(one_line, cells))
    if failures:
        raise ValueError("\n  ".join([f"{len(failures)} file(s) cannot be read:", *failures]))
