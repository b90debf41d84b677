"""The images that a report shows: right and wrong answers, doubtful labels, and pairs of copies."""

from typing import Any

import numpy as np

from minidl.data.images import with_longer_side
from minidl.workflow.audit.findings import Audit
from minidl.workflow.recipes.training import Trained
from minidl.workflow.reporting.doubts import Doubts
from minidl.workflow.reporting.heatmaps import heat_maps, with_heat
from minidl.workflow.reporting.pages import jpeg_url

SHOWN = 12  # of each kind
_DOUBTS_SHOWN = 40
_THUMBNAIL = 176


def _picture(image: np.ndarray, shape: np.ndarray) -> str:
    """A thumbnail in the file's own proportions. It carries none of the photo's metadata."""
    from PIL import Image

    return jpeg_url(Image.fromarray(image).resize(with_longer_side(shape, _THUMBNAIL)[::-1]), 80)


def _cards(audit: Audit, rows: np.ndarray, scores: np.ndarray) -> list[dict[str, Any]]:
    names, classes = audit.names, audit.folder.class_names
    return [
        {
            "path": names[row],
            "label": classes[audit.folder.labels[row]],
            "predicted": classes[score.argmax()],
            "probability": float(score.max()),
            "picture": _picture(image, audit.shapes[row]),
        }
        for row, score, image in zip(rows, scores, audit.read(rows, _THUMBNAIL), strict=True)
    ]


def answers(audit: Audit, trained: Trained) -> dict[str, list[dict[str, Any]]]:
    """Right answers taken evenly from the classes, and the surest wrong ones, with heat maps.

    Of each group of related images, one right and one wrong answer at most are shown.
    """
    rows, evaluation = trained.task.validation, trained.scores["model"]
    surest = np.argsort(-evaluation.scores.max(axis=1), kind="stable")
    kinds = [trained.task.groups[rows[surest]], evaluation.correct[surest]]
    firsts = np.unique(kinds, axis=1, return_index=True)[1]
    surest = surest[np.sort(firsts)]
    right = surest[evaluation.correct[surest]]
    # In an order that is random, but by content, so that a later run shows the same photos.
    right = right[np.argsort(np.array(audit.digests)[rows[right]], kind="stable")]
    turn = np.zeros(len(right))
    for label in range(len(evaluation.class_names)):
        of_class = evaluation.labels[right] == label
        turn[of_class] = np.arange(of_class.sum())
    chosen = {
        "right": right[np.argsort(turn, kind="stable")][:SHOWN],
        "wrong": surest[~evaluation.correct[surest]][:SHOWN],
    }
    cards = {kind: _cards(audit, rows[at], evaluation.scores[at]) for kind, at in chosen.items()}
    at = np.concatenate(list(chosen.values()))
    images = audit.read(rows[at], trained.side)
    heats = heat_maps(trained.model, images, evaluation.predicted[at], trained.extractor)
    if heats is not None:
        shown = cards["right"] + cards["wrong"], rows[at], audit.read(rows[at], _THUMBNAIL), heats
        for card, row, image, heat in zip(*shown, strict=True):
            card["heat"] = _picture(with_heat(image, heat), audit.shapes[row])
    return cards


def doubtful_labels(audit: Audit, doubts: Doubts) -> dict[str, Any]:
    """The images whose labels are in doubt, one for each group, with cards for the first."""
    names, shown = audit.names, min(doubts.listed, _DOUBTS_SHOWN)
    return {
        "examined": len(doubts.rows),
        "paths": [names[row] for row in doubts.rows[: doubts.listed]],
        "cards": _cards(audit, doubts.rows[:shown], doubts.probabilities[:shown]),
    }


def illustrated(audit: Audit, splits: np.ndarray | None = None) -> dict[str, Any]:
    """`audit.as_dict`, with pictures for the first pairs of each list."""
    found, row_of = audit.as_dict(splits), {name: row for row, name in enumerate(audit.names)}
    for pair in found["duplicates"][: 2 * SHOWN] + found["look_alikes_across_splits"][:SHOWN]:
        rows = [row_of[path] for path in pair["paths"]]
        pair["pictures"] = [_picture(audit.images[row], audit.shapes[row]) for row in rows]
    return found
