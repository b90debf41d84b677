"""The two scores that any model should beat, on the images that the model is scored on."""

import numpy as np

from minidl.workflow.evaluation import Evaluation
from minidl.workflow.prototype import PrototypeClassifier
from minidl.workflow.recipes.fitting import Task


def baseline_scores(x: np.ndarray, task: Task) -> dict[str, Evaluation]:
    """Always the commonest class, and the nearest class mean of `x`."""
    scores = np.full((len(task.labels), len(task.class_names)), -np.inf)
    for taught, asked in task.rounds():
        present, labels = np.unique(task.labels[taught], return_inverse=True)
        scores[np.ix_(asked, present)] = -PrototypeClassifier(x[taught], labels).distances(x[asked])
    commonest = np.bincount(task.labels[task.train]).argmax()
    return {
        "majority": task.score(np.full(len(task.validation), commonest)),
        "prototype": task.score(scores[task.validation]),
    }
