"""Optimizers against Keras's, on supplied gradients."""

import keras
import numpy as np
import pytest
from keras.src.optimizers import nadam

import minidl
from parity import updates, verdict
from parity.twins import in_full, precision
from tests.parity.compare import WAYS, assert_close, public_classes

CASES = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9}),
    ("SGD", {"momentum": 0.9, "nesterov": True}),
    ("SGD", {"momentum": 0.5, "weight_decay": 0.5}),
    ("SGD", {"clipnorm": 2.0}),
    ("SGD", {"global_clipnorm": 2.0}),
    ("SGD", {"clipvalue": 0.25}),
    ("Adam", {"beta_1": 0.9, "beta_2": 0.999}),
    ("Adam", {"beta_1": 0.5, "beta_2": 0.75, "epsilon": 1e-3, "clipnorm": 2.0}),
    ("AdamW", {"beta_1": 0.9, "beta_2": 0.999, "weight_decay": 0.5}),
    ("Nadam", {"beta_1": 0.9, "beta_2": 0.999}),
    ("Nadam", {"beta_1": 0.5, "beta_2": 0.75, "epsilon": 1e-3, "weight_decay": 0.5}),
    ("Adamax", {"beta_1": 0.9, "beta_2": 0.999}),
    ("Adagrad", {"initial_accumulator_value": 0.125}),
    ("Adadelta", {"rho": 0.95, "epsilon": 1e-7}),
    ("RMSprop", {}),
    ("RMSprop", {"rho": 0.5, "epsilon": 1e-3}),
]


def make(library, name, arguments, dtype):
    exact = {k: in_full(v, dtype) if isinstance(v, float) else v for k, v in arguments.items()}
    return getattr(library.optimizers, name)(**exact)


def test_every_optimizer_has_a_case():
    assert public_classes(minidl.optimizers, "Optimizer") == {name for name, _ in CASES}


@pytest.mark.parametrize("size", [1, 1e-6, 1e-9])
@pytest.mark.parametrize(("name", "arguments"), CASES)
def test_the_steps_themselves(name, arguments, size, monkeypatch):
    """From zero, so that the error is a share of the steps, against Keras's exact float64."""
    start = [np.zeros(updates.SHAPE), np.zeros(updates.SHAPE[1])]
    gradients = updates.gradients_of_size(size)
    if name == "Nadam":  # Keras would round the 0.96 of its formula to float32
        cast = nadam.backend.ops.cast
        monkeypatch.setattr(nadam.backend.ops, "cast", lambda x, to: cast(np.array(x), to))
    with precision(keras, "float64"):
        expected = updates.keras_weights(make(keras, name, arguments, "float64"), start, gradients)
    for dtype, engines in WAYS.items():
        for engine in engines:
            optimizer, given = (
                make(minidl, name, arguments, dtype),
                [w.astype(dtype) for w in start],
            )
            found = updates.minidl_weights(optimizer, given, gradients, engine)
            assert_close(f"{dtype}, {engine}", found, expected, verdict.OPTIMIZER[dtype])


@pytest.mark.parametrize("size", [1, 1e-8])
@pytest.mark.parametrize("name", sorted({name for name, _ in CASES}))
def test_the_defaults_in_float32(name, size):
    rng, gradients = np.random.default_rng(0), updates.gradients_of_size(size)
    start = [rng.normal(0, 0.1, shape).astype("float32") for shape in (updates.SHAPE, 19)]
    expected = updates.keras_weights(keras.optimizers.get(name), start, gradients)
    for engine in WAYS["float32"]:
        found = updates.minidl_weights(minidl.optimizers.get(name), start, gradients, engine)
        assert_close(engine, found, expected, 1e-6)
