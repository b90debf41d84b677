"""Milestone 2: your own framework tells ball from no ball.

In the exercise ball_cnn, minidl ran your layers. Now the graph, the loss and the loop are yours
too. minidl only draws the crops: 32x32 pixels of a pitch, half of them with a ball.

Write three things.

`prepare` turns pixels, which are whole numbers from 0 to 255, into float32 from 0 to 1.

`Flatten` lays each sample out as one row: (batch, 4, 4, 64) becomes (batch, 1024). Use reshape, so
that the numbers keep their order. Its backward gives dy the shape of x again.

`build_model` returns a chain of these layers. Each Conv2D has size 3 and padding 1.

                                            shape of one sample afterwards
    Conv2D of 16 filters, stride 2, ReLU    (16, 16, 16)
    Conv2D of 32, ReLU, MaxPooling2D        (8, 8, 32)
    Conv2D of 64, ReLU, MaxPooling2D        (4, 4, 64)
    Flatten                                 (1024,)
    Dense(64), ReLU                         (64,)
    Dense(2)                                (2,), the logits of "no ball" and "ball"

The two likeliest slips:
- Pixels that are left from 0 to 255. He initialization expects inputs of about size 1.
- A Conv2D without its padding or its stride. Their defaults are padding=0 and stride=1.
"""

import numpy as np

from lessons.exercises.catalog.ex01_relu import ReLU
from lessons.exercises.catalog.ex11_max_pooling import MaxPooling2D
from lessons.exercises.catalog.ex19_dense_forward import Dense
from lessons.exercises.catalog.ex22_strided_convolution import Conv2D
from lessons.exercises.catalog.ex23_graph_walk import Graph, chain
from lessons.exercises.catalog.ex27_milestone_digits import report, train
from lessons.exercises.checking import (
    Slip,
    Student,
    expect,
    expect_accuracy,
    expect_close,
    expect_layer,
    expect_network,
    noise,
    same,
)
from minidl.data.synthetic import ball_crops
from minidl.layer import Backward, Layer


def prepare(images: np.ndarray) -> np.ndarray:
    # solution
    return images.astype("float32") / 255
    # end


class Flatten(Layer):
    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        # solution
        return x.reshape(len(x), -1), lambda dy: dy.reshape(x.shape)
        # end


def build_model() -> Graph:
    # solution
    layers = [Conv2D(16, stride=2, padding=1), ReLU()]
    for filters in (32, 64):
        layers += [Conv2D(filters, padding=1), ReLU(), MaxPooling2D()]
    return chain([*layers, Flatten(), Dense(64), ReLU(), Dense(2)])
    # end


def trained() -> tuple[Graph, np.ndarray, np.ndarray]:
    """Your network after training, with the test images and their labels."""
    model, crops = build_model(), ball_crops(size=32)
    (x, y), (x_test, y_test) = crops.arrays("train"), crops.arrays("test")
    train(model, prepare(x), y, 8, np.random.default_rng(0))
    return model, prepare(x_test), y_test


if __name__ == "__main__":
    print(report(*trained()))


# ---- for the checker ----

HINTS = [
    "Flatten's y is x.reshape(len(x), -1), and its backward returns dy.reshape(x.shape).",
    "The first layer is Conv2D(16, stride=2, padding=1). There are twelve layers in all.",
    "If it is too slow, look for Python loops over images, filters or pixels in your Conv2D.",
]

UNSCALED = Slip("unscaled", "prepare leaves the pixels from 0 to 255. Divide them by 255.")
GEOMETRY = Slip(
    "padding or stride",
    "A Conv2D has the wrong padding or stride. All three need padding=1, and the first one alone "
    "needs stride=2.",
)


def check(student: Student) -> str:
    images, labels = ball_crops((0, 0, 80), size=32).arrays("test")
    x = student.prepare(images.copy())
    UNSCALED.report_if(same(x, images))
    expect_close("What prepare returns", x, prepare(images))
    expect_layer(student.Flatten(), Flatten(), noise(2, 3, 4, 5))
    model = student.build_model()
    expect(hasattr(model, "steps"), "build_model must return a Graph.")
    windows = [(one.stride, one.padding) for one in model.layers if hasattr(one, "stride")]
    GEOMETRY.report_if(len(windows) == 3 and windows != [(2, 1), (1, 1), (1, 1)])
    expect_network(model, build_model(), noise(2, 32, 32, 3), "Is each ReLU in its place?")
    model = student.trained()[0]
    expect_accuracy(model, x, labels, least=0.8)
    return report(model, x, labels)
