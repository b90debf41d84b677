"""A learner's own layers among compiled steps."""

import numpy as np
import pytest

from minidl import layers
from minidl.fast import substitution
from minidl.fast.steps.base import Compiled
from minidl.fast.steps.checked import Checked
from tests.fast.comparing import assert_engines_agree, chain, lowered, quarters

rng = np.random.default_rng(0)


class Doubled(layers.Dense):
    def forward(self, x, training):
        y, backward = super().forward(x, training)
        return y * np.float64(2), lambda dy: backward(dy * 2).astype(np.float64)


def test_a_subclass_is_run_as_written_even_if_it_widens_the_dtype():
    model, xs = chain((6,), layers.Dense(5), Doubled(4), layers.Dense(3)), [quarters(rng, (3, 6))]
    kinds = [
        type(step.layer)
        for step in substitution.substitute(lowered(model, xs, True, False)).instructions
    ]
    assert [issubclass(kind, Compiled) for kind in kinds] == [True, True, False, True]
    assert kinds[2] is Checked
    assert_engines_agree(model, xs, True, True)


def test_a_wrong_shape_from_a_learners_layer_never_reaches_a_kernel():
    class Short(layers.Dense):
        def forward(self, x, training):
            y, backward = super().forward(x, training)
            return y[:, 1:], backward

    with pytest.raises(ValueError, match=r"forward pass of Short .* \(2, 3\), not \(2, 4\)"):
        chain((6,), Short(4), layers.Dense(3)).predict(np.ones((2, 6)))
