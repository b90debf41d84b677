"""Convolution with stride and padding, both passes.

Padding is a border of zeros, `padding` pixels wide, that is put on all four sides of each image
first. The stride is how many pixels the window moves from one output to the next, both down and
across. With `padded` for the image with its border, and s for the stride:

    y[n, r, c, f] = bias[f] + the sum over i, j and k of
                    padded[n, r * s + i, c * s + j, k] * kernel[i, j, k, f]

    height of y = (height of x + 2 * padding - size) // s + 1       and likewise the width

For example, Conv2D(4, size=3, stride=2, padding=1) on x of shape (2, 5, 8, 3) has a kernel of
(3, 3, 3, 4). `padded` is (2, 7, 10, 3), and y is (2, 3, 4, 4). Across, the windows start at
columns 0, 2, 4 and 6, so the last column of `padded` is never read.

Write all of `forward`, with its `backward` inside. Start from the exercise convolution, and keep
its loop over the cells of the window. You will train with this layer, and a Python loop over
images or filters would be too slow for that.

The two likeliest slips:
- Cutting the border off wrongly. `backward` first finds the gradient of `padded`, and dx is the
  middle of that. Beware that a[0:-0] is empty.
- `=` in place of `+=` in that gradient. Windows overlap, and each adds its share to a pixel.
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


class Conv2D(Layer):
    def __init__(self, filters: int, size: int = 3, stride: int = 1, padding: int = 0) -> None:
        super().__init__()
        self.filters, self.size, self.stride, self.padding = filters, size, stride, padding

    def build(self, input_shape: Shape) -> None:
        shape = (self.size, self.size, input_shape[-1], self.filters)
        self.kernel = self.add_weight("kernel", shape)
        self.bias = self.add_weight("bias", (self.filters,), "zeros")

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        # solution
        s, p = self.stride, self.padding
        padded = np.pad(x, [(0, 0), (p, p), (p, p), (0, 0)])
        height, width = ((length - self.size) // s + 1 for length in padded.shape[1:3])
        under = {
            (i, j): np.s_[:, i : i + s * height : s, j : j + s * width : s]
            for i, j in np.ndindex(self.size, self.size)
        }
        y = np.zeros((len(x), height, width, self.filters), x.dtype) + self.bias.value
        for cell, pixels in under.items():
            y += padded[pixels] @ self.kernel.value[cell]

        def backward(dy: np.ndarray) -> np.ndarray:
            dpadded, dy_rows = np.zeros_like(padded), dy.reshape(-1, self.filters)
            for cell, pixels in under.items():
                self.kernel.grad[cell] += padded[pixels].reshape(-1, x.shape[3]).T @ dy_rows
                dpadded[pixels] += dy @ self.kernel.value[cell].T
            self.bias.grad += dy_rows.sum(axis=0)
            return dpadded[:, p : p + x.shape[1], p : p + x.shape[2]]

        return y, backward
        # end


# ---- for the checker ----

HINTS = [
    "np.pad(x, [(0, 0), (p, p), (p, p), (0, 0)]) pads the rows and the columns, and nothing else.",
    "A slice can skip: under the cell (i, j) lie padded[:, i : i + s * height : s, "
    "j : j + s * width : s], where height and width are those of y.",
    "In backward, start from zeros in the shape of `padded`, and add into the same slices. Then "
    "return the rows from p to p + x.shape[1], and the columns from p to p + x.shape[2].",
]

BORDER = Slip(
    "border",
    "The border is not cut off dx as it should be. Of the padded gradient, keep the rows from "
    "padding to padding + x.shape[1], and likewise the columns. a[padding:-padding] is empty "
    "when padding is 0.",
)
OVERWRITE = Slip(
    "overwrite",
    "A pixel that lies in several windows gets the gradient of only one. Add into the padded "
    "gradient with += rather than =.",
)


def check(student: Student) -> None:
    from contextlib import suppress

    def dx_of(kind: type[Conv2D], stride: int, padding: int) -> np.ndarray:
        y, backward = forward(kind(2, 3, stride, padding), noise(2, 6, 6, 3))
        return backward(noise(*y.shape))

    def is_right(stride: int, padding: int) -> bool:
        return same(dx_of(student.Conv2D, stride, padding), dx_of(Conv2D, stride, padding))

    # Each case is (size, stride, padding), and adds one difficulty to those before it.
    cases = [(3, 1, 0), (3, 1, 1), (3, 2, 0), (3, 2, 1), (2, 3, 2), (1, 2, 0)]
    x = noise(2, 5, 8, 3)
    for case in cases:
        got, wanted = (forward(kind(4, *case), x)[0] for kind in (student.Conv2D, Conv2D))
        expect_close("With size={}, stride={} and padding={}, y".format(*case), got, wanted)
    with suppress(ValueError, IndexError, TypeError):  # the gradient check will show the line
        BORDER.report_if(is_right(1, 0) != is_right(1, 1))
        OVERWRITE.report_if(is_right(3, 0) and not is_right(1, 0))  # at stride 3, none overlap
    for case in cases:
        expect_layer(student.Conv2D(4, *case), Conv2D(4, *case), x)
