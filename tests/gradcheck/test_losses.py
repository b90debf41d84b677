"""Every public loss against finite differences, from logits and from probabilities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minidl import losses
from minidl.gradcheck import check_loss
from minidl.layers.activations import FUNCTIONS

logits = {"from_logits": st.booleans()}
smoothed = logits | {"label_smoothing": st.sampled_from([0, 0.2])}

# For each loss: its options, and its labels given each row's class and the one-hot form of that.
CASES = {
    losses.BinaryCrossentropy: (smoothed, lambda classes, one_hot: one_hot),
    losses.CategoricalCrossentropy: (smoothed, lambda classes, one_hot: one_hot),
    losses.Huber: ({"delta": st.sampled_from([0.5, 2])}, lambda classes, one_hot: 3 * one_hot - 1),
    losses.MeanAbsoluteError: ({}, lambda classes, one_hot: 3 * one_hot - 1),
    losses.MeanSquaredError: ({}, lambda classes, one_hot: 3 * one_hot - 1),
    losses.SparseCategoricalCrossentropy: (logits, lambda classes, one_hot: classes),
}


def test_every_public_loss_has_a_case():
    kinds = [one for one in vars(losses).values() if isinstance(one, type)]
    found = {one for one in kinds if issubclass(one, losses.Loss)}
    assert found - {losses.Loss, losses.Crossentropy, losses.FunctionLoss} == set(CASES)


@pytest.mark.parametrize("kind", CASES, ids=lambda kind: kind.__name__)
@given(
    data=st.data(),
    rows=st.lists(st.integers(1, 5), min_size=1, max_size=2),
    count=st.integers(1, 70),
    spread=st.sampled_from([0, 1, 5, 50]),  # 50 saturates: probabilities of 0 and 1 are clipped
    seed=st.integers(0, 2**31),
)
def test_the_backward_pass_is_the_derivative(kind, data, rows, count, spread, seed):
    options, labels = CASES[kind]
    loss = kind(**data.draw(st.fixed_dictionaries(options)))
    rng = np.random.default_rng(seed)
    outputs = spread * rng.standard_normal((*rows, count))
    if not getattr(loss, "from_logits", True):
        outputs, _ = FUNCTIONS[loss.activation](outputs)
    classes = rng.integers(0, count, rows)
    assert check_loss(loss, labels(classes, np.eye(count)[classes]), outputs, entries=10, seed=seed)
