"""From checked and divided images to a model, its scores, and answers to check the labels by."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minidl.support.seeding import set_random_seed
from minidl.support.terminal import note
from minidl.training.model import Model
from minidl.workflow.audit.findings import Audit
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.recipes import networks, tuning
from minidl.workflow.recipes.baselines import baseline_scores
from minidl.workflow.recipes.classifier import classifier
from minidl.workflow.recipes.features import Extractor, for_prototypes
from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.second_look import Sight, sight
from minidl.workflow.run.checkpoints import Checkpoints
from minidl.workflow.run.division import Division
from minidl.workflow.run.settings import Settings

LARGEST_SIDES = {"prototype": 32, "cnn": 64}  # smaller images keep their size


@dataclass(frozen=True)
class Trained:
    """What training hands to the run folder and the report."""

    task: Task
    model: Model
    scores: dict[str, Evaluation]  # of the "model", and the baselines "majority" and "prototype"
    # Rows outside the test split, and their probabilities from a classifier that never saw them.
    held_out: tuple[np.ndarray, np.ndarray]
    head: dict[str, Any] | None = None  # what cross-validation chose
    remembered: np.ndarray = field(default_factory=lambda: np.arange(0))
    extractor: Extractor | None = None  # that the default model is built on

    @property
    def side(self) -> int:
        return self.model.inputs[0].shape[1]


def task_of(audit: Audit, division: Division, settings: Settings) -> Task:
    """The rows to train on and to score. Without a validation split, training's serve for both."""
    folder, train, validation = audit.folder, division.rows("train"), division.rows("validation")
    # Few images get more folds, so that each head is nearly as good as the final one.
    folds = division.folds(audit, train, 10 if len(train) < 300 else 5, settings.seed)
    if len(set(folds)) < 2:  # one group trains, so a validation split gives the score
        folds = np.arange(len(train)) % 5
    scored = validation if len(validation) else train
    return Task(
        folder.labels, folder.class_names, train, scored, division.groups, settings.seed, folds
    )


def train_model(audit: Audit, task: Task, settings: Settings, checkpoints: Checkpoints) -> Trained:
    """Score the baselines, then train and score the model that `settings` names."""
    # Whatever the model, a head on the features gives the best second opinion on the labels.
    seen = None
    if audit.features is not None:
        extractor = audit.features.extractor
        full = extractor.backbone.side(audit.shapes, settings.size)
        seen = sight(audit, task, full if settings.model == "features" else extractor.side)
    scores = _baselines(audit, task, seen, checkpoints.state["baseline"])

    set_random_seed(settings.seed)
    if seen is not None and settings.model == "features":
        model, remembered = classifier(seen, task)
        rows, answers = _held_out(seen, task)
        scores["model"] = task.score(answers[-len(task.validation) :])
        chosen = {
            "view": seen.head.view,
            "strength": seen.head.strength,
            "folds": len(set(task.folds)),
            "learnt_at": seen.learnt.extractor.side,
        }
        return Trained(
            task, model, scores, (rows, answers), chosen, remembered, seen.asked.extractor
        )

    images = _images(audit, settings.model, settings.size)
    if settings.model == "prototype":
        model = networks.prototype_model(images[task.train], task.labels[task.train])
    else:
        model = tuning.fitted(checkpoints, settings, audit, images, task)
    model = networks.for_use(model)
    model.class_names = task.class_names
    scores["model"] = task.score(task.predict(model, images))
    held_out = _held_out(seen, task) if seen else (task.validation, scores["model"].scores)
    return Trained(task, model, scores, held_out)


def _baselines(audit: Audit, task: Task, seen: Sight | None, on: str) -> dict[str, Evaluation]:
    if seen is not None and on == "features":
        learnt, asked = (for_prototypes(one.subject) for one in (seen.learnt, seen.asked))
    else:
        learnt = asked = _images(audit, "prototype")
    scores = baseline_scores(learnt, asked, task)
    note(f"Prototype baseline, on {on}: {scores['prototype'].headline()}.")
    return scores


def _held_out(seen: Sight, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and then any other validation rows, with the head's answers."""
    rest = np.setdiff1d(task.validation, task.train)
    answers = np.vstack([seen.head.held_out, seen.head.probabilities(seen.asked[rest])])
    return np.concatenate([task.train, rest]), answers


def _images(audit: Audit, model: str, side: int | None = None) -> np.ndarray:
    """All the photos, at the side that `model` takes."""
    if model not in LARGEST_SIDES:
        return audit.images
    side = side or int(np.clip(np.median(audit.shapes.max(axis=1)), 8, LARGEST_SIDES[model]))
    return audit.read(np.arange(len(audit.images)), side)
