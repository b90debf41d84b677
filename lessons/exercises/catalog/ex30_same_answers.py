"""The last step: your framework, minidl and Keras give the same answers.

A trained network is its layers and its weights, and nothing more. So build each milestone's
network once more from a library's layers, copy your trained weights into this twin, and compare.

minidl has Keras's names, so one function serves for both: `library` is the module minidl or the
module keras. `digits_twin` shows how. Write the other two twins, with these layers:

    layers.ZeroPadding2D(1)                             a border of zeros, as your padding=1
    layers.Conv2D(filters, 3, strides=2, activation="relu")     no padding; strides is 1 if left out
    layers.MaxPooling2D(), layers.Flatten(), layers.LayerNormalization()
    layers.GlobalAveragePooling1D()                     your MeanOfTokens
    layers.MultiHeadAttention(1, 32)(normed, normed)    your five steps from q to message
    a + b                                               your Add

`weights` is a list of arrays in the order of your steps, each kernel before its bias. A twin's
get_weights() has the same order, and set_weights(a list) takes it. But attention in a library can
have several heads, which attend side by side, so its arrays have an axis of length 1 for your one
head: the kernel of q is (32, 1, 32) where yours is (32, 32). Write `copy_weights`, which reshapes
each of your arrays to the shape of the twin's, and sets them all.

Without Keras installed, the check compares your framework with minidl, and says so.

The two likeliest slips:
- padding="same" with a stride of 2. On an image of even size it pads only the bottom and the
  right, so every window lies one pixel away from yours. Use ZeroPadding2D(1).
- A softmax on the last layer. Your networks end in logits, so the twins must too.
"""

from typing import Any

import numpy as np

from lessons.exercises.catalog.ex27_milestone_digits import trained as trained_digits
from lessons.exercises.catalog.ex28_milestone_ball_cnn import trained as trained_ball_cnn
from lessons.exercises.catalog.ex29_milestone_transformer import trained as trained_transformer
from lessons.exercises.checking import Slip, Student, expect, same


def digits_twin(library: Any) -> Any:
    layers = library.layers
    x = library.Input((64,))
    hidden = layers.Dense(32, activation="relu")(x)  # make a layer, then apply it to x
    return library.Model(x, layers.Dense(10)(hidden))


def ball_cnn_twin(library: Any) -> Any:
    layers = library.layers
    x = library.Input((32, 32, 3))
    # solution
    h = layers.Conv2D(16, 3, strides=2, activation="relu")(layers.ZeroPadding2D(1)(x))
    for filters in (32, 64):
        h = layers.Conv2D(filters, 3, activation="relu")(layers.ZeroPadding2D(1)(h))
        h = layers.MaxPooling2D()(h)
    h = layers.Dense(64, activation="relu")(layers.Flatten()(h))
    return library.Model(x, layers.Dense(2)(h))
    # end


def transformer_twin(library: Any) -> Any:
    layers = library.layers
    x = library.Input((4, 20))
    # solution
    tokens = layers.Dense(32)(x)
    normed = layers.LayerNormalization()(tokens)
    informed = tokens + layers.MultiHeadAttention(1, 32)(normed, normed)
    active = layers.Dense(64, activation="relu")(layers.LayerNormalization()(informed))
    block = informed + layers.Dense(32)(active)
    return library.Model(x, layers.Dense(10)(layers.GlobalAveragePooling1D()(block)))
    # end


def copy_weights(weights: list[np.ndarray], twin: Any) -> None:
    # solution
    pairs = zip(weights, twin.get_weights(), strict=True)
    twin.set_weights([mine.reshape(theirs.shape) for mine, theirs in pairs])
    # end


# The check trains your three networks with these functions.
TRAINERS = [trained_digits, trained_ball_cnn, trained_transformer]


# ---- for the checker ----

from importlib import import_module  # noqa: E402
from importlib.util import find_spec  # noqa: E402

import minidl  # noqa: E402

HINTS = [
    "Keep one name for the value so far: h = layers.ZeroPadding2D(1)(x), then "
    "h = layers.Conv2D(...)(h), and so on. End with library.Model(x, h).",
    "In the transformer: informed = tokens + layers.MultiHeadAttention(1, 32)(normed, normed). "
    "That layer holds the dense layers for q, k, v and message.",
    "In copy_weights, zip(weights, twin.get_weights()) pairs each of your arrays with the twin's.",
]

MAY_USE = ["minidl"]

SAME_PADDING = Slip(
    "same padding",
    'A Conv2D with a stride of 2 has padding="same", which here pads only the bottom and the '
    "right. Put layers.ZeroPadding2D(1) before it, and leave its padding out.",
)
NOT_LOGITS = Slip(
    "not logits",
    "A twin ends in probabilities, and your network in logits. Give its last Dense no activation.",
)


def compare(student: Student, name: str, model: Any, x: np.ndarray, twin: Any) -> float:
    """The largest difference between the logits of the student's model and of its twin."""
    ours, theirs = ([one.size for one in m.get_weights()] for m in (model, twin))
    expect(ours == theirs, f"The weights of {name} have the sizes {theirs}.\nYours have {ours}.")
    student.copy_weights(model.get_weights(), twin)
    pairs = zip(model.get_weights(), twin.get_weights(), strict=True)
    copied = all(same(mine.ravel(), theirs.ravel()) for mine, theirs in pairs)
    expect(copied, f"After copy_weights, {name} does not hold your weights. Call set_weights.")
    if isinstance(twin, minidl.Model):
        twin.engine = "numpy"  # one batch is not worth compiling kernels for
    gap = np.abs(twin.predict_on_batch(x) - model.forward(x, False)[0]).max()
    advice = "Compare its activations and its wiring with the milestone's."
    expect(gap < 1e-3, f"The logits of {name} differ from yours by up to {gap:.2g}. {advice}")
    return gap


def look_over(twin: Any) -> None:
    """Find what can be found before any training."""
    expect(isinstance(twin, minidl.Model), "A twin must be returned as library.Model(x, output).")
    for layer in twin.layers:
        strided = isinstance(layer, minidl.layers.Conv2D) and tuple(layer.strides) == (2, 2)
        SAME_PADDING.report_if(strided and layer.padding == "same")
    last = twin.layers[-1]
    squashed = last.get_config().get("activation") in ("softmax", "sigmoid")
    NOT_LOGITS.report_if(squashed or isinstance(last, minidl.layers.Softmax))


def check(student: Student) -> str:
    twins = [student.digits_twin, student.ball_cnn_twin, student.transformer_twin]
    for build in twins:
        look_over(build(minidl))
    student.copy_weights(digits_twin(minidl).get_weights(), digits_twin(minidl))  # is it written?
    names = ["digits", "ball CNN", "transformer"]
    networks = [trained() for trained in student.TRAINERS]
    has_keras, lines = find_spec("keras") and find_spec("tensorflow"), []
    for title in ["minidl", "Keras"] if has_keras else ["minidl"]:
        library = import_module(title.lower())
        for name, (model, x, _), build in zip(names, networks, twins, strict=True):
            twin = build(library)
            expect(isinstance(twin, library.Model), f"Build the {name} twin from `library` alone.")
            gap = compare(student, f"the {name} twin in {title}", model, x, twin)
            lines.append(
                f"{title}, {name}: on {len(x)} images, logits differ by {gap:.7f} at most."
            )
    if has_keras:
        return "\n".join(["Your framework, minidl and Keras agree.", *lines])
    skipped = "Keras is not installed, so it was skipped. To add it, run this in minidl's clone:"
    return "\n".join(
        ["Your framework and minidl agree.", *lines, skipped, 'pip install -e ".[keras]"']
    )
