"""From the evidence of a run to a likely cause of its errors, and the thing to do next."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from minidl.data.shortcuts import Measures, separation
from minidl.workflow.curves import Reading
from minidl.workflow.evaluation import Evaluation


class Diagnosis(NamedTuple):
    cause: str
    action: str


def doubts_about_the_score(
    audit: dict[str, Any], model: Evaluation, leaked: np.ndarray
) -> Iterator[Diagnosis]:
    """Reasons not to believe the score at all. `leaked` marks the validation images with copies."""
    if leaked.any():
        rest = (
            f" On the other {(~leaked).sum()}, accuracy is {model.correct[~leaked].mean():.1%}."
            if not leaked.all()
            else ""
        )
        yield Diagnosis(
            f"The score is flattered: {leaked.sum()} validation image(s) have a copy in training."
            + rest,
            "Train again with --resplit, which keeps copies together, or with --group-by. If each "
            "class is one burst or video, record more of them, at other times and places.",
        )
    for shortcut in audit["shortcuts"]:
        yield Diagnosis(
            f"The model may be reading {shortcut['property']} rather than the subject, since that "
            f"alone separates classes {shortcut['balanced_accuracy']:.0%} of the time.",
            f"Add images in which {shortcut['property']} varies alike in every class, and score "
            "the model on them with minidl evaluate --data.",
        )


def causes_of_errors(
    kind: str,
    scores: dict[str, Evaluation],
    reading: Reading | None,
    doubtful: dict[str, Any],
    measures: Measures,
    audit: dict[str, Any],
) -> Iterator[Diagnosis]:
    """Likely causes, the most pressing first, and always one. `measures` are validation's."""
    model = scores["model"]
    errors, (low, high) = int((~model.correct).sum()), model.balanced_interval
    stronger = {
        "transfer": "Check that a person can tell the classes apart in the examples below, and "
        "crop the photos to the subject if it is small.",
    }.get(kind, "Train with --model transfer, which starts from what ImageNet teaches.")
    if not errors:
        yield Diagnosis(
            f"There are no errors to explain, but {len(model.labels)} validation images only show "
            f"that accuracy is above {model.interval[0]:.0%}.",
            "Collect harder images, from another day, place or camera, and score them with "
            "minidl evaluate --data.",
        )
        return
    if high - low > 0.3:
        yield Diagnosis(
            f"There are too few unrelated validation images to tell: balanced accuracy could be "
            f"anywhere from {low:.0%} to {high:.0%}.",
            f"Collect more images, starting with {model.class_names[model.support.argmin()]!r}.",
        )
    elif low <= scores["majority"].balanced_accuracy:
        yield Diagnosis("The model is not clearly better than guessing.", stronger)
    if kind == "prototype":
        yield Diagnosis("A mean picture cannot follow a subject that moves or turns.", stronger)
    elif model.balanced_accuracy < scores["prototype"].balanced_interval[0]:
        yield Diagnosis("The model does worse than the nearest class mean.", stronger)

    conflicts = sum(pair["different_labels"] for pair in audit["duplicates"])
    suspects = len(doubtful["paths"])
    if conflicts or suspects > 0.02 * doubtful["examined"]:
        twice = f", and {conflicts} pair(s) of copies have two labels" if conflicts else ""
        yield Diagnosis(
            f"Some labels may be wrong: {suspects} of {doubtful['examined']} images look like "
            f"another class{twice}.",
            "Go through the doubtful labels below with your label rules, move the wrong ones, and "
            "train again.",
        )
    yield from _weak_class(model, audit["counts"])
    yield from _hard_conditions(model, measures)
    if reading and reading.verdict == "underfitting":
        yield Diagnosis(
            "The model gets many of its own training images wrong.",
            f"Give it more --epochs. {stronger}",
        )
    elif reading and reading.verdict == "overfitting":
        yield Diagnosis(
            "The model does far better on its training images than on new ones.",
            "Collect more varied images." + f" {stronger}" * (kind != "transfer"),
        )

    both_ways = np.triu(model.confusion + model.confusion.T, 1)
    first, second = (model.class_names[at] for at in divmod(both_ways.argmax(), len(both_ways)))
    if len(both_ways) == 2:
        true, predicted, count = model.most_confused or ("", "", 0)
        cause = f"{count} of the {errors} error(s) take {true!r} for {predicted!r}."
    elif both_ways.max() >= max(2, errors / 4):
        cause = f"{both_ways.max()} of the {errors} errors mix up {first!r} and {second!r}."
    else:
        yield Diagnosis(
            f"The {errors} error(s) are spread over the classes, with no pair standing out.",
            "Look for what the wrong answers below have in common, and add images like them.",
        )
        return
    yield Diagnosis(
        cause,
        f"Write down what separates {first!r} from {second!r} in plan.toml, and add images of both "
        "that show it, like the wrong answers below.",
    )


def _weak_class(model: Evaluation, counts: dict[str, dict[str, int]]) -> Iterator[Diagnosis]:
    sizes = np.array([counts[name]["train"] for name in model.class_names])
    worst = int(np.where(model.support > 0, model.recall, 1).argmin())
    if model.recall[worst] < model.accuracy - 0.1 and sizes[worst] < sizes.max() / 2:
        name = model.class_names[worst]
        yield Diagnosis(
            f"{name!r} has {sizes[worst]} training images where the largest class has "
            f"{sizes.max()}, and only {model.recall[worst]:.0%} of it is found.",
            f"Collect more images of {name!r}.",
        )


def _hard_conditions(model: Evaluation, measures: Measures) -> Iterator[Diagnosis]:
    """Whether the errors are darker, blurrier or smaller than the right answers."""
    words = {
        ("brightness", "mean brightness"): "darker",
        ("sharpness", "edge contrast"): "blurrier",
        ("size", "pixel count"): "smaller",
    }
    for key, word in words.items():
        if model.correct.any():
            score, luck = separation(measures[key][~model.correct], measures[key][model.correct])
            if score > 0.7 and luck < 0.01:
                yield Diagnosis(
                    f"The images that the model gets wrong are {word} than those it gets right.",
                    f"Add {word} images of every class to the data, or avoid them in use.",
                )
