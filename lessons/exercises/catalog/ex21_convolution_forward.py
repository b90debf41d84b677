"""Convolution, forward: slide a window over an image.

A filter is a small grid of weights. Lay it on the image, multiply each weight by the value under
it, and add up the products and a bias: that is one output. Do so at every place where the whole
filter fits. The part of the image under the filter is called the window. The kernel holds several
filters, and each makes one channel of the output.

    y[n, r, c, f] = bias[f] + the sum over i, j and k of x[n, r + i, c + j, k] * kernel[i, j, k, f]

                                                    for example
    x:       (batch, height, width, channels)       (2, 5, 7, 3)
    kernel:  (rows, columns, channels, filters)     (3, 2, 3, 4)
    bias:    (filters,)                             (4,)
    y:       (batch, places down, places across, filters)   (2, 3, 6, 4)

Any loops will pass here, but the quick way serves you later. Loop over the cells (i, j) of the
window only. One slice of x holds the pixel under that cell for every place at once, and
kernel[i, j] is a matrix of (channels, filters), as in a dense layer.

The two likeliest slips:
- An output that is one too small. A window of 3 fits into 5 pixels at 3 places, not at 5 - 3.
- A turned kernel. i goes with rows and j with columns, and nothing is flipped, although the
  "convolution" of mathematics and of np.convolve does flip.
"""

import numpy as np

from lessons.exercises.checking import Slip, Student, expect_close, noise, same


def convolve(x: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    # solution
    rows, columns, _, filters = kernel.shape
    height, width = x.shape[1] - rows + 1, x.shape[2] - columns + 1
    y = np.zeros((len(x), height, width, filters), x.dtype) + bias
    for i, j in np.ndindex(rows, columns):
        y += x[:, i : i + height, j : j + width] @ kernel[i, j]
    return y
    # end


# ---- for the checker ----

HINTS = [
    "First work out the height and width of y, and start y as zeros plus the bias.",
    "Under the cell (i, j) lie the pixels x[:, i : i + height, j : j + width], where height and "
    "width are those of y. Multiply that slice by kernel[i, j] with @, and add it to y.",
]

OUTPUT_SIZE = Slip(
    "output size",
    "The output is one too small. A window of 3 fits into 6 pixels at 6 - 3 + 1 = 4 places.",
)
TURNED = Slip(
    "turned kernel",
    "The kernel is flipped, or its rows and columns are exchanged. kernel[i, j] must meet the "
    "pixel that is i rows below and j columns to the right of the window's top left corner.",
)


def check(student: Student) -> None:
    x, kernel, bias = noise(2, 6, 6, 2), noise(3, 3, 2, 4), noise(4)
    y = student.convolve(x.copy(), kernel.copy(), bias.copy())
    OUTPUT_SIZE.report_if(np.shape(y)[1:3] in [(3, 3), (3, 4), (4, 3)] and np.shape(y)[3:] == (4,))
    for turned in (kernel[::-1, ::-1], kernel[::-1], kernel[:, ::-1], kernel.swapaxes(0, 1)):
        TURNED.report_if(same(y, convolve(x, turned, bias)))
    miscounted = any(same(y, convolve(x, kernel, times * bias)) for times in (0, 2, 9, 18))
    advice = "Add the bias once to each output." * miscounted
    expect_close("y", y, convolve(x, kernel, bias), advice)
    for x, kernel in [
        (noise(2, 5, 7, 3), noise(3, 2, 3, 4)),
        (noise(1, 4, 3, 1), noise(1, 3, 1, 4)),
    ]:
        y = student.convolve(x.copy(), kernel.copy(), bias.copy())
        what = f"For x of shape {x.shape} and a kernel of shape {kernel.shape}, y"
        expect_close(what, y, convolve(x, kernel, bias))
