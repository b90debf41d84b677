"""Follow the gradient through a small dense network, and check that it really learns."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lessons.options import count, lesson_parser
from minidl import Input, Sequential, initializers, layers, optimizers, utils
from minidl.gradcheck import check_model
from minidl.support.files import writable_folder
from minidl.support.terminal import say
from minidl.support.text_tables import text_table
from minidl.workflow.commands.exits import clear_errors

Data = tuple[np.ndarray, np.ndarray]  # images as rows of 64 pixels, and their digits
Lines = Mapping[str, Any]  # a name and the values for each line of a chart


@clear_errors()
def main(arguments: list[str] | None = None) -> None:
    parser = lesson_parser("backprop", __doc__)
    add = parser.add_argument
    add("--depth", type=count, default=10, help="hidden layers in part 2 (default: 10)")
    add("--epochs", type=count, default=10, help="passes over the digits (default: 10)")
    add("--learning-rate", type=float, default=0.01, help="for every optimizer (default: 0.01)")
    options = parser.parse_args(arguments)
    out = writable_folder(options.out)
    train, valid = digits(options.seed)

    follow_one_batch(train, options)
    compare_initializers(train, valid, options)
    compare_ways_to_step(train, valid, options)
    check_that_it_learns(train, valid, options)
    check_numerically(train, options)
    say(f"\nWrote initialization.png, training.png and step_size.png in {out}")


def digits(seed: int) -> tuple[Data, Data]:
    """scikit-learn's 1,797 handwritten digits of 8x8 pixels: 1,400 to train, the rest to judge."""
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    x = (pixels / 16).astype("float32")
    train, valid = np.split(np.random.default_rng(seed).permutation(len(x)), [1400])
    return (x[train], labels[train]), (x[valid], labels[valid])


def network(
    options: argparse.Namespace, depth: int = 1, start: Any = "he_normal", optimizer: Any = None
) -> Sequential:
    """64 pixels → `depth` layers of 32 ReLUs → 10 probabilities. The same weights at each call."""
    utils.set_random_seed(options.seed)
    model = Sequential([Input((64,), name="pixels")])
    for number in range(1, depth + 1):
        model.add(layers.Dense(32, "relu", kernel_initializer=start, name=f"hidden{number}"))
    model.add(layers.Dense(10, name="logits"))
    model.add(layers.Softmax(name="probabilities"))
    optimizer = optimizer or optimizers.SGD(options.learning_rate, momentum=0.9)
    model.compile(optimizer, "sparse_categorical_crossentropy", ["accuracy"], engine="numpy")
    return model


def follow_one_batch(train: Data, options: argparse.Namespace) -> None:
    say("1. One batch of 5 digits, forward and backward. A gradient has the shape of its tensor.")
    model, x, labels = network(options), train[0][:5], train[1][:5]
    w1, b1, w2, b2 = model.get_weights()

    h = np.maximum(x @ w1 + b1, 0)  # (5, 64) @ (64, 32) → (5, 32)
    z = h @ w2 + b2  # (5, 32) @ (32, 10) → (5, 10)
    p = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
    loss = -np.log(p[np.arange(5), labels]).mean()

    dz = (p - np.eye(10)[labels]) / 5  # softmax and cross-entropy, taken together
    dw2, db2 = h.T @ dz, dz.sum(axis=0)
    dh = dz @ w2.T
    da = dh * (h > 0)  # a ReLU that was off passes nothing back
    dw1, db1 = x.T @ da, da.sum(axis=0)

    found = model.gradients(x, labels, at=["hidden1", "logits"])
    by_hand = {"z": dz, "w2": dw2, "b2": db2, "h": dh, "w1": dw1, "b1": db1}
    by_model = dict(zip(["w1", "b1", "w2", "b2", "h", "z"], found.weights + found.at, strict=True))
    say("   h = relu(x @ w1 + b1)     z = h @ w2 + b2     loss = cross_entropy(softmax(z))")
    say(f"The loss is {loss:.4f} by hand, and {found.loss:.4f} by the library. Going backward:")
    rows = [
        [f"dL/d{name}", d.shape, f"{size(d):.4f}", f"{np.abs(d - by_model[name]).max():.0e}"]
        for name, d in by_hand.items()
    ]
    say(text_table(["gradient", "shape", "typical size", "hand minus library"], rows))


def compare_initializers(train: Data, valid: Data, options: argparse.Namespace) -> None:
    say(f"\n2. Starting weights, in a network of {options.depth} hidden layers.")
    starts = {
        "too small (0.01)": initializers.RandomNormal(stddev=0.01),
        "He": initializers.HeNormal(),
        "too large (1)": initializers.RandomNormal(stddev=1.0),
    }
    forward, backward, rows = {}, {}, []
    for name, start in starts.items():
        model = network(options, options.depth, start)
        with np.errstate(all="ignore"):  # overflowing is what too large a start does
            found = model.gradients(*train, at=model.layers[:-2])
        forward[name], backward[name] = list(map(size, found.outputs)), list(map(size, found.at))
        try:
            model.fit(*train, epochs=options.epochs, verbose=0)
            outcome = f"{model.evaluate(*valid, verbose=0)[1]:.1%}"
        except FloatingPointError:
            outcome = "blew up"
        ends = [forward[name][0], forward[name][-1], backward[name][-1], backward[name][0]]
        rows.append([name, *(f"{value:.0e}" for value in ends), outcome])
    say("The typical size of outputs going forward, and of gradients coming back, at the start:")
    last = options.depth
    header = ["weights", "output 1", f"output {last}", f"gradient {last}", "gradient 1", "trained"]
    say(text_table(header, rows))
    say("Each layer multiplies the signal by a factor, both ways. He makes that factor about 1.")
    panels = {"size of the output": forward, "size of its gradient": backward}
    chart(options.out / "initialization.png", "hidden layer", panels)


def compare_ways_to_step(train: Data, valid: Data, options: argparse.Namespace) -> None:
    rate, everything = options.learning_rate, len(train[0])

    def race(runs: Mapping[str, tuple[optimizers.Optimizer, int]]) -> Lines:
        losses, rows = {}, []
        for name, (optimizer, batch_size) in runs.items():
            model = network(options, optimizer=optimizer)
            history = model.fit(*train, batch_size, options.epochs, verbose=0).history
            losses[name], accuracy = history["loss"], model.evaluate(*valid, verbose=0)[1]
            rows.append([name, optimizer.iterations, f"{losses[name][-1]:.3f}", f"{accuracy:.1%}"])
        say(text_table(["", "steps", "last loss", "accuracy"], rows))
        return losses

    say(f"\n3. Three optimizers, from the same weights, at a learning rate of {rate:g}.")
    by_optimizer = race(
        {
            "SGD": (optimizers.SGD(rate), 32),
            "momentum": (optimizers.SGD(rate, momentum=0.9), 32),
            "Adam": (optimizers.Adam(rate), 32),
        }
    )
    say(f"\n4. Full batch against mini-batch, with momentum. Each sees {options.epochs} epochs.")
    batches = {"full batch": everything, "batches of 256": 256, "batches of 32": 32}
    by_batch = race({name: (optimizers.SGD(rate, momentum=0.9), n) for name, n in batches.items()})
    say("A full batch gives the exact gradient, but only one step for each pass over the data.")
    panels = {"loss, by optimizer": by_optimizer, "loss, by batch size": by_batch}
    chart(options.out / "training.png", "epoch", panels)


def check_that_it_learns(train: Data, valid: Data, options: argparse.Namespace) -> None:
    say("\n5. Does it really learn? Ask this of any new model.")
    model = network(options)
    first, _ = model.evaluate(*train, verbose=0)
    model.fit(*train, epochs=options.epochs, verbose=0)
    last, _ = model.evaluate(*train, verbose=0)
    _, accuracy = model.evaluate(*valid, verbose=0)
    chance = np.bincount(valid[1]).max() / len(valid[1])
    gradients = model.gradients(*train).weights
    smallest = min(map(size, gradients))
    dead = np.count_nonzero(gradients[1] == 0)  # a unit whose bias gets nothing is never on
    checks = [
        (
            abs(first - np.log(10)) < 0.5,
            f"It starts near ln 10 = 2.303, a blind guess: {first:.3f}.",
        ),
        (last < first / 2, f"The loss falls by half or more: it ends at {last:.3f}."),
        (accuracy > 2 * chance, f"It beats chance, {chance:.1%}, on new digits: {accuracy:.1%}."),
        (smallest > 0, f"Every weight array gets a gradient: the smallest is {smallest:.0e}."),
        (dead < 16, f"Most ReLUs are alive: {32 - dead} of 32 switch on for some digit."),
    ]
    for passed, text in checks:
        say(f"{'yes' if passed else 'NO ':3}  {text}")


def check_numerically(train: Data, options: argparse.Namespace) -> None:
    say("\n6. The numerical check: move one weight by a step h, and measure the slope of the loss.")
    x, labels, steps = train[0][:32], train[1][:32], 10.0 ** -np.arange(1, 13)
    errors = {}
    for dtype in ("float64", "float32"):
        model = network(options).astype(dtype)
        kernel, gradient = model.weights[0], model.gradients(x, labels).weights[0]
        start, nudge = kernel.value, np.zeros_like(kernel.value)
        entry = np.abs(gradient).argmax()
        slopes = []
        for h in steps:
            nudge.flat[entry] = h
            kernel.value = start + nudge
            ahead, _ = model.evaluate(x, labels, verbose=0)
            kernel.value = start - nudge
            behind, _ = model.evaluate(x, labels, verbose=0)
            slopes.append((ahead - behind) / (2 * h))
        errors[dtype] = np.abs(np.array(slopes) / gradient.flat[entry] - 1)
    rows = [[f"{value:.0e}" for value in row] for row in zip(steps, *errors.values(), strict=True)]
    say(text_table(["h", "error in float64", "in float32"], rows))
    say("A long step measures the curve, not its slope. A short one is lost in rounding.")
    chart(options.out / "step_size.png", "step h", {"relative error of the slope": errors}, steps)
    say("\nminidl.gradcheck does this for every tensor, in float64:")
    model = network(options)
    model.name = "digits"
    say(check_model(model, x, labels))


def size(values: np.ndarray) -> float:
    """The root mean square: how large a typical entry is."""
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def chart(path: Path, across: str, panels: Mapping[str, Lines], steps: Any = None) -> None:
    """Panels of lines on a logarithmic scale, against 1, 2, 3... or against `steps`."""
    from minidl.workflow.plots import Plot

    figure = Plot(4.5 * len(panels), 3.2)
    for place, (title, lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), place, xlabel=across, ylabel=title, yscale="log")
        for name, values in lines.items():
            axes.plot(
                range(1, len(values) + 1) if steps is None else steps, values, ".-", label=name
            )
        if steps is not None:
            axes.set_xscale("log")
        axes.grid(alpha=0.25)
        axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    main()
