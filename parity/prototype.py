"""The prototype baseline, against scikit-learn's nearest neighbour among the class means."""

import time
from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.prototype import PrototypeClassifier
from parity import machine, verdict
from parity.training import Split
from parity.verdict import Check, relative_error


def with_minidl(training: Split, images: Array) -> dict[str, Any]:
    started = time.perf_counter()
    classifier = PrototypeClassifier(*training)
    return _side(classifier.predict(images), classifier.distances(images), started)


def with_scikit_learn(training: Split, images: Array) -> dict[str, Any]:
    """NearestCentroid would not do: with the Manhattan metric it takes medians, not means."""
    from sklearn.neighbors import KNeighborsClassifier

    started = time.perf_counter()
    x, labels = training[0].reshape(len(training[0]), -1), training[1]
    classes, queries = np.unique(labels), images.reshape(len(images), -1).astype(float)
    means = [x[labels == label].mean(axis=0) for label in classes]
    neighbours = KNeighborsClassifier(1, metric="manhattan").fit(means, classes)
    nearest_first, order = neighbours.kneighbors(queries, len(classes))
    distances = np.take_along_axis(nearest_first, order.argsort(axis=1), axis=1)
    return _side(neighbours.predict(queries), distances, started)


def _side(answers: Array, distances: Array, started: float) -> dict[str, Any]:
    return {
        "answers": [answers.tolist()],
        "distances": distances,
        "seconds": [time.perf_counter() - started],
        "megabytes": machine.peak_megabytes(),
    }


def compare(
    theirs: dict[str, Any], ours: dict[str, Any], labels: Array, class_names: list[str]
) -> dict[str, Any]:
    """Scores and checks, in the form that `training.compare` gives them."""
    distances = theirs.pop("distances")
    error = relative_error(ours.pop("distances"), distances)
    to_ours, to_theirs = (
        distances[np.arange(len(labels)), s["answers"][0]] for s in (ours, theirs)
    )
    differing = np.sum(~np.isclose(to_ours, to_theirs, verdict.DISTANCE, 0))  # ties go either way
    for side in (theirs, ours):
        side["scores"] = [Evaluation(labels, np.array(side["answers"][0]), class_names).as_dict()]
    return {
        "sides": {"scikit-learn": theirs, "minidl": ours},
        "checks": {
            "distances": Check("prototypes", "distances", error, verdict.DISTANCE),
            "answers": Check("prototypes", "images with another answer", float(differing), 0.0),
        },
    }
