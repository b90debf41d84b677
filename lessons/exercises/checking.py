"""What an exercise's `check(student)` is written with. Each `expect` raises `Mistake`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple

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


class Slip(NamedTuple):
    """A mistake that is often made in one exercise, and what to tell a student who has made it."""

    name: str
    advice: str

    def report_if(self, recognised: Any) -> None:
        if recognised:
            raise Mistake(self.advice, (self.name,))

    @contextmanager
    def explains_failure(self) -> Iterator[None]:
        """Blame this slip if the block finds a mistake, or shapes that do not fit."""
        try:
            yield
        except (Mistake, ValueError) as error:
            raise Mistake(f"{self.advice}\n{error}", (self.name,)) from None


def noise(*shape: int) -> np.ndarray:
    """Normal random numbers: always the same ones for one shape."""
    return np.random.default_rng(shape).standard_normal(shape)


def same(got: Any, wanted: Any) -> bool:
    """Whether two arrays have one shape, and agree to about four digits."""
    fits = got is not None and np.shape(got) == np.shape(wanted)
    return fits and np.allclose(got, wanted, rtol=1e-4, atol=1e-7)


def forward(layer: Layer, x: Any) -> tuple[Any, Callable[[Any], Any]]:
    """`layer.forward` in float64, with weights that depend only on their shapes and places."""
    arrays = [one.copy() for one in (x if isinstance(x, tuple) else [x])]
    layer.build(arrays[0].shape)
    weights = enumerate(layer.astype("float64").weights)
    layer.set_weights(
        [np.roll(noise(*one.shape), at) / np.sqrt(_fan_in(one)) for at, one in weights]
    )
    result = layer.forward(tuple(arrays) if arrays[1:] else arrays[0], True)
    paired = isinstance(result, tuple) and len(result) == 2 and callable(result[1])
    expect(paired, "forward must end in `return y, backward`, without calling backward.")
    return result


def _fan_in(weight: Weight) -> int:
    return math.prod(weight.shape[:-1])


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


def expect_layer(theirs: Layer, solution: Layer, x: Any) -> None:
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


def expect_network(theirs: Any, solution: Any, x: np.ndarray, advice: str) -> None:
    """The student's `Graph` must have the solution's weights, and compute what that computes."""
    expect(hasattr(theirs, "steps"), "build_model must return a Graph.")
    got, wanted = forward(theirs, x)[0], forward(solution, x)[0]
    has, needs = ([one.shape for one in model.weights] for model in (theirs, solution))
    expect(has == needs, f"Its weights have the shapes {has}.\nThey should be {needs}.")
    expect_close("With weights set by the check, the network's output", got, wanted, advice)


def expect_accuracy(model: Layer, x: np.ndarray, labels: np.ndarray, least: float) -> None:
    """The trained `model` must get the share `least` of these samples right."""
    score = np.mean(model.forward(x, False)[0].argmax(axis=1) == labels)
    advice = "Do the exercises that this one imports all pass?"
    expect(score >= least, f"It reaches {score:.0%}, short of {least:.0%}. {advice}")
