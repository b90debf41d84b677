"""Recognising the usual slips from the way in which a gradient is wrong."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from minidl.gradcheck.differences import Probe, Slope
from minidl.gradcheck.report import Problem, Slip
from minidl.layer import Array

Finding = tuple[Slip, str]


def diagnose(probe: Probe, slopes: dict[int, Slope]) -> Problem:
    """Name the slip that explains all measured `slopes`, and the worst entry among them."""
    wrong = [entry for entry, slope in slopes.items() if slope.verdict == "wrong"]
    worst = max(wrong, key=lambda entry: abs(slopes[entry].analytic - slopes[entry].numeric))
    entries = np.array(list(slopes))
    numeric = np.array([slope.numeric for slope in slopes.values()])
    slip, explanation = (
        _deaf(probe)
        or _scaled(probe, entries, numeric)
        or _transposed(probe, entries, numeric)
        or _one_term(probe, worst)
        or (
            "value",
            f"its gradient is wrong in {len(wrong)} of the {len(slopes)} entries measured.",
        )
    )
    at = [int(index) for index in np.unravel_index(worst, probe.gradient.shape)]
    evidence = (
        f"Worst entry {at}, where {probe.name} is {probe.point[probe.name].flat[worst]:.3g}: "
        f"backward gives {slopes[worst].analytic + 0:.6g}, finite differences give "
        f"{slopes[worst].numeric + 0:.6g}."
    )
    return Problem(probe.name, slip, f"{explanation}\n{evidence}")


def _close(a: Any, b: Any) -> bool:
    return bool(np.abs(a - b).max() <= 1e-4 * np.abs(b).max())


def _deaf(probe: Probe) -> Finding | None:
    doubled = probe.subject.gradients(probe.point, np.asarray(2 * probe.dy))[probe.name]
    if probe.gradient.any() and _close(doubled, probe.gradient):
        return "chain rule", "its gradient ignores backward's argument. Multiply the slope by it."
    return None


def _scaled(probe: Probe, entries: Array, numeric: Array) -> Finding | None:
    analytic = probe.gradient.ravel()[entries]
    if not probe.gradient.any():
        return "missing", "its gradient is zero everywhere, but the output does depend on it."
    factor = analytic @ numeric / (numeric @ numeric)
    if not _close(factor * numeric, analytic) or not factor:
        return None
    if _close(factor, -1):
        return "sign", "its gradient has the right size but the opposite sign."
    text = f"its gradient is {factor:.5g} times the true one."
    for meaning, count in _counts(probe):
        if count > 1 and _close(factor, count):
            return "factor", f"{text} {meaning} is {count}: is a division by it missing?"
        if count > 1 and _close(1 / factor, count):
            return "factor", f"{text} {meaning} is {count}: is a mean standing in for a sum?"
    if np.count_nonzero(numeric) > 1:  # any one number is a multiple of any other
        return "factor", f"{text} Look for a constant that is missing, or applied twice."
    return None


def _counts(probe: Probe) -> Iterator[tuple[str, int]]:
    shape = probe.point[probe.subject.inputs[0]].shape
    yield "The batch size", math.prod(shape[:1])
    yield "The size of a sample", math.prod(shape[1:])
    yield "The number of values in a channel", math.prod(shape[:-1])
    yield "The size of the input", math.prod(shape)


def _transposed(probe: Probe, entries: Array, numeric: Array) -> Finding | None:
    for turned in _transposes(probe.gradient):
        if _close(turned.ravel()[entries], numeric):
            return "transpose", "its gradient is the transpose of the true one."
    for name in probe.subject.weights:
        for turned in _transposes(probe.point[name]):
            value = probe.point[name].copy()
            _, back = probe.subject.forward(probe.point | {name: value})
            value[...] = turned  # between the passes, so that only backward sees it
            gradient = probe.subject.backward(back, probe.dy.copy())[probe.name]
            if _close(gradient.ravel()[entries], numeric):
                return "transpose", f"its gradient would be right if backward transposed {name}."
    return None


def _transposes(x: Array) -> Iterator[Array]:
    """`x` with two neighbouring axes exchanged, wherever that keeps its shape."""
    for axis in range(x.ndim - 1):
        if x.shape[axis] == x.shape[axis + 1] > 1:
            yield x.swapaxes(axis, axis + 1)


def _one_term(probe: Probe, entry: int) -> Finding | None:
    """Whether the entry holds a single term of a sum: one sample's, position's or output's."""
    terms, _ = probe.differences(probe.direction(entry))
    if not terms.ndim:
        return None
    analytic = probe.gradient.flat[entry]

    def is_one_of(parts: Array) -> bool:
        parts = parts[np.abs(parts) > 1e-6 * np.abs(parts).max()]
        return len(parts) > 1 and np.isclose(parts, analytic, rtol=1e-6, atol=0).any().item()

    by_sample = terms.reshape(len(terms), -1).sum(axis=1)
    if probe.name in probe.subject.weights and is_one_of(by_sample):
        return "batch sum", "its gradient comes from one sample alone. Sum over the batch."
    if is_one_of(terms) or is_one_of(np.atleast_1d(terms.sum(axis=-1))):
        return "overwrite", (
            "several outputs depend on one entry, but its gradient comes from just one of them. "
            "Add them all up: look for = where += is needed, or for a missing sum."
        )
    return None
