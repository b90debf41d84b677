"""The ball CNN, from your own layers.

Put the pieces together. After Rescaling come three blocks, with 16, 32 and 64 filters, each a
Conv2D, a ReLU and a MaxPooling2D. Then Flatten, Dense(64), ReLU, Dense(1) and Sigmoid. Rescaling
and Flatten are the library's; every other layer, and the optimizer, is one that you wrote.

The check trains it on small crops, to be quick. Once that passes, watch it learn at full size:

    python ex18_ball_cnn.py
"""

from lessons.exercises.catalog.ex01_relu import ReLU
from lessons.exercises.catalog.ex02_sigmoid import Sigmoid
from lessons.exercises.catalog.ex03_dense import Dense
from lessons.exercises.catalog.ex10_adam import Adam
from lessons.exercises.catalog.ex11_max_pooling import MaxPooling2D
from lessons.exercises.catalog.ex12_convolution import Conv2D
from lessons.exercises.checking import Student, expect
from minidl import Input, Sequential, layers, utils
from minidl.data.synthetic import ball_crops


def build_model(size: int) -> Sequential:
    model = Sequential([Input((size, size, 3)), layers.Rescaling(1 / 255)])
    # Add each layer with model.add(...).
    # solution
    for filters in (16, 32, 64):
        for layer in (Conv2D(filters), ReLU(), MaxPooling2D()):
            model.add(layer)
    for last in (layers.Flatten(), Dense(64), ReLU(), Dense(1), Sigmoid()):
        model.add(last)
    # end
    model.compile(Adam(0.002), "binary_crossentropy", metrics=["accuracy"], engine="numpy")
    return model


def train(model: Sequential, epochs: int, verbose: int) -> float:
    """Train on drawn crops, and return the best validation accuracy."""
    crops = ball_crops(size=model.input_shape[1])
    history = model.fit(
        crops.dataset("train"),
        validation_data=crops.dataset("validation"),
        epochs=epochs,
        verbose=verbose,
    ).history
    return max(history["val_accuracy"])


if __name__ == "__main__":
    utils.set_random_seed(0)
    print(f"Your network scores {train(build_model(64), epochs=6, verbose=1):.1%}.")


# ---- for the checker ----

HINTS = [
    "Loop over (16, 32, 64), and make new layers each time round: Conv2D(filters), ReLU(), ...",
    "It needs exercises 1, 2, 3, 10, 11 and 12. Check that those pass.",
]

MAY_USE = ["minidl.layers", "minidl.training"]  # the check itself refuses borrowed layers


def check(student: Student) -> None:
    def kinds(model: Sequential) -> str:
        return ", ".join(type(layer).__name__ for layer in model.layers)

    theirs, wanted = student.build_model(64), build_model(64)
    expect(kinds(theirs) == kinds(wanted), f"It has: {kinds(theirs)}.\nIt needs: {kinds(wanted)}.")
    count = theirs.count_params()
    expect(count == wanted.count_params(), f"It has {count:,} parameters, not 171,169.")
    for part in [*theirs.layers, theirs.optimizer]:
        homes = [kind.__module__ for kind in type(part).__mro__]
        borrowed = type(part).__module__.startswith("minidl.") or any(
            home.startswith(("minidl.layers.", "lessons.exercises.")) for home in homes
        )
        allowed = isinstance(part, layers.Rescaling | layers.Flatten)
        expect(allowed or not borrowed, f"{type(part).__name__} is the library's. Use your own.")
    accuracy = train(student.build_model(24), epochs=8, verbose=0)
    expect(accuracy > 0.8, f"It reaches {accuracy:.0%}, short of 80%. {HINTS[1]}")
    print(f"Validation accuracy on 24x24 crops: {accuracy:.1%}")
