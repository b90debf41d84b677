"""From checked and divided images to a model, its scores, and answers to check the labels by."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minidl.data import read_images
from minidl.support.seeding import set_random_seed
from minidl.support.terminal import note
from minidl.training.model import Model
from minidl.workflow.audit.findings import Audit
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.recipes import networks, tuning
from minidl.workflow.recipes.baselines import baseline_scores
from minidl.workflow.recipes.classifier import classifier
from minidl.workflow.recipes.features import for_prototypes
from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.head import fit_head
from minidl.workflow.run.checkpoints import Checkpoints
from minidl.workflow.run.division import Division
from minidl.workflow.run.settings import Settings

LARGEST_SIDES = {"prototype": 32, "cnn": 64}  # smaller images keep their size


@dataclass(frozen=True)
class Trained:
    """What training hands to the run folder and the report."""

    task: Task
    model: Model
    images: np.ndarray  # all of them, as the model takes them
    scores: dict[str, Evaluation]  # of the "model", and the baselines "majority" and "prototype"
    # Rows outside the test split, and their probabilities from a classifier that never saw them.
    held_out: tuple[np.ndarray, np.ndarray]
    head: dict[str, Any] | None = None  # what cross-validation chose
    remembered: np.ndarray = field(default_factory=lambda: np.arange(0))


def task_of(audit: Audit, division: Division, settings: Settings) -> Task:
    """The rows to train on and to score. Without a validation split, training's serve for both."""
    folder, train, validation = audit.folder, division.rows("train"), division.rows("validation")
    # Few images get more folds, so that each head is nearly as good as the final one.
    folds = division.folds(audit, train, 10 if len(train) < 300 else 5, settings.seed)
    scored = validation if len(validation) else train
    return Task(
        folder.labels, folder.class_names, train, scored, division.groups, settings.seed, folds
    )


def train_model(audit: Audit, task: Task, settings: Settings, checkpoints: Checkpoints) -> Trained:
    """Score the baselines, then train and score the model that `settings` names."""
    features, baseline = audit.features, checkpoints.state["baseline"]
    if features is not None and baseline == "features":
        scores = baseline_scores(for_prototypes(features.subject), task)
    else:
        scores = baseline_scores(_images(audit, "prototype"), task)
    note(f"Prototype baseline, on {baseline}: {scores['prototype'].headline()}.")

    # Whatever the model, a head on the features gives the best second opinion on the labels.
    if features is not None:
        classes = len(task.class_names)
        head = fit_head(features[task.train], task.labels[task.train], task.folds, classes)
        rest = np.setdiff1d(task.validation, task.train)
        answers = np.vstack([head.held_out, head.probabilities(features[rest])])
        held_out = np.concatenate([task.train, rest]), answers

    set_random_seed(settings.seed)
    images = _images(audit, settings.model, settings.size)
    if settings.model == "features":
        assert features is not None
        model, remembered = classifier(features, head, task)
        scores["model"] = task.score(answers[-len(task.validation) :])
        chosen = {"view": head.view, "strength": head.strength, "folds": len(set(task.folds))}
        return Trained(task, model, images, scores, held_out, chosen, remembered)

    if settings.model == "prototype":
        model = networks.prototype_model(images[task.train], task.labels[task.train])
    else:
        model = tuning.fitted(checkpoints, settings, audit, images, task)
    model = networks.for_use(model)
    model.class_names = task.class_names
    scores["model"] = task.score(task.predict(model, images))
    if features is None:
        held_out = task.validation, scores["model"].scores
    return Trained(task, model, images, scores, held_out)


def _images(audit: Audit, model: str, side: int | None = None) -> np.ndarray:
    """The photos at the side that `model` takes, read just as `predict` will read them."""
    if model not in LARGEST_SIDES:
        return audit.images
    side = side or int(np.clip(np.median(audit.shapes.max(axis=1)), 8, LARGEST_SIDES[model]))
    if side == audit.images.shape[1]:
        return audit.images
    loaded = read_images(audit.folder.paths, side, **audit.folder.reading)
    for path, reason in loaded.unreadable.items():
        raise OSError(f"{path} changed after it was checked: {reason}.")
    return loaded.images
