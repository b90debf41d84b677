"""The images that a report shows: right and wrong answers, doubtful labels, and pairs of copies."""

import io
import warnings
from typing import Any

import numpy as np

from minidl.training.model import Model
from minidl.workflow.audit.findings import Audit
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.reporting.heatmaps import grad_cam, last_feature_map, with_heat
from minidl.workflow.reporting.pages import data_url

SHOWN = 12  # of each kind
_THUMBNAIL = 176
# A label is doubtful if its probability is below the first, and another's is above the second.
_DOUBTED, _PREFERRED = 0.1, 0.7


def _picture(image: np.ndarray, shape: np.ndarray) -> str:
    """A thumbnail in the file's own proportions. It carries none of the photo's metadata."""
    from PIL import Image

    height, width = np.maximum(shape * _THUMBNAIL // shape.max(), 1).tolist()
    file = io.BytesIO()
    Image.fromarray(image).resize((width, height)).save(file, "JPEG", quality=80)
    return data_url(file.getvalue(), "jpeg")


def _cards(audit: Audit, rows: np.ndarray, scores: np.ndarray) -> list[dict[str, Any]]:
    names, classes = audit.names, audit.folder.class_names
    return [
        {
            "path": names[row],
            "label": classes[audit.folder.labels[row]],
            "predicted": classes[score.argmax()],
            "probability": float(score.max()),
            "picture": _picture(audit.images[row], audit.shapes[row]),
        }
        for row, score in zip(rows, scores, strict=True)
    ]


def answers(
    audit: Audit, model: Model, images: np.ndarray, rows: np.ndarray, evaluation: Evaluation
) -> dict[str, list[dict[str, Any]]]:
    """Right answers taken evenly from the classes, and the surest wrong ones, with heat maps.

    `evaluation` scores the `rows` of `images`. Of each set of copies, one is shown.
    """
    surest = np.argsort(-evaluation.scores.max(axis=1), kind="stable")
    firsts = np.unique(audit.related.copy_sets[rows[surest]], return_index=True)[1]
    surest = surest[np.sort(firsts)]
    right = np.random.default_rng(0).permutation(surest[evaluation.correct[surest]])
    turn = np.zeros(len(right))
    for label in range(len(evaluation.class_names)):
        of_class = evaluation.labels[right] == label
        turn[of_class] = np.arange(of_class.sum())
    chosen = {
        "right": right[np.argsort(turn, kind="stable")][:SHOWN],
        "wrong": surest[~evaluation.correct[surest]][:SHOWN],
    }
    cards = {kind: _cards(audit, rows[at], evaluation.scores[at]) for kind, at in chosen.items()}
    if layer := last_feature_map(model):
        at = np.concatenate(list(chosen.values()))
        heats = grad_cam(model, images[rows[at]], evaluation.predicted[at], layer)
        for card, row, heat in zip(cards["right"] + cards["wrong"], rows[at], heats, strict=True):
            card["heat"] = _picture(with_heat(audit.images[row], heat), audit.shapes[row])
    return cards


def doubtful_labels(
    audit: Audit, splits: np.ndarray, groups: np.ndarray, evaluation: Evaluation
) -> dict[str, Any]:
    """Images whose label is firmly contradicted by a classifier that did not train on them.

    With the base's features, that covers training and validation; without, the model's own answers
    cover validation. The test split is never looked at.
    """
    if audit.features is None:
        rows, scores = np.flatnonzero(splits == "validation"), evaluation.scores
    else:
        rows = np.flatnonzero(splits != "test")
        scores = _held_out_scores(
            audit.features.subject[rows], audit.folder.labels[rows], groups[rows]
        )
    own = scores[np.arange(len(rows)), audit.folder.labels[rows]]
    doubtful = np.flatnonzero((own < _DOUBTED) & (scores.max(axis=1) > _PREFERRED))
    doubtful = doubtful[np.argsort(own[doubtful], kind="stable")]
    names, shown = audit.names, doubtful[:SHOWN]
    return {
        "examined": len(rows),
        "paths": [names[row] for row in rows[doubtful]],
        "cards": _cards(audit, rows[shown], scores[shown]),
    }


def _held_out_scores(x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's probabilities, from a logistic regression on the other three quarters."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    x = x * 0.1**0.5  # as a tenfold L2 penalty, whose option scikit-learn has renamed
    classes = labels.max() + 1
    scores = np.full((len(x), classes), 1 / classes)
    folds = np.unique(groups, return_inverse=True)[1] % 4
    for fold in np.unique(folds):
        held = folds == fold
        if len(np.unique(labels[~held])) == classes:  # a class unseen would be doubted unfairly
            regression = LogisticRegression(class_weight="balanced", tol=1e-3, max_iter=50)
            # Its OpenMP threads and those of BLAS would only wait for each other.
            quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
            with quiet, threadpool_limits(1):
                scores[held] = regression.fit(x[~held], labels[~held]).predict_proba(x[held])
    return scores


def illustrated(audit: Audit, splits: np.ndarray | None = None) -> dict[str, Any]:
    """`audit.as_dict`, with pictures for the first pairs of each list."""
    found, row_of = audit.as_dict(splits), {name: row for row, name in enumerate(audit.names)}
    for pair in found["duplicates"][: 2 * SHOWN] + found["look_alikes_across_splits"][:SHOWN]:
        rows = [row_of[path] for path in pair["paths"]]
        pair["pictures"] = [_picture(audit.images[row], audit.shapes[row]) for row in rows]
    return found
