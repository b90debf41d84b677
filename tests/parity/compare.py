"""Building the same thing in both libraries, and asserting that the two agree."""

import inspect

import keras
import numpy as np
from hypothesis import strategies as st

import minidl
from minidl.support.arguments import ENGINES
from minidl.support.trees import one_or_list
from parity.layerwise import keras_pass, minidl_pass
from parity.twins import precision
from parity.verdict import worst_error

# A float64 model always runs in NumPy, so these are all the ways that minidl computes.
WAYS = {"float64": ["numpy"], "float32": ENGINES}
TOLERANCE = {"float64": 1e-10, "float32": 1e-5}

seeds = st.integers(0, 2**16)


def public_classes(module, *bases):
    """The names of the classes that `module` shares with Keras, other than abstract `bases`."""
    theirs = getattr(keras, module.__name__.removeprefix("minidl."))
    classes = {one.__name__ for one in vars(module).values() if inspect.isclass(one)}
    return {name for name in classes if hasattr(theirs, name)} - set(bases)


def assert_close(what, ours, theirs, tolerance, floor=1e-300):
    error = worst_error(list(ours), list(theirs), floor)
    assert error <= tolerance, f"{what}: the error is {error:.2g}, and {tolerance:.2g} is allowed"


def random_weights(layer, rng):
    """Values that leave no weight at a neutral 0 or 1, and keep a signal's size."""

    def draw(weight):
        if "variance" in weight.name or "gamma" in weight.name:
            return rng.uniform(0.5, 2, weight.shape)
        if weight.name == "count":
            return np.array(0)
        return rng.normal(0, np.prod(weight.shape[:-1]) ** -0.5 / 2, weight.shape)

    return [draw(weight) for weight in layer.weights]


def twins(make, shapes, dtype, rng):
    """`make(library)` for both libraries, built for inputs of `shapes`, with the same weights."""
    theirs, ours = make(keras), make(minidl)
    output = theirs(one_or_list([keras.Input(shape[1:]) for shape in shapes]))
    ours(one_or_list([minidl.Input(shape[1:]) for shape in shapes]))
    theirs.set_weights(random_weights(theirs, rng))
    if isinstance(theirs, keras.layers.Normalization):
        theirs.finalize_state()
    ours.astype(dtype).set_weights(theirs.get_weights())
    return theirs, ours, (shapes[0][0], *output.shape[1:])


def assert_same_pass(make, shapes, seed, training=False, ties=False, before_ours=None):
    """Outputs, gradients and updated state agree, in both precisions and on both engines.

    With `ties` the inputs are small whole numbers, which meet each other and the kinks exactly.
    """
    for dtype, engines in WAYS.items():
        rng = np.random.default_rng(seed)
        drawn = [3 * rng.integers(-1, 4, s) if ties else rng.normal(0.3, 2, s) for s in shapes]
        inputs = [x.astype(dtype) for x in drawn]
        with precision(keras, dtype):
            theirs, ours, shape = twins(make, shapes, dtype, rng)
            start, dy = theirs.get_weights(), rng.normal(size=shape).astype(dtype)
            expected = keras_pass(theirs, inputs, dy, training)
        if before_ours:
            before_ours(ours, expected)
        for engine in engines:
            ours.set_weights(start)
            found = minidl_pass(ours, inputs, dy, training, engine)
            assert found.output.dtype == dtype
            pairs = {
                "output": ([found.output], [expected.output]),
                "input gradients": (found.input_gradients, expected.input_gradients),
                "weight gradients": (found.weight_gradients, expected.weight_gradients),
                "state": (ours.get_weights(), theirs.get_weights()),
            }
            for what, pair in pairs.items():
                # A sum whose terms cancel is only as exact as the terms, which are about 1.
                assert_close(f"{what}, {dtype}, {engine}", *pair, TOLERANCE[dtype], floor=1)
