"""From the evidence of a run to the likely causes of its errors, and the thing to do next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from minidl.data.related.dividing import MAY_BE_TOO_HIGH, NOT_NEW_IMAGES, NOT_NEW_SOURCES
from minidl.data.shortcuts import Measures, separation
from minidl.support.words import counted
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.run.settings import Settings


class Diagnosis(NamedTuple):
    cause: str
    action: str


Explained = tuple[float, Diagnosis]  # with the number of validation errors that it accounts for


def doubts_about_the_score(
    audit: dict[str, Any], model: Evaluation, caveats: list[str]
) -> Iterator[Diagnosis]:
    """Reasons not to believe the score at all, which come before any cause of its errors."""
    if any(NOT_NEW_IMAGES in caveat for caveat in caveats):
        yield Diagnosis(
            "The given splits share their photos or videos, so the score may only show memory.",
            "Train again with --resplit, which keeps each photo's copies and each video together.",
        )
    if any(NOT_NEW_SOURCES in caveat for caveat in caveats):
        yield Diagnosis(
            "The model may have learnt to recognise a few photos or videos, and not their class.",
            "Collect each class at three or more different times and places.",
        )
    if any(MAY_BE_TOO_HIGH in caveat for caveat in caveats):
        yield Diagnosis(
            "The model may have learnt to recognise each video, and not its class.",
            "Within each class, give each video's frames a folder of their own. Then train again "
            "with --group-by folder.",
        )
    for shortcut in audit["shortcuts"]:
        yield Diagnosis(
            f"The model may be reading {shortcut['property']} rather than the subject, since that "
            f"alone separates classes {shortcut['balanced_accuracy']:.0%} of the time.",
            f"Add images in which {shortcut['property']} varies alike in every class, and score "
            "the model on them with minidl evaluate --data.",
        )
    low, high = model.balanced_interval
    if model.correct.all():
        yield Diagnosis(
            f"There are no errors to explain, but {counted(len(model.labels), 'validation image')} "
            f"can only show that accuracy is above {model.interval[0]:.0%}.",
            "Collect harder images, from another day, place or camera, and score them with "
            "minidl evaluate --data.",
        )
    elif high - low > 0.3:
        yield Diagnosis(
            f"There are too few unrelated validation images to tell: balanced accuracy could be "
            f"anywhere from {low:.0%} to {high:.0%}.",
            f"Collect more images, starting with {model.class_names[_weakest(model)]!r}.",
        )


def _weakest(model: Evaluation) -> int:
    """The class with the lowest recall, and of several such the one with the fewest images."""
    return int(np.lexsort([model.support, model.recall])[0])


@dataclass(frozen=True)
class Errors:
    """What is known about a model's errors on validation."""

    settings: Settings
    scores: dict[str, Evaluation]  # of the "model" and its baselines, "majority" and "prototype"
    training_accuracy: float | None  # in the last epoch, if there were epochs
    doubted: np.ndarray  # whether each validation image's label is firmly contradicted
    measures: Measures  # of the validation images
    training_sizes: np.ndarray  # the training images of each class
    sharper_side: int | None  # a larger input that the photos have the pixels for

    @property
    def model(self) -> Evaluation:
        return self.scores["model"]

    @property
    def count(self) -> int:
        return int((~self.model.correct).sum())

    def causes(self) -> list[Diagnosis]:
        """Likely causes, those that account for the most errors first."""
        if not self.count:
            return []
        found = [
            *self._model(),
            *self._labels(),
            *self._weak_class(),
            *self._hard_conditions(),
            *self._confusion(),
        ]
        return [diagnosis for _, diagnosis in sorted(found, key=lambda one: -one[0])]

    def _stronger(self) -> str:
        """The next thing to try when the model itself falls short."""
        if self.settings.model != "features":
            return "Train with --model features, which is usually the most accurate."
        if self.sharper_side:
            return (
                f"Train again with --size {self.sharper_side}, which shows the model more detail."
            )
        return (
            "Check that a person can tell the classes apart, and crop the photos to the subject if "
            "it is small. If the classes differ in fine detail, compare with --model transfer."
        )

    def _model(self) -> Iterator[Explained]:
        model, prototype, stronger = self.model, self.scores["prototype"], self._stronger()
        samples, trained = len(model.labels), self.training_accuracy
        if model.balanced_interval[0] <= self.scores["majority"].balanced_accuracy:
            yield self.count, Diagnosis("The model is not clearly better than guessing.", stronger)
        if self.settings.model == "prototype":
            cause = "A mean picture cannot follow a subject that moves or turns."
            yield self.count, Diagnosis(cause, stronger)
        elif model.balanced_accuracy < prototype.balanced_interval[0]:
            cause = "The model does worse than the nearest class mean."
            yield (prototype.accuracy - model.accuracy) * samples, Diagnosis(cause, stronger)
        if self.settings.model == "features" and model.accuracy < 0.9:
            cause = "The pretrained features may miss the detail that separates these classes."
            yield self.count / 4, Diagnosis(cause, stronger)  # a guess, so clear causes outrank it
        if trained is None:
            return
        if trained - model.accuracy > 0.1:
            cause = "The model does far better on its training images than on new ones."
            vary = "" if self.settings.augment == "strong" else ", or try --augment strong"
            action = f"Collect more varied images{vary}. {stronger}"
            yield (trained - model.accuracy) * samples, Diagnosis(cause, action)
        if trained < 0.8:
            cause = "The model gets many of its own training images wrong."
            action = f"Give it more --epochs, or another --learning-rate. {stronger}"
            yield min((1 - trained) * samples, self.count), Diagnosis(cause, action)

    def _labels(self) -> Iterator[Explained]:
        if suspects := int((self.doubted & ~self.model.correct).sum()):
            cause = (
                f"Some labels may be wrong: in {suspects} of {counted(self.count, 'error')}, the "
                "image looks clearly like another class."
            )
            action = (
                "Go through the doubtful labels, correct the wrong ones in the run's labels.csv, "
                "and give that file to minidl train."
            )
            yield suspects, Diagnosis(cause, action)

    def _weak_class(self) -> Iterator[Explained]:
        model, sizes = self.model, self.training_sizes
        worst = int(np.where(model.support > 0, model.recall, 1).argmin())
        excess = _excess(model.correct, model.labels == worst)
        if excess >= 1 and excess > 0.1 * model.support[worst]:
            name = model.class_names[worst]
            cause = f"{name!r} is the weakest class: only {model.recall[worst]:.0%} of it is found."
            if sizes[worst] < sizes.max() / 2:
                cause += (
                    f" It has {counted(sizes[worst], 'training image')}, where the largest class "
                    f"has {sizes.max():,}."
                )
            yield excess, Diagnosis(cause, f"Collect more images of {name!r}.")

    def _hard_conditions(self) -> Iterator[Explained]:
        """Whether the errors are darker, blurrier or smaller than the right answers."""
        words = {
            ("brightness", "mean brightness"): "darker",
            ("sharpness", "edge contrast"): "blurrier",
            ("size", "pixel count"): "smaller",
        }
        correct = self.model.correct
        for key, word in words.items() if correct.any() else ():
            values = self.measures[key]
            score, luck = separation(values[~correct], values[correct])
            if score > 0.7 and luck < 0.01:
                cause = f"The images that the model gets wrong are {word} than those it gets right."
                action = f"Add {word} images of every class to the data, or avoid them in use."
                yield _excess(correct, values <= np.median(values)), Diagnosis(cause, action)

    def _confusion(self) -> Iterator[Explained]:
        """The pair of classes most mixed up, beyond an even share. There is always one answer."""
        model, errors = self.model, counted(self.count, "error")
        both_ways = np.triu(model.confusion + model.confusion.T, 1)
        classes, most = len(both_ways), both_ways.max()
        first, second = (model.class_names[at] for at in divmod(both_ways.argmax(), classes))
        if classes == 2:
            true, predicted, count = model.most_confused or ("", "", 0)
            cause = f"In {count} of {errors}, {true!r} is taken for {predicted!r}."
        elif most >= max(2, self.count / 4):
            cause = f"In {most} of {errors}, {first!r} and {second!r} are mixed up."
        else:
            cause = f"With {errors}, no pair of classes stands out."
            action = "Look for what the wrong answers have in common, and add images like them."
            yield 0, Diagnosis(cause, action)
            return
        action = (
            f"Write down in plan.toml what separates {first!r} from {second!r}, and add images of "
            "both that show it, like the wrong answers."
        )
        yield most - self.count / (classes * (classes - 1) / 2), Diagnosis(cause, action)


def _excess(correct: np.ndarray, among: np.ndarray) -> float:
    """The errors `among` some images, beyond those that the rate on the others would give."""
    rate = (~correct[~among]).sum() / max((~among).sum(), 1)
    return float((~correct[among]).sum() - rate * among.sum())
