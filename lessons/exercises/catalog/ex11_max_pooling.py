"""Max pooling: the winner takes the gradient.

Each 2x2 window of an image becomes its largest value. x is (batch, height, width, channels), and
an odd last row or column is left out. `corners` holds four slices: x[corners[0]] is the top left
pixel of every window, x[corners[1]] the top right one, and so on. Each has the shape of y.

Only the winner of a window changes y. If several pixels tie, as they do on flat grass and behind
a ReLU, the window still has just one gradient to hand out. Give it to the first of them in
`corners`.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer


class MaxPooling2D(Layer):
    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        height, width = x.shape[1] // 2 * 2, x.shape[2] // 2 * 2
        corners = [np.s_[:, i:height:2, j:width:2] for i in (0, 1) for j in (0, 1)]
        candidates = np.stack([x[corner] for corner in corners])  # (4, *y.shape)
        y = candidates.max(axis=0)

        def backward(dy: np.ndarray) -> np.ndarray:
            # solution
            winner = candidates.argmax(axis=0)
            dx = np.zeros_like(x)
            for number, corner in enumerate(corners):
                dx[corner] = dy * (winner == number)
            return dx
            # end

        return y, backward


# ---- for the checker ----

HINTS = [
    "Start from np.zeros_like(x), and fill dx[corner] for each of the four corners.",
    "candidates.argmax(axis=0) gives the number of the winning corner, the first if they tie.",
]


def check(student: Student) -> None:
    for x in (noise(2, 4, 4, 2), noise(1, 5, 7, 3), noise(2, 4, 6, 2).round()):
        expect_layer(student.MaxPooling2D(), MaxPooling2D(), x)
