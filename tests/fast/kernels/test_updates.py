"""The optimizers' kernels."""

from dataclasses import dataclass

import numpy as np
import pytest

from minidl import optimizers
from minidl.fast import rules, updating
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
    stand_ins.offer(updating.move, [ours])
    for _ in range(6):  # the later ones are replayed
        ours.grad[:] = theirs.grad[:] = (
            rng.normal(size=size) * 10 ** rng.uniform(-9, 0, size)
        ).astype("f")
        fast.step([ours])
        plain.step([theirs])
        assert not ours.grad.any()
    np.testing.assert_allclose(ours.value, theirs.value, atol=1e-6, rtol=1e-6)


def test_adams_moments_reach_zero_without_passing_through_denormals():
    adam, weight = optimizers.Adam(beta_1=0.5, beta_2=0.5), Weight("w", np.ones(3, np.float32))
    stand_ins.offer(updating.move, [weight])
    weight.grad[:] = 1
    for _ in range(160):
        adam.step([weight])
        moments = np.abs(adam.slots(weight))
        assert ((moments == 0) | (moments >= np.finfo(np.float32).tiny)).all()
    assert not moments.any()


def weights_for_kernels():
    weights = [Weight(name, np.ones(shape, np.float32)) for name, shape in SHAPES.items()]
    stand_ins.offer(updating.move, weights)
    return weights


SHAPES = {"kernel": (70, 90), "bias": (3,), "scale": ()}
CHANGES = {
    "rate": lambda optimizer, weights: setattr(optimizer, "learning_rate", 0.3),
    "beta": lambda optimizer, weights: setattr(optimizer, "beta_1", 0.2),
    "decay": lambda optimizer, weights: setattr(optimizer, "weight_decay", None),
    "spared": lambda optimizer, weights: optimizer.exclude_from_weight_decay(var_names=["bias"]),
    "slots": lambda optimizer, weights: optimizer.state.clear(),
    "odd slot": lambda optimizer, weights: optimizer.state[weights[0]].__setitem__(
        0, np.ones((90, 70), np.float32).T
    ),
    "grad": lambda optimizer, weights: setattr(weights[0], "grad", np.zeros((90, 70)).T),
    "value": lambda optimizer, weights: weights[1].assign([1, 2, 3]),
    "dtype": lambda optimizer, weights: weights[1].convert("float64"),
    "fewer": lambda optimizer, weights: weights.pop(0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_replayed_update_follows_every_change(change):
    found = []
    for compiled in (True, False):
        optimizer, weights = optimizers.AdamW(0.1, weight_decay=0.5), weights_for_kernels()
        stand_ins.offer(updating.move if compiled else None, weights)
        for step in range(12):
            if step == 6:
                assert bool(optimizer in updating._latest) == compiled
                CHANGES[change](optimizer, weights)
            for weight in weights:
                weight.grad[...] = np.random.default_rng(step).normal(size=weight.shape)
            optimizer.step(weights)
        found.append([weight.value for weight in weights])
    for got, want in zip(*found, strict=True):
        np.testing.assert_allclose(got, want, atol=2e-6)


def test_an_update_never_writes_into_an_earlier_value():
    optimizer, weights, seen = optimizers.SGD(1.0), weights_for_kernels(), []
    for _ in range(8):
        weights[0].grad[...] = 1
        optimizer.step(weights)
        seen.append(weights[0].value[0])
    np.testing.assert_array_equal(np.array(seen)[:, 0], -np.arange(8))


def test_keeping_one_weights_value_keeps_no_memory_of_the_others():
    optimizer, weights = optimizers.SGD(), weights_for_kernels()
    for _ in range(8):
        optimizer.step(weights)
        bias = weights[1].value
        assert bias.base is None or bias.base.nbytes < weights[0].value.nbytes


def test_slots_from_another_kind_of_optimizer_are_refused():
    optimizer, weights = optimizers.Adam(), weights_for_kernels()
    optimizer.state = {weight: [] for weight in weights}
    with pytest.raises(ValueError, match="not enough values"):
        optimizer.step(weights)


def test_an_optimizer_of_your_own_need_not_be_hashable():
    @dataclass
    class Halving(optimizers.Optimizer):
        def __post_init__(self):
            super().__init__(0.1)

        def update(self, w, g):
            return w / 2

    Halving().step(weights := weights_for_kernels())
    assert weights[1].value.tolist() == [0.5] * 3
