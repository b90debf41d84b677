"""Convolutions in which neighbouring pixels share a vector."""

import numpy as np
import pytest

from minidl import layers
from minidl.fast import substitution
from minidl.fast.runtime.cpu import LANES
from minidl.fast.steps.narrow import Narrow
from tests.fast.comparing import assert_engines_agree, chain, lowered, quarters


@pytest.mark.parametrize("learns", [True, False])
@pytest.mark.parametrize(
    ("width", "filters", "size", "strides", "padding"),
    [
        (16, LANES // 2, 5, 1, "valid"),
        (12, 1, 3, 1, "same"),
        (10, LANES // 2 - 1, (2, 4), (2, 1), "same"),
        (15, 1, (1, 7), 2, "same"),
        (23, 2, 8, (1, 2), "valid"),
    ],
)
def test_the_step_equals_its_chain(learns, width, filters, size, strides, padding):
    norm = [] if learns else [layers.BatchNormalization()]
    model = chain(
        (9, width, 3), layers.Conv2D(filters, size, strides, padding), *norm, layers.ReLU()
    )
    model.trainable, x = learns, quarters(np.random.default_rng(0), (3, 9, width, 3))
    program = substitution.substitute(lowered(model, [x], learns, learns))
    assert type(program.instructions[-1].layer) is Narrow
    assert_engines_agree(model, [x], learns, learns)
