"""The linear head on frozen features, tuned, scored and calibrated by cross-validation.

The head is ridge regression on one-hot labels. That has a closed form, so trying every setting on
every fold takes less time than one logistic regression, and it is as accurate on these features.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from minidl.workflow.recipes.features import Features

# How much each part of the features counts: subject, layout, shapes. The simplest comes first.
VIEWS = {
    "the subject": (1.0,),
    "the subject and its layout": (0.67, 0.33),
    "the subject, its layout and its shapes": (0.25, 0.25, 0.5),
}
STRENGTHS = (10.0, 3.0, 1.0, 0.3, 0.1)  # λ, for features whose variances add up to 1
_USUAL = 1.0  # kept unless another is clearly better: with few photos, the best is mostly luck
_ROWS_AT_ONCE = 2048

Linear = tuple[np.ndarray, np.ndarray]  # kernel (features, classes) and bias (classes,)


@dataclass(frozen=True)
class Head:
    """probabilities = softmax(features @ kernel + bias), if all classes are equally likely."""

    kernel: np.ndarray
    bias: np.ndarray
    view: str
    strength: float
    held_out: np.ndarray  # each training row's probabilities, from a head that did not see its fold

    def probabilities(self, features: Features) -> np.ndarray:
        return softmax(features.values @ self.kernel + self.bias, axis=1)


class _Trial(NamedTuple):
    view: str
    strength: float
    sharpness: float
    offsets: np.ndarray
    logits: np.ndarray
    losses: np.ndarray  # each row's share of the cross-entropy


# NumPy and SciPy each have their own threads, which would only wait for each other.
@threadpool_limits.wrap(1)
def fit_head(
    features: Features,
    labels: np.ndarray,
    folds: np.ndarray,
    classes: int,
    views: Sequence[str] = tuple(VIEWS),
    asked: Features | None = None,
) -> Head:
    """Choose the view and the strength by the loss on held-out `folds`, then fit on all rows.

    A row that is held out is answered from its `asked` features, if there are any.
    """
    best, asked = None, asked or features
    for view in views:
        scale = _scale(features, VIEWS[view])
        scores = np.zeros((len(STRENGTHS), len(labels), classes), np.float32)
        for fold in np.unique(folds):
            held, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            x = asked.values[held, : len(scale)].astype(np.float32)
            fits = ridge(features.values, rest, labels[rest], classes, scale, STRENGTHS)
            scores[:, held] = [x @ kernel + bias for kernel, bias in fits]
        trials = [
            _calibrated(view, strength, held_out, labels)
            for strength, held_out in zip(STRENGTHS, scores, strict=True)
        ]
        trial = min(trials, key=lambda one: one.losses.sum())
        if not _clearly_better(trial, usual := trials[STRENGTHS.index(_USUAL)]):
            trial = usual
        if best is None or _clearly_better(trial, best):
            best = trial
    assert best is not None
    scale, rows = _scale(features, VIEWS[best.view]), np.arange(len(labels))
    kernel, bias = next(ridge(features.values, rows, labels, classes, scale, [best.strength]))
    kernel = np.pad(kernel, [(0, features.values.shape[1] - len(kernel)), (0, 0)])
    return Head(
        (kernel * best.sharpness).astype(np.float32),
        (bias * best.sharpness + best.offsets).astype(np.float32),
        best.view,
        best.strength,
        softmax(best.logits, axis=1),
    )


def ridge(
    values: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    classes: int,
    scale: np.ndarray,
    strengths: Sequence[float],
) -> Iterator[Linear]:
    """For each strength λ, the W that minimises |XW − Y|² + λ|W|², as a map from raw `values`.

    X is the `rows` of `values`, centred and multiplied by `scale`, and Y their one-hot `labels`.
    Rows are weighted so that every class counts equally. W = (XᵀX + λI)⁻¹XᵀY = Xᵀ(XXᵀ + λI)⁻¹Y,
    and the form with the smaller matrix is used.
    """
    width, weights = len(scale), balanced(labels)
    parts = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(rows), _ROWS_AT_ONCE)]
    mean = sum(weights[part] @ values[rows[part], :width].astype(np.float32) for part in parts)
    prior = np.bincount(labels, weights, classes)
    root = np.sqrt(len(rows) * weights)[:, None]
    y = root * (np.eye(classes, dtype=np.float32)[labels] - prior.astype(np.float32))

    def x(part: slice) -> np.ndarray:
        return root[part] * scale * (values[rows[part], :width] - mean)

    if wide := len(rows) < width:
        whole = x(slice(None))
        gram, targets = whole @ whole.T, y
    else:
        gram, targets = np.zeros((width, width)), np.zeros((width, classes))
        for part in parts:  # in pieces, so that many rows need no second copy in float32
            piece = x(part)
            gram += piece.T @ piece
            targets += piece.T @ y[part]
    for strength in strengths:
        factor = cho_factor(gram + strength * np.eye(len(gram)), check_finite=False)
        solved = cho_solve(factor, targets, check_finite=False).astype(np.float32)
        kernel = scale[:, None] * (whole.T @ solved if wide else solved)
        yield kernel, prior - mean @ kernel


def _scale(features: Features, shares: Sequence[float]) -> np.ndarray:
    """Factors that even out the features of each part, and give it its share of the variance."""
    factors = []
    for part, share in zip(features.parts, shares, strict=False):
        spread = part[:: len(part) // _ROWS_AT_ONCE + 1].astype(np.float32).std(axis=0) + 1e-3
        even = 1 / (spread + spread.mean() / 2)
        factors.append(even * np.sqrt(share / np.square(spread * even).sum()))
    return np.concatenate(factors)


def balanced(labels: np.ndarray) -> np.ndarray:
    """A weight for each row. They add up to 1, and each class gets an equal part."""
    counts = np.bincount(labels)
    return (1 / (counts[labels] * np.count_nonzero(counts))).astype(np.float32)


def _calibrated(view: str, strength: float, scores: np.ndarray, labels: np.ndarray) -> _Trial:
    """Fit logits = a·scores − b·log(the class's size) to the labels of held-out `scores`.

    a is an inverse temperature. b lifts rare classes, whose held-out scores are lower. One
    imagined error keeps a finite when every answer is right (Platt's smoothing).
    """
    count, classes = scores.shape
    weights, doubt = balanced(labels), 1 / (count + 2)
    targets = np.full(scores.shape, doubt / (classes - 1), np.float32)
    targets[np.arange(count), labels] = 1 - doubt
    rarity = -np.log(np.bincount(labels, minlength=classes).clip(1) * classes / count)

    def loss(factors: np.ndarray) -> tuple[float, list[float]]:
        log_p = log_softmax(factors[0] * scores + factors[1] * rarity, axis=1)
        error = weights[:, None] * (np.exp(log_p) - targets)
        slopes = [(error * scores).sum(), error.sum(axis=0) @ rarity]
        return -weights @ (targets * log_p).sum(axis=1), slopes

    a, b = minimize(loss, [5.0, 0.0], jac=True, bounds=[(0.1, 1000), (0, 3)], tol=1e-6).x
    logits = a * scores + b * rarity
    losses = -weights * (targets * log_softmax(logits, axis=1)).sum(axis=1)
    return _Trial(view, strength, a, b * rarity, logits, losses)


def _clearly_better(trial: _Trial, other: _Trial) -> bool:
    """Whether the loss is lower by more than two standard errors, which luck seldom gives."""
    gains = other.losses - trial.losses
    return bool(gains.sum() > 2 * gains.std() * np.sqrt(len(gains)))
