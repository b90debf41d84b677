"""Layer normalization: each token is standardised by itself.

Batch normalization takes a mean and a deviation for each feature, across the batch. Layer
normalization takes them for each sample or token, across its features, which are the last axis.
So no sample affects another, and the layer does the same in training and outside it.

    deviation = sqrt(variance of x + self.epsilon)      the variance is np.var's: a plain mean
    x_hat = (x - mean of x) / deviation
    y = gamma * x_hat + beta

x may have any number of axes. If it is (2, 5, 4), that is 2 samples of 5 tokens of 4 features,
then the mean and the deviation are (2, 5, 1), gamma and beta are (4,), and y is (2, 5, 4).

Write all of `forward`, with its `backward` inside. The derivative is that of the exercise
batch_norm, along another axis. Every token uses gamma and beta, so their gradients are sums over
all the axes but the last.

The two likeliest slips:
- Taking a mean across the batch, as in batch normalization. Use axis=-1 and keepdims=True.
- Treating the mean or the deviation as a constant in `backward`. Both depend on x, so dx has
  three terms.
"""

import numpy as np

from lessons.exercises.checking import (
    Slip,
    Student,
    expect_close,
    expect_layer,
    forward,
    noise,
    same,
)
from minidl.layer import Backward, Layer, Shape


class LayerNormalization(Layer):
    epsilon = 1e-3  # keeps the deviation above zero

    def build(self, input_shape: Shape) -> None:
        self.gamma = self.add_weight("gamma", input_shape[-1:], "ones")
        self.beta = self.add_weight("beta", input_shape[-1:], "zeros")

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        # solution
        deviation = np.sqrt(x.var(axis=-1, keepdims=True) + self.epsilon)
        x_hat = (x - x.mean(axis=-1, keepdims=True)) / deviation
        y = self.gamma.value * x_hat + self.beta.value

        def backward(dy: np.ndarray) -> np.ndarray:
            others = tuple(range(x.ndim - 1))
            self.gamma.grad += (dy * x_hat).sum(axis=others)
            self.beta.grad += dy.sum(axis=others)
            d = dy * self.gamma.value  # dL/dx_hat
            through_mean = d.mean(axis=-1, keepdims=True)
            through_deviation = x_hat * (d * x_hat).mean(axis=-1, keepdims=True)
            return (d - through_mean - through_deviation) / deviation

        return y, backward
        # end


# ---- for the checker ----

HINTS = [
    "gamma's gradient is dy * x_hat, and beta's is dy, each summed over all axes but the last. "
    "One way is .reshape(-1, x.shape[-1]).sum(axis=0).",
    "Let d = dy * gamma. Then dx = (d - mean(d) - x_hat * mean(d * x_hat)) / deviation, where "
    "each mean is taken with axis=-1 and keepdims=True.",
]

WRONG_AXIS = Slip(
    "wrong axis",
    "One sample affects another, so a mean or a variance is taken across the batch. In both "
    "passes, take them with axis=-1 and keepdims=True.",
)
MISSING_ROUTE = Slip(
    "missing route",
    "dx treats the mean or the deviation as a constant. x reaches y by three routes: directly, "
    "through the mean, and through the deviation. dx needs a term for each.",
)


def check(student: Student) -> None:
    x, dy = 2 * noise(4, 4) + 1, noise(2, 4, 4)[0]
    other = np.concatenate([x[:1], x[1:] ** 2])  # the same first sample, in another batch
    (y, backward), (y_other, backward_other) = (
        forward(student.LayerNormalization(), one) for one in (x, other)
    )
    WRONG_AXIS.report_if(np.shape(y) == x.shape and not same(y[0], y_other[0]))
    solution = LayerNormalization()
    expect_close("y", y, forward(solution, x)[0], "Is epsilon inside the root?")
    dx, dx_other = backward(dy.copy()), backward_other(np.concatenate([dy[:1], -dy[1:]]))
    WRONG_AXIS.report_if(np.shape(dx) == x.shape and not same(dx[0], dx_other[0]))

    deviation = np.sqrt(x.var(axis=1, keepdims=True) + solution.epsilon)
    direct = dy * solution.gamma.value / deviation
    by_mean = direct.mean(axis=1, keepdims=True)
    for partial in (direct, direct - by_mean, forward(solution, x)[1](dy) + by_mean):
        MISSING_ROUTE.report_if(same(dx, partial))
    for x in (2 * noise(6, 3) + 1, noise(2, 5, 4), noise(2, 2, 3, 5) / 10):
        expect_layer(student.LayerNormalization(), LayerNormalization(), x)
