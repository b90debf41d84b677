"""Kernels add to a weight's `grad`, whatever array a user's code has put there."""

import numpy as np
import pytest

from minidl import layers
from minidl.fast import substitution
from tests.fast.comparing import chain, lowered


@pytest.mark.parametrize("layout", [{"order": "F"}, {"dtype": np.float64}], ids=str)
@pytest.mark.parametrize(
    ("shape", "make"),
    [
        ((6, 6, 3), lambda: layers.Conv2D(4, 3)),
        ((6, 6, 3), lambda: layers.DepthwiseConv2D(3)),
        ((6, 6, 3), lambda: layers.DepthwiseConv2D(3, dilation_rate=2)),
        ((6,), lambda: layers.Embedding(4, 5)),
    ],
)
def test_a_gradient_in_another_layout_is_not_lost(layout, shape, make):
    model = chain(shape, make())
    x = np.random.default_rng(0).integers(0, 4, (2, *shape)).astype(np.float32)
    weight, program = model.weights[0], lowered(model, [x], True, False)

    def gradient(program):
        weight.grad = np.zeros_like(weight.value, **layout)
        values, backward = program.run([x])
        backward({y: np.ones_like(values[y]) for y in program.outputs})
        return weight.grad

    np.testing.assert_array_equal(gradient(substitution.optimise(program)), gradient(program))
