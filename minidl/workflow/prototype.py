"""The simplest classifier worth beating: each class is its mean, and the nearest mean wins."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_VALUES_AT_ONCE = 1 << 20  # images become floats a few at a time, never the whole set


class PrototypeClassifier:
    """prototype[k] = mean of the samples of class k;  distance[n, k] = Σ |x[n] − prototype[k]|.

    `x` has shape (samples, ...): feature vectors or whole images. `labels` run from 0 to K − 1.
    `prototypes` has shape (K, ...), so the prototypes of images are themselves pictures.
    """

    def __init__(self, x: ArrayLike, labels: ArrayLike) -> None:
        x, labels = np.asarray(x), np.asarray(labels).ravel()
        if len(x) != len(labels) or not len(x):
            raise ValueError(f"Got {len(x)} samples and {len(labels)} labels; give one label each.")
        present = np.unique(labels)
        if not np.array_equal(present, np.arange(len(present))):
            raise ValueError(
                f"The labels are {present.tolist()}. They must run from 0 to K − 1, "
                "with at least one sample of every class."
            )
        self.prototypes: NDArray = np.stack(
            [x[labels == label].mean(axis=0, dtype=np.float64) for label in present]
        )

    def distances(self, x: ArrayLike) -> NDArray:
        """The L1 distance from each sample to each prototype, of shape (samples, K)."""
        x = np.asarray(x)
        if x.shape[1:] != self.prototypes.shape[1:]:
            raise ValueError(
                f"Samples of shape {x.shape[1:]} cannot be compared with prototypes of shape "
                f"{self.prototypes.shape[1:]}. Pass a batch, shaped like the training samples."
            )
        prototypes = self.prototypes.reshape(len(self.prototypes), -1)
        step = max(1, _VALUES_AT_ONCE // prototypes.shape[1])
        distances = np.empty((len(x), len(prototypes)))
        for start in range(0, len(x), step):
            rows = x[start : start + step].reshape(-1, prototypes.shape[1])
            for label, prototype in enumerate(prototypes):
                distances[start : start + step, label] = np.abs(rows - prototype).sum(axis=1)
        return distances

    def predict(self, x: ArrayLike) -> NDArray:
        """The label of the nearest prototype, of shape (samples,)."""
        return self.distances(x).argmin(axis=1)
