"""Batch normalization: when every sample affects every other.

For each column of x, which is (batch, features):

    x_hat = (x - mean) / deviation          mean and deviation are those of this batch
    y = gamma * x_hat + beta

gamma and beta are easy. But an entry of x reaches the output by three routes: directly, through
the mean, and through the deviation. Its gradient is the sum of all three.

This is the hardest derivative in the course, so take paper. (The library's layer also keeps
moving averages, for use outside training. They have no gradient.)
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer, Shape


class BatchNormalization(Layer):
    def build(self, input_shape: Shape) -> None:
        self.gamma = self.add_weight("gamma", input_shape[1:], "ones")
        self.beta = self.add_weight("beta", input_shape[1:], "zeros")

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        deviation = np.sqrt(x.var(axis=0) + 1e-3)
        x_hat = (x - x.mean(axis=0)) / deviation
        y = self.gamma.value * x_hat + self.beta.value

        def backward(dy: np.ndarray) -> np.ndarray:
            # solution
            self.gamma.grad += (dy * x_hat).sum(axis=0)
            self.beta.grad += dy.sum(axis=0)
            d = dy * self.gamma.value  # dL/dx_hat
            return (d - d.mean(axis=0) - x_hat * (d * x_hat).mean(axis=0)) / deviation
            # end

        return y, backward


# ---- for the checker ----

HINTS = [
    "Do gamma and beta first, and let d = dy * gamma be the gradient at x_hat. The direct route "
    "gives d / deviation.",
    "Raising x[n] by 1 raises the mean by 1/N, which lowers every x_hat in its column. That route "
    "gives -mean(d) / deviation, with the mean taken over the batch.",
    "It also raises the deviation by x_hat[n] / N, and each x_hat falls by x_hat / deviation for "
    "each unit of that. This route gives -x_hat * mean(d * x_hat) / deviation.",
]


def check(student: Student) -> None:
    for x in (2 * noise(6, 3) + 1, noise(3, 4)):
        expect_layer(student.BatchNormalization(), BatchNormalization(), x)
