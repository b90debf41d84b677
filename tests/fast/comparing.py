"""Running one model through the kernels and, in float64, through its layers."""

import numpy as np

import minidl
from minidl.fast import substitution
from minidl.graph.backprop import differentiable
from minidl.support import seeding


def quarters(rng, shape):
    """Values that add up exactly in float32, so that ties and kinks fall alike on both sides."""
    return rng.integers(-4, 5, shape) / 4


def randomize(model, rng):
    for weight in model.weights:
        if weight.name in ("kernel", "bias"):
            weight.value = quarters(rng, weight.shape).astype(np.float32)
        elif weight.name != "count":
            low = 0.5 if "variance" in weight.name else -2
            weight.value = rng.uniform(low, 2, weight.shape).astype(np.float32)


def chain(shape, *body):
    model = minidl.Sequential([minidl.Input(shape), *body])
    randomize(model, np.random.default_rng(0))
    return model


def lowered(model, xs, training, watch_inputs):
    program = model.lower([(None, *x.shape[1:]) for x in xs], training)
    return differentiable(program, program.inputs if watch_inputs else ())


def results(model, program, inputs, xs):
    """The output, the watched gradients, and each weight's gradient and value afterwards."""
    for weight in model.weights:
        weight.grad = np.zeros_like(weight.value)
    with seeding.moment(7):
        values, backward = program.run(xs)
    y = values[program.outputs[0]]
    dy = np.random.default_rng(1).normal(size=y.shape).astype(y.dtype)
    gradients = backward({program.outputs[0]: dy})
    watched = [gradients[one] for one in inputs if one in program.watched and one in gradients]
    learnt = [w.grad for w in model.trainable_variables]
    return [y, *watched, *learnt, *(w.value for w in model.weights)]


def assert_engines_agree(model, xs, training, watch_inputs):
    program, start = lowered(model, xs, training, watch_inputs), model.get_weights()
    found = results(model, substitution.optimise(program), program.inputs, xs)
    model.set_weights(start)
    wanted = results(model.astype("float64"), program, program.inputs, xs)
    for got, want in zip(found, wanted, strict=True):
        assert got.shape == want.shape
        assert got.dtype.kind == "i" or got.dtype == np.float32
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * max(1, np.abs(want).max()))
