"""The tolerances, and how an error is measured against them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

DTYPES = ("float64", "float32")

# Shares of the norm of Keras's tensor.
OUTPUT = {"float64": 1e-10, "float32": 1e-4}
GRADIENT = {"float64": 1e-10, "float32": 1e-3}
MEASURES = {  # what is compared at each layer
    "output alone": OUTPUT,
    "input gradient alone": GRADIENT,
    "weight gradient alone": GRADIENT,
    "output in the model": OUTPUT,
    "weight gradient in the model": GRADIENT,
}
OPTIMIZER = {"float64": 1e-10, "float32": 1e-6}
DISTANCE = 1e-10  # from an image to a prototype

# In float32 a rounding error now and then flips a ReLU or a pooling tie, and training amplifies
# that, even between two runs of Keras. So these limits are wide, and a run may instead drift
# DRIFT_FACTOR times as far as Keras does from itself.
STEP_LOSS = {"float64": 1e-8, "float32": 1e-2}
STEP_MOVEMENT = {"float64": 1e-8, "float32": 1e-1}
DRIFT_FACTOR = 10

# Separately trained models differ by chance: the gap in accuracy must be within this interval.
CONFIDENCE = 0.99


@dataclass(frozen=True)
class Check:
    """One comparison. `place` is the layer, optimizer or run that it would blame."""

    place: str
    measure: str
    error: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance  # false for NaN

    def __str__(self) -> str:
        return f"{self.place}, {self.measure}: {self.error:.2g} (allowed {self.tolerance:.2g})"


def relative_error(ours: Any, theirs: Any, floor: float = 1e-300) -> float:
    """‖ours − theirs‖ / ‖theirs‖, or infinity if the shapes differ or a value is not finite.

    `floor` is the smallest norm to divide by, for a tensor whose true value is zero.
    """
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    if ours.shape != theirs.shape or not np.isfinite([ours, theirs]).all():
        return np.inf
    return float(np.linalg.norm(ours - theirs)) / max(float(np.linalg.norm(theirs)), floor)


def worst_error(ours: list[Any], theirs: list[Any], floor: float = 1e-300) -> float:
    """The largest relative error of several tensors, so that a large one cannot hide a small."""
    if len(ours) != len(theirs):
        return np.inf
    return max((relative_error(a, b, floor) for a, b in zip(ours, theirs, strict=True)), default=0)


def checks_in(results: Any) -> list[Check]:
    """Every check in nested lists and dictionaries, in order."""
    if isinstance(results, dict | list):
        inside = results.values() if isinstance(results, dict) else results
        return [check for one in inside for check in checks_in(one)]
    return [results] if isinstance(results, Check) else []


def failures_in(results: Any) -> list[Check]:
    """The failed checks. Layers that are wrong alone come first, since they spoil the others."""
    failed = (check for check in checks_in(results) if not check.passed)
    return sorted(failed, key=lambda check: not check.measure.endswith("alone"))
