"""Milestone 3: your own framework trains a transformer.

`as_tokens` cuts each 8x8 digit into 4 patches of 4x4 pixels. Attention does not know where a token
came from, so 4 more numbers say which patch it is: a 1 at its own place, and 0 at the others. A
batch of tokens is (batch, 4, 20).

Write `MeanOfTokens`, which turns (batch, tokens, width) into (batch, width), with both passes.

Then write `build_model`, which returns a Graph of these steps, in this order. A line such as
a = Add()(b, c) stands for Step("a", Add(), ["b", "c"]). Each step has a new layer of its own.

    tokens   = Dense(32)(x)                     (batch, 4, 32), as are most values below
    normed   = LayerNormalization()(tokens)
    q        = Dense(32)(normed)
    k        = Dense(32)(normed)
    v        = Dense(32)(normed)
    mixed    = Attention()(q, k, v)             here the tokens look at each other
    message  = Dense(32)(mixed)
    informed = Add()(tokens, message)
    normed_2 = LayerNormalization()(informed)
    wide     = Dense(64)(normed_2)              (batch, 4, 64); here each token works alone
    active   = ReLU()(wide)
    change   = Dense(32)(active)
    block    = Add()(informed, change)
    summary  = MeanOfTokens()(block)            (batch, 32)
    logits   = Dense(10)(summary)               (batch, 10)

The steps from `normed` to `block` are one transformer block. Large models are stacks of these.

The two likeliest slips:
- One Dense object for q, k and v. They would share their weights, and so be equal.
- An Add that takes the normalised value. The residual path, which goes round a branch, starts
  before the LayerNormalization.
"""

import numpy as np

from lessons.exercises.catalog.ex01_relu import ReLU
from lessons.exercises.catalog.ex19_dense_forward import Dense
from lessons.exercises.catalog.ex23_graph_walk import Add, Graph, Step
from lessons.exercises.catalog.ex25_layer_norm import LayerNormalization
from lessons.exercises.catalog.ex26_attention import Attention
from lessons.exercises.catalog.ex27_milestone_digits import digits, report, train
from lessons.exercises.checking import (
    Slip,
    Student,
    expect,
    expect_accuracy,
    expect_layer,
    expect_network,
    noise,
)
from minidl.layer import Backward, Layer


class MeanOfTokens(Layer):
    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        # solution
        count = x.shape[1]
        return x.mean(axis=1), lambda dy: np.repeat(dy[:, None] / count, count, axis=1)
        # end


def build_model() -> Graph:
    # solution
    return Graph(
        [
            Step("tokens", Dense(32), ["x"]),
            Step("normed", LayerNormalization(), ["tokens"]),
            Step("q", Dense(32), ["normed"]),
            Step("k", Dense(32), ["normed"]),
            Step("v", Dense(32), ["normed"]),
            Step("mixed", Attention(), ["q", "k", "v"]),
            Step("message", Dense(32), ["mixed"]),
            Step("informed", Add(), ["tokens", "message"]),
            Step("normed_2", LayerNormalization(), ["informed"]),
            Step("wide", Dense(64), ["normed_2"]),
            Step("active", ReLU(), ["wide"]),
            Step("change", Dense(32), ["active"]),
            Step("block", Add(), ["informed", "change"]),
            Step("summary", MeanOfTokens(), ["block"]),
            Step("logits", Dense(10), ["summary"]),
        ]
    )
    # end


def as_tokens(x: np.ndarray) -> np.ndarray:
    """(batch, 64) pixels as (batch, 4, 20): the 16 pixels of each patch, and then its place."""
    patches = x.reshape(-1, 2, 4, 2, 4).swapaxes(2, 3).reshape(-1, 4, 16)
    places = np.broadcast_to(np.eye(4, dtype=x.dtype), (len(x), 4, 4))
    return np.concatenate([patches, places], axis=2)


def trained() -> tuple[Graph, np.ndarray, np.ndarray]:
    """Your network after training, with the test images and their labels."""
    model, (x, y, x_test, y_test) = build_model(), digits()
    train(model, as_tokens(x), y, 15, np.random.default_rng(0))
    return model, as_tokens(x_test), y_test


if __name__ == "__main__":
    print(report(*trained()))


# ---- for the checker ----

HINTS = [
    "A mean hands each token an equal share of dy. dy[:, None] is (batch, 1, width): divide it by "
    "the number of tokens, and np.repeat it along axis 1.",
    'It begins: Graph([Step("tokens", Dense(32), ["x"]), Step("normed", LayerNormalization(), '
    '["tokens"]), ...',
]

SHARED_LAYER = Slip(
    "shared layer",
    "Several steps use one layer object, and so one set of weights. Call Dense(...) or "
    "LayerNormalization() anew for each step.",
)
RESIDUAL_PATH = Slip(
    "residual path",
    "An Add takes the output of a LayerNormalization. It should take the value from before that: "
    "first `tokens`, and then `informed`.",
)


def check(student: Student) -> str:
    for x in (noise(2, 5, 3), noise(3, 4, 2)):
        expect_layer(student.MeanOfTokens(), MeanOfTokens(), x)
    model = student.build_model()
    expect(hasattr(model, "steps"), "build_model must return a Graph.")
    kinds = [(type(step.layer).__name__, step) for step in model.steps]
    weighted = [step.layer for kind, step in kinds if kind in ("Dense", "LayerNormalization")]
    SHARED_LAYER.report_if(len(set(weighted)) < len(weighted))
    normed = {step.output for kind, step in kinds if kind == "LayerNormalization"}
    RESIDUAL_PATH.report_if(any(normed & set(step.inputs) for kind, step in kinds if kind == "Add"))
    advice = "Compare the order of your steps, and the inputs of each, with the list."
    expect_network(model, build_model(), noise(2, 4, 20), advice)
    model, (_, _, x, labels) = student.trained()[0], digits()
    expect_accuracy(model, as_tokens(x), labels, least=0.85)
    return report(model, as_tokens(x), labels)
