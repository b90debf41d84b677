"""The simplest classifier: average each class into a prototype, and answer with the nearest."""

import argparse
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lessons.options import lesson_parser
from minidl.data import ImageSet, stratified_split
from minidl.data.crops import cut_crops
from minidl.data.yolo.description import find_description
from minidl.support.files import writable_folder
from minidl.support.terminal import say
from minidl.support.text_tables import text_table
from minidl.workflow.commands.exits import clear_errors
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.prototype import PrototypeClassifier

ANIMALS = ["cat", "dog", "rabbit"]
TRAIN = [
    ("cat", (0.9, 0.8, 0.4)),
    ("cat", (0.8, 0.7, 0.5)),
    ("dog", (0.7, 0.5, 0.8)),
    ("dog", (0.6, 0.4, 0.9)),
    ("rabbit", (0.5, 0.9, 0.3)),
    ("rabbit", (0.4, 0.8, 0.2)),
]
VALID = [
    ("cat", (0.85, 0.75, 0.45)),
    ("dog", (0.65, 0.45, 0.85)),
    ("rabbit", (0.45, 0.85, 0.25)),
    ("dog", (0.82, 0.72, 0.42)),
]
ERRORS_SHOWN = 8


def toy() -> None:
    """Three numbers for each animal: small enough to check by hand."""
    x_train, y_train = [x for _, x in TRAIN], [ANIMALS.index(name) for name, _ in TRAIN]
    x_valid, y_valid = [x for _, x in VALID], [ANIMALS.index(name) for name, _ in VALID]

    say("1. A toy. Training is one average for each class:")
    classifier = PrototypeClassifier(x_train, y_train)
    means = zip(ANIMALS, classifier.prototypes, strict=True)
    say(text_table(["prototype", "x1", "x2", "x3"], [[name, *rounded(x)] for name, x in means]))

    say("\nThe L1 distance adds up the absolute differences. The nearest prototype wins:")
    names = [f"{name} ({', '.join(rounded(x))})" for name, x in VALID]
    report(names, y_valid, classifier.distances(x_valid), ANIMALS, listed=range(len(VALID)))


def real_images(images: ImageSet, out: Path) -> None:
    """The same steps, where a sample is every pixel of an image and a prototype is a picture."""
    from minidl.workflow.plots import plot_confusion, plot_images

    classes = images.class_names
    x_train, y_train = images.arrays("train")
    x_valid, y_valid = images.arrays("validation")
    say(f"\n2. Real images: {len(y_train)} to average and {len(y_valid)} to validate on.")
    for remark in images.remarks:
        say(remark)
    classifier = PrototypeClassifier(x_train, y_train)
    distances = classifier.distances(x_valid) / x_valid[0].size
    wrong = np.flatnonzero(distances.argmin(axis=1) != y_valid)
    wrong = wrong[:: len(wrong) // ERRORS_SHOWN + 1]  # a few, from across the classes
    files = np.array(images.names)[images.splits == "validation"]
    names = [f"{classes[label]} ({file})" for label, file in zip(y_valid, files, strict=True)]
    say("Some of the errors, with their mean distance for each pixel value:" if len(wrong) else "")
    scores = report(names, y_valid, distances, classes, listed=wrong)
    commonest = np.bincount(y_train).argmax()
    say(f"Always answering {classes[commonest]} would score {np.mean(y_valid == commonest):.3f}.")

    plot_images(classifier.prototypes, classes, columns=5).savefig(out / "prototypes.png")
    plot_confusion(scores).savefig(out / "confusion_matrix.png")
    if len(wrong):
        captions = [f"{classes[y_valid[i]]} → {classes[scores.predicted[i]]}" for i in wrong]
        plot_images(x_valid[wrong], captions, columns=4).savefig(out / "errors.png")
    else:
        (out / "errors.png").unlink(missing_ok=True)  # an earlier run's
    say(f"The pictures are in {out}")


def report(
    names: list[str],
    labels: ArrayLike,
    distances: np.ndarray,
    classes: list[str],
    listed: Iterable[int],
) -> Evaluation:
    """Print the distances of the `listed` samples, then the confusion matrix, score and errors."""
    scores = Evaluation(labels, distances.argmin(axis=1), classes)
    if rows := [[names[i], *rounded(distances[i]), classes[scores.predicted[i]]] for i in listed]:
        say(text_table(["sample", *classes, "nearest"], rows))
    say(f"\n{scores.confusion_table()}\n\nValidation {scores.headline()}")
    errors = Counter(
        zip(scores.labels[~scores.correct], scores.predicted[~scores.correct], strict=True)
    )
    pairs = [f"{classes[a]} -> {classes[b]} ({n})" for (a, b), n in errors.most_common(5)]
    say(f"Errors: {errors.total()}. {', '.join(pairs)}{', ...' if len(errors) > 5 else ''}")
    return scores


def rounded(values: Iterable[float]) -> list[str]:
    return [f"{value:.2f}" for value in values]


def load_images(options: argparse.Namespace) -> ImageSet:
    """scikit-learn's handwritten digits, of 8x8 pixels, unless --data names other images."""
    splitting = {"group_by": options.group_by, "seed": options.seed}
    if options.data is None:
        from sklearn.datasets import load_digits

        digits = load_digits()
        splits = stratified_split(digits.target, seed=options.seed)
        names = [f"image {index}" for index in range(len(splits))]
        return ImageSet(
            digits.images.astype(np.uint8), digits.target, list("0123456789"), splits, names
        )
    if find_description(options.data):
        return cut_crops(options.data, ball_class=options.ball_class, **splitting)
    return ImageSet.from_folder(options.data, 64, **splitting)


@clear_errors()
def main(arguments: list[str] | None = None) -> None:
    parser = lesson_parser("prototype_baseline", __doc__)
    add = parser.add_argument
    add("--data", help="a folder or zip with a folder for each class, or a YOLO export")
    add("--ball-class", default="ball", metavar="NAME", help="an export's name for the ball")
    add("--group-by", metavar="PATTERN", help='split afresh: "prefix", "folder" or a regex')
    options = parser.parse_args(arguments)
    if options.data is None and (options.group_by or options.ball_class != "ball"):
        parser.error("--group-by and --ball-class describe your own data: give --data too")

    out = writable_folder(options.out)
    images = load_images(options)
    toy()
    real_images(images, out)


if __name__ == "__main__":
    main()
