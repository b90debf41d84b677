"""Each exercise that names its two likeliest slips recognises them, and says so."""

import pytest

from lessons.exercises.exercise import catalog, find

# For each exercise and slip, ways to make it: a piece of the solution, and what takes its place.
PLANTED = {
    "softmax": {
        "wrong axis": [
            ("powers.sum(axis=-1, keepdims=True)", "powers.sum()"),
            ("powers.sum(axis=-1, keepdims=True)", "powers.sum(axis=-1)"),
            ("powers.sum(axis=-1,", "powers.sum(axis=0,"),
            ("powers.sum(axis=-1,", "powers.sum(axis=1,"),
            ("logits.max(axis=-1,", "logits.max(axis=0,"),
        ],
        "overflow": [
            (" - logits.max(axis=-1, keepdims=True)", ""),
            ("logits.max(axis=-1, keepdims=True)", "logits.max()"),
        ],
    },
    "dense_forward": {
        "two axes only": [("x_rows.T @ dy_rows", "x.T @ dy"), ("dy_rows.sum", "dy.sum")],
        "overwrite": [("kernel.grad +=", "kernel.grad ="), ("bias.grad +=", "bias.grad[...] =")],
    },
    "convolution_forward": {
        "output size": [("rows + 1, x.shape[2] - columns + 1", "rows, x.shape[2] - columns")],
        "turned kernel": [("@ kernel[i, j]", "@ kernel[j, i]"), ("l[i, j]", "l[-1 - i, -1 - j]")],
    },
    "strided_convolution": {
        "border": [
            ("[:, p : p + x.shape[1], p : p + x.shape[2]]", ""),
            ("p : p + x.shape[1], p : p + x.shape[2]", "p:-p, p:-p"),
            ("p : p + x.shape[1], p : p + x.shape[2]", ": x.shape[1], : x.shape[2]"),
        ],
        "overwrite": [("dpadded[pixels] +=", "dpadded[pixels] =")],
    },
    "graph_walk": {
        "overwrite": [
            ("gradients[name] + d if name in gradients else d", "d"),
            ("gradients[name] + d if", "gradients[name] if"),
        ],
        "in place": [("gradients[name] + d if", "gradients[name].__iadd__(d) if")],
    },
    "training_loop": {
        "labels parted": [
            ("y[batch]", "rng.permutation(y)[batch]"),
            ("y[batch]", "y[: len(batch)]"),
        ],
        "last batch": [("range(0, len(x), b", "range(0, len(x) // batch_size * batch_size, b")],
    },
    "layer_norm": {
        "wrong axis": [
            ("x.var(axis=-1,", "x.var(axis=0,"),
            ("x.mean(axis=-1, keepdims=True)", "x.mean()"),
            ("d.mean(axis=-1,", "d.mean(axis=0,"),
        ],
        "missing route": [
            (" - through_mean - through_deviation", ""),
            (" - through_mean", ""),
            (" - through_deviation", ""),
        ],
    },
    "attention": {
        "scale": [("** -0.5", "** 0"), ("** -0.5", "** -1"), ("dscores * scale", "dscores")],
        "entry by entry": [
            ("(dp - (dp * p).sum(axis=-1, keepdims=True))", "(1 - p) * dp"),
            ("(dp - (dp * p).sum(axis=-1, keepdims=True))", "dp"),
        ],
    },
    "milestone_digits": {
        "no activation": [("ReLU(), ", "")],
        "not logits": [("Dense(10)]", "Dense(10), ReLU()]")],
    },
    "milestone_ball_cnn": {
        "unscaled": [(" / 255", "")],
        "padding or stride": [("stride=2, ", ""), ("filters, padding=1", "filters")],
    },
    "milestone_transformer": {
        "shared layer": [
            (
                'Dense(32), ["normed"]),\n            Step("k", Dense(32)',
                '(d := Dense(32)), ["normed"]), Step("k", d',
            )
        ],
        "residual path": [
            ('["tokens", "m', '["normed", "m'),
            ('["informed", "c', '["normed_2", "c'),
        ],
    },
    "same_answers": {
        "same padding": [('"relu")(layers.ZeroPadding2D(1)(x))', '"relu", padding="same")(x)')],
        "not logits": [("layers.Dense(2)", 'layers.Dense(2, activation="softmax")')],
    },
}


def test_every_later_exercise_names_two_slips():
    for exercise in catalog():
        if exercise.is_later_addition:
            named = exercise.stub().partition("The two likeliest slips:")[2].partition('"""')[0]
            assert named.count("\n- ") == len(PLANTED[exercise.name]) == 2


@pytest.mark.parametrize(
    ("name", "slip", "right", "wrong"),
    [
        (name, slip, *change)
        for name, slips in PLANTED.items()
        for slip, changes in slips.items()
        for change in changes
    ],
)
def test_a_planted_slip_is_recognised(name, slip, right, wrong, judge):
    exercise = find(catalog(), name)
    head, found, tail = exercise.solution().rpartition(right)
    assert found
    result = judge(exercise, head + wrong + tail)
    assert (result["status"], result["slips"]) == ("failed", [slip]), result["message"]
