"""What storing a run's weights in 8 bits does to its validation accuracy."""

from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import read_images, scan_folder
from minidl.formats.tflite import TFLiteModel
from minidl.training.model import Model
from minidl.training.progress import Progress
from minidl.workflow.audit.findings import file_digest
from minidl.workflow.run.folder import RunFolder, read_csv

MOST_IMAGES = 1000


def accuracy_change(run: RunFolder, model: Model, exported: Path) -> dict[str, Any]:
    """The accuracy `before` and `after`, on how many `images`, and how many answers `changed`.

    A cross-validated model has since trained on its validation images, so asking it again would
    flatter it. Instead, the change that rounding makes to each log-probability is added to the
    held-out one in predictions.csv. For any other model, that is just the exported file's answer.
    """
    record = run.finished()
    columns = [f"p({name})" for name in record["class_names"]]
    rows = read_csv(run.predictions, ["path", "label", *columns])
    rows = rows[:: -(-len(rows) // MOST_IMAGES)]
    classes = record["settings"].get("classes")
    folder = scan_folder(record["data"], classes, strict=False, sessions=True)
    paths = dict(zip(folder.names(), folder.paths, strict=True))
    digests = {row["path"]: row["sha256"] for row in run.split_rows()}
    for name in (row["path"] for row in rows):
        if name not in paths or file_digest(paths[name]) != digests.get(name):
            raise FileNotFoundError(f"{name} was changed or moved after training.")
    size = record["image_size"]
    images = read_images([paths[row["path"]] for row in rows], size, **model.preprocessing).images

    lite, rounded = TFLiteModel(exported), []
    with Progress("Scoring the int8 model", len(images), verbose=1) as bar:
        for image in images:
            rounded.append(lite(image))
            bar.advance({})
    held_out = _log([[float(row[column]) for column in columns] for row in rows])
    moved = held_out + _log(rounded) - _log(model.predict(images, verbose=0))
    labels = [record["class_names"].index(row["label"]) for row in rows]
    before, after = held_out.argmax(axis=1), moved.argmax(axis=1)
    return {
        "images": len(rows),
        "before": float((before == labels).mean()),
        "after": float((after == labels).mean()),
        "changed": int((before != after).sum()),
    }


def _log(probabilities: Any) -> np.ndarray:
    return np.log(np.maximum(probabilities, 5e-5))  # predictions.csv keeps four decimals
