"""Each usual slip gets its own diagnosis, on the right tensor."""

import numpy as np
import pytest

from minidl import Input, Layer, Sequential, layers, losses, ops
from minidl.gradcheck import check_function, check_layer, check_loss, check_model

RNG = np.random.default_rng(0)
X = RNG.standard_normal((5, 3))


class Written(Layer):
    """A dense layer whose backward pass is given as three lines of source."""

    def __init__(self, units=4, name=None, **lines):
        super().__init__(name=name)
        self.units = units
        self.lines = {
            "kernel": "kernel.grad += x.T @ dy",
            "bias": "bias.grad += dy.sum(axis=0)",
            "dx": "dx = dy @ kernel.value.T",
        } | lines

    def build(self, input_shape):
        self.kernel = self.add_weight("kernel", (input_shape[-1], self.units))
        self.bias = self.add_weight("bias", (self.units,), "zeros")

    def forward(self, x, training):
        def backward(dy):
            names = {"kernel": self.kernel, "bias": self.bias, "x": x, "dy": dy, "np": np}
            exec("\n".join(self.lines.values()), names)
            return names["dx"]

        return x @ self.kernel.value + self.bias.value, backward


def found(report):
    return [(problem.tensor, problem.slip) for problem in report.problems]


SLIPS = [
    ({"dx": "dx = -dy @ kernel.value.T"}, "x", "sign", "opposite sign"),
    ({"kernel": "kernel.grad -= x.T @ dy"}, "kernel", "sign", "opposite sign"),
    ({"dx": "dx = 0.37 * dy @ kernel.value.T"}, "x", "factor", "0.37 times"),
    ({"dx": "dx = 1.001 * dy @ kernel.value.T"}, "x", "factor", "1.001 times"),
    ({"bias": "bias.grad += dy.mean(axis=0)"}, "bias", "factor", "batch size is 5"),
    ({"kernel": "kernel.grad += dy.T @ x"}, "kernel", "transpose", "(4, 3)"),
    ({"units": 3, "kernel": "kernel.grad += dy.T @ x"}, "kernel", "transpose", "transpose of"),
    ({"units": 3, "dx": "dx = dy @ kernel.value"}, "x", "transpose", "transposed kernel"),
    ({"dx": "dx = dy @ kernel.value"}, "backward", "transpose", "matrix product"),
    ({"dx": "dx = kernel.value @ dy.T"}, "x", "transpose", "(3, 5)"),
    ({"bias": "bias.grad += dy"}, "bias", "batch sum", "sum over the batch"),
    ({"bias": "bias.grad = bias.grad + dy"}, "bias", "batch sum", "sum over the batch"),
    ({"bias": "bias.grad += dy[0]"}, "bias", "batch sum", "one sample"),
    ({"kernel": "kernel.grad += np.outer(x[-1], dy[-1])"}, "kernel", "batch sum", "one sample"),
    ({"kernel": "kernel.grad = x.T @ dy"}, "kernel", "overwrite", "+="),
    ({"bias": "bias.grad[:] = dy.sum(axis=0)"}, "bias", "overwrite", "+="),
    ({"dx": "dx = dy"}, "x", "shape", "(5, 4)"),
    ({"bias": "bias.grad += dy.sum(axis=1)"}, "bias", "shape", "(5,)"),
    ({"dx": "dx = dy * x"}, "backward", "shape", "(5,4) (5,3)"),
    ({"after": "dy *= 2"}, "dy", "changed input", "backward changed"),
    ({"after": "x[0] = 0"}, "x", "changed input", "backward changed"),
    ({"after": "kernel.value -= 0.1 * kernel.grad"}, "kernel", "changed input", "in place"),
    ({"bias": "bias.grad += 5"}, "bias", "chain rule", "ignores backward's argument"),
    ({"bias": "bias += dy.sum(axis=0)"}, "backward", "crash", "bias.grad +="),
    ({"bias": ""}, "bias", "missing", "zero everywhere"),
    ({"dx": "dx = None"}, "x", "missing", "must return"),
    ({"dx": "dx = x * np.nan"}, "x", "not finite", "nan at [0, 0]"),
    ({"dx": "dx = typo"}, "backward", "crash", "NameError"),
    ({"dx": "dx = x * (dy @ kernel.value.T)"}, "x", "value", "15 of the 15"),
]


@pytest.mark.parametrize(("lines", "tensor", "slip", "words"), SLIPS)
def test_each_slip_gets_its_own_diagnosis(lines, tensor, slip, words):
    for seed in range(5):
        report = check_layer(Written(**lines), X, seed=seed)
        assert not report
        assert found(report) == [(tensor, slip)]
        assert words in str(report)


# In a chain nothing else reads dy, so changing it does the model no harm.
@pytest.mark.parametrize(("lines", "tensor", "slip", "words"), [s for s in SLIPS if s[1] != "dy"])
def test_in_a_model_the_guilty_layer_is_named(lines, tensor, slip, words):
    chain = [layers.Dense(3, "tanh"), Written(name="mine", **lines), layers.Dense(2, "softmax")]
    model = Sequential([Input((3,)), *chain])
    report = check_model(model, X, [0, 1, 1, 0, 1], loss="sparse_categorical_crossentropy")
    assert found(report) == [(f"Written 'mine', {tensor}", slip)]


def test_the_right_backward_pass_passes_and_says_what_was_measured():
    report = check_layer(Written(name="mine"), X)
    assert report
    assert [row[:3] for row in report.compared] == [
        ("x", 15, 15),
        ("kernel", 12, 12),
        ("bias", 4, 4),
    ]
    assert str(report).startswith("Written 'mine' passes the gradient check.\n  x: 15 of 15")


def test_one_wrong_entry_among_thousands_is_found_and_named():
    layer = Written(100, after="kernel.grad[217, 31] += 0.5")
    report = check_layer(layer, RNG.standard_normal((2, 300)), entries=4)
    assert found(report) == [("kernel", "value")]
    assert "Worst entry [217, 31]" in str(report)


def test_a_missing_division_by_the_batch_size():
    def mean_square(x):
        return (x**2).sum() / len(x), lambda dy: dy * 2 * x

    assert "batch size is 5: is a division" in str(check_function(mean_square, X))


def test_overlapping_windows_that_overwrite_each_other():
    def neighbours(x):
        def backward(dy):
            dx = np.zeros_like(x)
            dx[:, :-1] = dy
            dx[:, 1:] = 2 * dy
            return dx

        return x[:, :-1] + 2 * x[:, 1:], backward

    assert found(check_function(neighbours, X)) == [("x", "overwrite")]


def test_a_softmax_whose_backward_gives_zero_is_caught():
    def softmax(x):
        return ops.softmax(x), lambda dy: 0 * dy

    assert found(check_function(softmax, X)) == [("x", "missing")]


def test_a_forgotten_factor_shows_although_it_starts_at_one():
    class Scale(Layer):
        def build(self, input_shape):
            self.gamma = self.add_weight("gamma", input_shape[1:], "ones")

        def forward(self, x, training):
            def backward(dy):
                self.gamma.grad += (dy * x).sum(axis=0)
                return dy

            return x * self.gamma.value, backward

    assert found(check_layer(Scale(), X)) == [("x", "value")]


def test_a_forward_pass_that_changes_its_input():
    def relu(x):
        x[x < 0] = 0
        return x, lambda dy: dy * (x > 0)

    given = X.copy()
    assert found(check_function(relu, given)) == [("x", "changed input")]
    assert np.array_equal(given, X)


def test_state_kept_on_self():
    class Square(Layer):
        def forward(self, x, training):
            self.x = x
            return x**2, lambda dy: 2 * self.x * dy

    assert found(check_layer(Square(), X)) == [("x", "state")]


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda x: (x * RNG.random(), lambda dy: dy), ("y", "random")),
        (lambda x: (x.astype("float32"), lambda dy: dy), ("y", "dtype")),
        (lambda x: (x.astype("float32").astype(float), lambda dy: dy), ("x", "unmeasurable")),
        (lambda x: (np.log(x), lambda dy: dy / x), ("y", "not finite")),
    ],
)
def test_a_forward_pass_that_cannot_be_measured_does_not_pass(function, problem):
    assert found(check_function(function, X)) == [problem]


def test_several_inputs_are_named_by_position():
    def product(x):
        return x[0] * x[1], lambda dy: (dy * x[1], -dy * x[0])

    assert found(check_function(product, [X, X + 1])) == [("x[1]", "sign")]
    forgetful = check_function(lambda x: (x[0] + x[1], lambda dy: dy), [X, X + 1])
    assert "a tuple of 2 arrays" in str(forgetful)


def test_a_wrong_loss_is_named_alone_and_in_a_model():
    class Halved(losses.Loss):
        def forward(self, y_true, y_pred):
            return losses.per_sample((y_pred - y_true) ** 2, y_pred - y_true)

    assert found(check_loss(Halved(), X, X + 1)) == [("y_pred", "factor")]
    report = check_model(Sequential([layers.Dense(3)]), X, X, loss=Halved())
    assert found(report) == [("Halved, y_pred", "factor")]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: check_layer(layers.Dense, X), "Expected a layer"),
        (lambda: check_layer(layers.Dense(2), X[:0]), "finite numbers"),
        (lambda: check_layer(layers.Dense(2), X * np.nan), "finite numbers"),
        (lambda: check_layer(layers.Dense(2), X, entries=0), "entries must be"),
        (lambda: check_layer(layers.Conv2D(2, 3), X), "4 axes"),
        (lambda: check_model(Sequential([layers.Dense(3)]), X, X), "no loss"),
        (lambda: check_model(layers.Dense(3), X, X), "use check_layer"),
        (lambda: check_function(np.tanh, X), "return y, backward"),
    ],
)
def test_bad_arguments_are_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()
