"""The optimizers' kernels."""

import numpy as np
import pytest

from minidl import optimizers
from minidl.fast import rules, substitution
from minidl.layer import Weight
from minidl.optimizers import stand_ins

rng = np.random.default_rng(0)


OPTIMIZERS = [
    lambda: optimizers.SGD(0.1),
    lambda: optimizers.SGD(0.1, momentum=0.9),
    lambda: optimizers.SGD(0.1, momentum=0.9, nesterov=True),
    lambda: optimizers.RMSprop(0.1),
    lambda: optimizers.Adam(0.1),
    lambda: optimizers.Nadam(0.1),
    lambda: optimizers.AdamW(0.1, weight_decay=0.1),
]


def test_every_update_kernel_has_a_case():
    assert {type(make()) for make in OPTIMIZERS} == set(rules.UPDATES)


@pytest.mark.parametrize("make", OPTIMIZERS)
@pytest.mark.parametrize("size", [1, 37, 70_001])
def test_an_update_kernel_equals_its_optimizer(make, size):
    start = rng.normal(size=size).astype(np.float32)
    fast, plain, ours, theirs = make(), make(), Weight("w", start), Weight("w", start.astype(float))
    stand_ins.offer(substitution.update_rule, [ours])
    for _ in range(4):
        ours.grad[:] = theirs.grad[:] = (
            rng.normal(size=size) * 10 ** rng.uniform(-9, 0, size)
        ).astype("f")
        fast.step([ours])
        plain.step([theirs])
        assert not ours.grad.any()
    np.testing.assert_allclose(ours.value, theirs.value, atol=1e-6, rtol=1e-6)


def test_adams_moments_reach_zero_without_passing_through_denormals():
    adam, weight = optimizers.Adam(beta_1=0.5, beta_2=0.5), Weight("w", np.ones(3, np.float32))
    stand_ins.offer(substitution.update_rule, [weight])
    weight.grad[:] = 1
    for _ in range(160):
        adam.step([weight])
        moments = np.abs(adam.slots(weight))
        assert ((moments == 0) | (moments >= np.finfo(np.float32).tiny)).all()
    assert not moments.any()
