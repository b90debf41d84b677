"""The rules of a forward and backward pass that can be checked without measuring a slope."""

import traceback
from pathlib import Path
from typing import Any

import numpy as np

from minidl.gradcheck.report import Problem
from minidl.gradcheck.subject import Point, Subject
from minidl.layer import Array


def broken_rules(subject: Subject, point: Point, dy: Array) -> list[Problem]:
    """The faults of the first kind found. Any of them would make differences meaningless."""
    arrays = {name: value.copy() for name, value in point.items()}
    y, back = subject.forward(arrays)
    kept, handed = np.array(y), dy.copy()
    if problems := _changed(point, arrays, "forward") or _bad_output(subject, point, kept):
        return problems
    try:
        found = subject.backward(back, handed)
    except NotImplementedError:
        raise
    except Exception as error:
        return [_crash(error)]
    return (
        _changed(point | {"dy": dy, "y": kept}, arrays | {"dy": handed, "y": y}, "backward")
        or [one for name in found if (one := _misfit(subject, name, found[name]))]
        or _kept_on_self(subject, point, dy, found)
    )


def overwritten(subject: Subject, point: Point, dy: Array, found: Point) -> list[Problem]:
    """The weights whose `grad` loses what it held before the backward pass."""
    message = (
        "backward replaces the gradient that was there. Use += rather than =, because a layer "
        "that is used twice must add up the gradients of both uses."
    )
    again = subject.gradients(point, dy, start=1.0)
    lost = (name for name in subject.weights if not _same(again[name], found[name] + 1))
    return [Problem(name, "overwrite", message) for name in lost]


def _same(a: Array, b: Array) -> bool:
    """Equal but for rounding, which some BLAS libraries vary with where an array lies in memory."""
    return bool(np.abs(a - b).max() <= 1e-7 * np.abs(b).max() + 1e-12)


def _changed(before: Point, after: Point, by: str) -> list[Problem]:
    message = (
        f"{by} changed this array in place, and other layers may still need it. Make a new one: "
        "`a = a * b` rather than `a *= b`, and np.where rather than `a[mask] = 0`."
    )
    return [
        Problem(name, "changed input", message)
        for name in before
        if not np.array_equal(before[name], after[name], equal_nan=True)
    ]


def _bad_output(subject: Subject, point: Point, y: Array) -> list[Problem]:
    if y.dtype != np.float64:
        message = (
            f"forward turned float64 into {y.dtype}, which is too coarse for finite differences. "
            "Give new arrays the dtype of x."
        )
        return [Problem("y", "dtype", message)]
    if not np.isfinite(y).all():
        return [Problem("y", "not finite", f"forward gives {_first_not_finite(y)}.")]
    if not _same(subject.output(point), y):
        message = (
            "forward gives another result each time. Draw random numbers from self.rng(), which "
            "repeats its draws during a check, and keep nothing on self."
        )
        return [Problem("y", "random", message)]
    return []


def _crash(error: Exception) -> Problem:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"\n{Path(frame.filename).name}, line {frame.lineno}: {frame.line}"
    text = str(error).strip()
    if isinstance(error, ValueError) and ("matmul" in text or "not aligned" in text):
        advice = "the sizes in a matrix product do not match. Is a transpose missing or misplaced?"
        return Problem("backward", "transpose", advice + place)
    if isinstance(error, ValueError) and "shape" in text:
        return Problem("backward", "shape", f"two shapes do not fit: {text}{place}")
    return Problem("backward", "crash", f"{type(error).__name__}: {text}{place}")


def _misfit(subject: Subject, name: str, gradient: Any) -> Problem | None:
    shape = subject.given[name].shape
    if not isinstance(gradient, Array):
        count = len(subject.inputs)
        wanted = "dL/dx, an array" if count == 1 else f"a tuple of {count} arrays, one per input"
        if name in subject.weights:
            return Problem(name, "missing", f"its grad must stay an array; got {gradient!r:.40}.")
        return Problem(name, "missing", f"backward must return {wanted}.")
    if gradient.shape != shape:
        text = f"it has shape {shape}, but its gradient has shape {gradient.shape}."
        batch = subject.given[subject.inputs[0]].shape[:1]
        if gradient.shape == shape[::-1] or gradient.shape == (*shape[:-2], *shape[:-3:-1]):
            return Problem(name, "transpose", f"{text} That is the transpose.")
        if name in subject.weights and gradient.shape[:1] == batch and gradient.ndim > len(shape):
            advice = "Every sample uses this weight, so sum over the batch."
            return Problem(name, "batch sum", f"{text} {advice}")
        return Problem(name, "shape", f"{text} A gradient has the shape of its tensor.")
    if not np.isfinite(gradient).all():
        return Problem(name, "not finite", f"its gradient holds {_first_not_finite(gradient)}.")
    return None


def _first_not_finite(x: Array) -> str:
    at = np.argwhere(~np.isfinite(x))[0]
    return f"{x[tuple(at)]} at {at.tolist()}"


def _kept_on_self(subject: Subject, point: Point, dy: Array, found: Point) -> list[Problem]:
    _, back = subject.forward(point)
    subject.forward(point | {name: np.roll(point[name], 1) / 2 for name in subject.inputs})
    later = subject.backward(back, dy.copy())
    message = (
        "its gradient changes when forward runs again before backward, as it does in a layer that "
        "is used twice. Keep what backward needs in local variables, not on self."
    )
    return [
        Problem(name, "state", message) for name in found if not _same(later[name], found[name])
    ]
