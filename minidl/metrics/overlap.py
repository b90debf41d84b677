"""The usual score of segmentation, in which every pixel has a class."""

from typing import Any

import numpy as np

from minidl.metrics.base import Metric, weights_for
from minidl.support.arguments import positive, refuse_unsupported
from minidl.support.tensor import Number


class MeanIoU(Metric):
    """Intersection over union, averaged over the classes that occur.

    For one class that is the pixels labelled and predicted so, over those labelled or predicted so.
    A side that is not `sparse` has a score for each class, and the largest is taken.
    """

    def __init__(
        self,
        num_classes: int,
        name: str | None = None,
        *,
        ignore_class: int | None = None,
        sparse_y_true: bool = True,
        sparse_y_pred: bool = True,
        **options: Any,
    ) -> None:
        refuse_unsupported("MeanIoU", options)
        self.num_classes, self.ignore_class = positive("num_classes", num_classes), ignore_class
        self.sparse_y_true, self.sparse_y_pred = sparse_y_true, sparse_y_pred
        self._pixels: Any = 0  # by class: those labelled, predicted, and both
        super().__init__(name)

    def reset_state(self) -> None:
        self._pixels = 0

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        truth = np.asarray(y_true) if self.sparse_y_true else np.argmax(y_true, axis=-1)
        said = np.asarray(y_pred) if self.sparse_y_pred else np.argmax(y_pred, axis=-1)
        if truth.size != said.size or (said % 1).any():
            raise ValueError(
                "MeanIoU compares class numbers, one for each pixel. For a score for each class, "
                "pass sparse_y_pred=False; for one-hot labels, sparse_y_true=False."
            )
        kept = truth != self.ignore_class
        weights = weights_for(truth.shape, sample_weight)
        weights = np.ones(kept.sum()) if weights is None else weights[kept]
        truth, said = truth[kept].astype(np.intp), said.reshape(kept.shape)[kept].astype(np.intp)
        if any(((one < 0) | (one >= self.num_classes)).any() for one in (truth, said)):
            raise ValueError(f"MeanIoU needs class numbers from 0 to {self.num_classes - 1}.")
        sides = (truth, weights), (said, weights), (truth, weights * (truth == said))
        self._pixels += np.array([np.bincount(*side, self.num_classes) for side in sides])

    def result(self) -> float:
        if not np.any(self._pixels):
            return Number(0)
        labelled, predicted, both = self._pixels
        either = labelled + predicted - both
        return Number(np.mean(both[either > 0] / either[either > 0]))
