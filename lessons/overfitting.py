"""Overfit a few images and try three remedies, then fake a good score in two ways."""

import argparse
from collections.abc import Sequence

import numpy as np

from lessons.options import count, lesson_parser
from minidl import Input, Layer, Sequential, callbacks, layers, optimizers, utils
from minidl.data.synthetic import BALL_CLASSES, ball_crops
from minidl.support.files import writable_folder
from minidl.support.terminal import say
from minidl.support.text_tables import text_table
from minidl.workflow.commands.exits import clear_errors
from minidl.workflow.curves import read_curves
from minidl.workflow.evaluation import Evaluation

SIZE = 32
Data = tuple[np.ndarray, np.ndarray]  # images, and their labels


@clear_errors()
def main(arguments: list[str] | None = None) -> None:
    parser = lesson_parser("overfitting", __doc__)
    add = parser.add_argument
    add("--images", type=count, default=20, help="training images of each class (default: 20)")
    add("--epochs", type=count, default=60, help="passes over them in part 1 (default: 60)")
    add("--dropout", type=float, default=0.5, help="share of units to drop (default: 0.5)")
    options = parser.parse_args(arguments)
    if not 0 <= options.dropout < 1 or not 2 <= options.images <= 2000:
        parser.error("--dropout must be from 0 to below 1, and --images from 2 to 2000")
    out = writable_folder(options.out)
    crops = ball_crops((options.images, 100, 100), SIZE, options.seed)
    few, valid, unseen = (crops.arrays(split) for split in ("train", "validation", "test"))

    try_remedies(few, valid, unseen, options)
    leak((valid[0][:60], valid[1][:60]), unseen, options)
    shortcut(few, valid, unseen, options)
    say(f"\nWrote remedies.png, leak.png and shortcut.png in {out}")


def network(seed: int, dropout: float = 0.0, augmentation: Sequence[Layer] = ()) -> Sequential:
    """79,000 weights: room enough to learn a few images by heart."""
    utils.set_random_seed(seed)
    model = Sequential([Input((SIZE, SIZE, 3)), *augmentation, layers.Rescaling(1 / 127.5, -1)])
    for filters in (16, 32):
        model.add(layers.Conv2D(filters, 3, activation="relu"))
        model.add(layers.MaxPooling2D())
    model.add(layers.Flatten())
    for units, activation in ((64, "relu"), (1, "sigmoid")):
        model.add(layers.Dropout(dropout))
        model.add(layers.Dense(units, activation))
    model.compile(optimizers.Adam(0.002), "binary_crossentropy", metrics=["accuracy"])
    return model


def try_remedies(few: Data, valid: Data, unseen: Data, options: argparse.Namespace) -> None:
    from minidl.workflow.plots import Plot

    say(f"1. Only {len(few[0])} training images, ball or no ball, and the same starting weights.")
    seed = options.seed
    moves = [layers.RandomFlip(seed=1), layers.RandomTranslation(0.2, 0.2, "wrap", seed=2)]
    stop = callbacks.EarlyStopping("val_loss", patience=8, restore_best_weights=True)
    runs = {
        "no remedy": (network(seed), []),
        "dropout": (network(seed, dropout=options.dropout), []),
        "augmentation": (network(seed, augmentation=moves), []),
        "early stopping": (network(seed), [stop]),
    }
    figure, rows = Plot(11, 4.4), []
    panels = figure.subplots(2, len(runs), sharex=True, sharey="row")
    for (name, (model, stops)), column in zip(runs.items(), panels.T, strict=True):
        history = model.fit(
            *few, 8, options.epochs, verbose=0, callbacks=stops, validation_data=valid
        ).history
        if name == "no remedy":
            say(read_curves(history).text)
        # Early stopping chose its epoch by the validation images, so judge on other ones.
        loss, accuracy = model.evaluate(*unseen, verbose=0)
        seen = model.evaluate(*few, verbose=0)[1]
        rows.append([name, len(history["loss"]), f"{seen:.1%}", f"{accuracy:.1%}", f"{loss:.2f}"])
        for axes, measure in zip(column, ("loss", "accuracy"), strict=True):
            epochs = np.arange(len(history[measure])) + 1
            axes.plot(epochs, history[measure], label="training")
            axes.plot(epochs, history[f"val_{measure}"], "--", label="validation")
            axes.set(xlabel="epoch", ylabel=measure, title=name if measure == "loss" else "")
            axes.grid(alpha=0.25)
            axes.label_outer()
    panels[0, 0].legend()
    figure.savefig(options.out / "remedies.png")
    say(text_table(["", "epochs", "on training images", "on new images", "loss there"], rows))
    say("The loss punishes confident mistakes, so it can improve even when accuracy does not.")
    say("With 200 new images, a gap of under about 6 points may be luck. Try another --seed.")


def leak(photos: Data, unseen: Data, options: argparse.Namespace) -> None:
    from minidl.workflow.plots import plot_images

    say("\n2. A leak. Each of 60 photos comes as 6 near-copies, like frames of a video.")
    rng = np.random.default_rng(options.seed)
    photo = np.repeat(np.arange(60), 6)  # which photo each frame came from
    shaken = layers.RandomTranslation(0.03, 0.03, seed=3)(photos[0][photo], training=True)
    frames, labels = np.asarray(shaken), photos[1][photo]
    splits = {
        "frames at random": rng.permutation(len(photo)) < 120,
        "whole photos": photo >= 40,
    }
    rows = []
    for name, held_out in splits.items():
        model = network(options.seed)
        model.fit(frames[~held_out], labels[~held_out], 8, epochs=15, verbose=0)
        leaked = np.isin(photo[held_out], photo[~held_out]).mean()
        claimed = score(model, (frames[held_out], labels[held_out]), groups=photo[held_out])
        rows.append([name, f"{leaked:.0%}", claimed, score(model, unseen)])
    say(text_table(["held out", "with a copy in training", "validation says", "new images"], rows))
    say("In brackets, the 95% interval. A leaky score is high, confident, and about nothing new.")

    held_out = splits["frames at random"][:12]
    captions = ["validation" if one else "training" for one in held_out]
    title = "Two photos, split frame by frame"
    plot_images(frames[:12], captions, 6, title).savefig(options.out / "leak.png")


def shortcut(few: Data, valid: Data, unseen: Data, options: argparse.Namespace) -> None:
    from minidl.workflow.plots import plot_images

    say("\n3. A shortcut. Every ball was photographed at dusk, and every empty pitch at noon.")

    def at_dusk(data: Data, label: int) -> Data:
        images, labels = data
        return np.where(labels[:, None, None, None] == label, images // 2, images), labels

    train, model = at_dusk(few, label=1), network(options.seed)
    model.fit(*train, 8, epochs=15, verbose=0)
    rows = [
        ["validation, collected the same way", score(model, at_dusk(valid, label=1))],
        ["new images, all at noon", score(model, unseen)],
        ["new images, empty pitches at dusk", score(model, at_dusk(unseen, label=0))],
    ]
    say(text_table(["", "accuracy"], rows))
    say("No split can reveal this: only images from another source, or looking at the data, can.")
    say("`minidl check FOLDER` looks for both near-copies and shortcuts in your own photos.")

    shown = np.argsort(train[1][:12], kind="stable")
    captions = [BALL_CLASSES[label] for label in train[1][shown]]
    title = "What tells these classes apart?"
    plot_images(train[0][shown], captions, 6, title).savefig(options.out / "shortcut.png")


def score(model: Sequential, data: Data, groups: np.ndarray | None = None) -> str:
    """Accuracy with its interval. Images of one group count as less than independent."""
    scores = Evaluation(data[1], model.predict(data[0], verbose=0), BALL_CLASSES, groups=groups)
    return f"{scores.accuracy:.1%} ({scores.interval[0]:.0%} to {scores.interval[1]:.0%})"


if __name__ == "__main__":
    main()
