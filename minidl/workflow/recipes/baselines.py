"""The two scores that any model should beat, on the images that the model is scored on."""

import numpy as np

from minidl.workflow.evaluation import Evaluation
from minidl.workflow.prototype import PrototypeClassifier
from minidl.workflow.recipes.fitting import Task


def baseline_scores(learnt: np.ndarray, asked: np.ndarray, task: Task) -> dict[str, Evaluation]:
    """Always the commonest class, and the class mean of `learnt` that is nearest to `asked`."""
    scores = np.full((len(task.labels), len(task.class_names)), -np.inf)
    for taught, scored in task.rounds():
        present, labels = np.unique(task.labels[taught], return_inverse=True)
        nearest = PrototypeClassifier(learnt[taught], labels)
        scores[np.ix_(scored, present)] = -nearest.distances(asked[scored])
    commonest = np.bincount(task.labels[task.train]).argmax()
    return {
        "majority": task.score(np.full(len(task.validation), commonest)),
        "prototype": task.score(scores[task.validation]),
    }
