"""What an exercise's `check(student)` is written with. Each `expect` raises `Mistake`."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from minidl import Layer
from minidl.gradcheck import Report, check_function, check_layer
from minidl.graph.weight import Weight
from minidl.optimizers import Optimizer
from minidl.support import seeding

Student = ModuleType  # the student's file, imported


class Mistake(Exception):
    """The student's code runs, but is wrong. `slips` are the gradient checker's names for how."""

    def __init__(self, message: str, slips: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.slips = slips


def noise(*shape: int) -> np.ndarray:
    """Normal random numbers: always the same ones for one shape."""
    return np.random.default_rng(shape).standard_normal(shape)


def expect(condition: Any, message: str) -> None:
    if not condition:
        raise Mistake(message)


def expect_close(what: str, got: Any, wanted: Any, advice: str = "") -> None:
    """`got` must be `wanted`, to about four digits."""
    expect(got is not None, f"{what} is None. Is a `return` missing?")
    got, wanted = np.asarray(got), np.asarray(wanted)
    expect(got.shape == wanted.shape, f"{what} has shape {got.shape}; it should be {wanted.shape}.")
    if len(wrong := np.argwhere(~np.isclose(got, wanted, rtol=1e-4, atol=1e-7))):
        at = tuple(wrong[0])
        place = f" at {wrong[0].tolist()}" if at else ""
        text = f"{what} is {got[at]:.6g}{place}; it should be {wanted[at]:.6g}. {advice}"
        raise Mistake(text.strip())


def expect_function(function: Callable[[Any], tuple[Any, Any]], x: np.ndarray) -> None:
    """`function(x)`, which returns (y, backward), must pass the gradient check."""
    _expect_gradients(check_function(function, x))


def _expect_gradients(report: Report) -> None:
    if not report:
        slips = tuple(dict.fromkeys(problem.slip for problem in report.problems))
        raise Mistake("\n".join(map(str, report.problems)), slips)


def expect_layer(theirs: Layer, solution: Layer, x: np.ndarray) -> None:
    """The student's layer must pass the gradient check, and give the solution's output."""
    _expect_gradients(check_layer(theirs, x))
    outputs = []
    for layer in (theirs, solution):
        layer.astype("float64")(x)
        layer.set_weights([noise(*weight.shape) for weight in layer.weights])
        with seeding.moment():
            outputs.append(layer(x, training=True))
    expect_close("The output of forward", *outputs)


def expect_optimizer(theirs: Optimizer, solution: Optimizer) -> None:
    """Given the same gradients, the student's optimizer must take the solution's steps."""
    mine, model = Weight("w", noise(2, 3)), Weight("w", noise(2, 3))

    def update(w: np.ndarray, *others: np.ndarray) -> np.ndarray:
        new = their_update(w, *others)
        expect(np.array_equal(w, kept), "update changed w in place. Return a new array.")
        expect(np.shape(new) == w.shape, "update must return the new w, in the same shape.")
        return new

    their_update, theirs.update = theirs.update, update  # type: ignore[method-assign,assignment]
    for step, gradient in enumerate(noise(6, 2, 3), start=1):
        kept, mine.grad = mine.numpy(), gradient.copy()
        theirs.step([mine])
        solution.apply_gradients([(gradient, model)])
        forgetful = step > 1 and not all(slot.any() for slot in theirs.slots(mine))
        advice = "A slot is still all zeros: `a = ...` makes a new array, `a[...] = ...` fills it."
        change, wanted = mine.value - kept, model.value - kept
        expect_close(f"The change of w in step {step}", change, wanted, advice * forgetful)
