"""The training photos that a new image is most like."""

from typing import Any

import numpy as np

from minidl.training.model import Model
from minidl.workflow.recipes.familiarity import similarities
from minidl.workflow.run.folder import RunFolder, read_json


def nearest_photos(
    run: RunFolder, model: Model, images: np.ndarray, count: int = 5
) -> list[list[dict[str, Any]]]:
    """For each image, the `path` within the data, `label` and `similarity` of its nearest photos.

    `model` is the run's own, and `images` are read at its size. A similarity of 1 is a copy.
    """
    cosines = similarities(model, images)
    paths = read_json(run.evidence)["remembered"]
    labels = {row["path"]: row["label"] for row in run.split_rows()}
    return [
        [
            {"path": paths[at], "label": labels[paths[at]], "similarity": float(row[at])}
            for at in np.argsort(-row)[:count]
        ]
        for row in cosines
    ]
