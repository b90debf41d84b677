"""Train a small convolutional network to tell whether a crop of a football pitch holds a ball."""

import argparse

import numpy as np

import minidl
from lessons.options import count, lesson_parser
from minidl import layers
from minidl.data import ImageSet
from minidl.data.crops import cut_crops
from minidl.data.synthetic import BALL_CLASSES, ball_crops
from minidl.data.yolo.description import find_description
from minidl.support.files import writable_folder
from minidl.support.terminal import say
from minidl.support.text_tables import text_table
from minidl.workflow.commands.exits import clear_errors
from minidl.workflow.curves import read_curves
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.prototype import PrototypeClassifier

SIZE = 64


def build_model(filters: list[int], dropout: float) -> minidl.Sequential:
    """Each block looks for patterns in 3x3 patches, then halves the picture: 64 → 31 → 14 → 6."""
    model = minidl.Sequential([minidl.Input((SIZE, SIZE, 3)), layers.Rescaling(1 / 255)])
    for number in filters:
        model.add(layers.Conv2D(number, 3, activation="relu"))
        model.add(layers.MaxPooling2D())
    model.add(layers.Flatten())  # (batch, 6, 6, 64) → (batch, 2304)
    model.add(layers.Dense(64, activation="relu"))
    if dropout:
        model.add(layers.Dropout(dropout))
    model.add(layers.Dense(1, activation="sigmoid"))  # the probability of a ball
    model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])
    return model


def load_crops(options: argparse.Namespace) -> ImageSet:
    """Drawn crops, crops cut from a YOLO export, or a folder of crops that were cut before."""
    splitting = {"group_by": options.group_by, "seed": options.seed}
    if options.data is None:
        say("These crops are synthetic. Give --data a YOLO export to train on real frames.")
        return ball_crops(size=SIZE, seed=options.seed)
    if find_description(options.data) is None:
        return ImageSet.from_folder(options.data, SIZE, class_names=BALL_CLASSES, **splitting)
    crops = cut_crops(options.data, ball_class=options.ball_class, size=SIZE, **splitting)
    crops.write(options.out / "crops")
    return crops


@clear_errors()
def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    from minidl.workflow.plots import plot_curves, plot_images  # slow, and --help does without

    minidl.utils.set_random_seed(options.seed)
    model = build_model(options.filters, options.dropout)
    out = writable_folder(options.out)

    say("1. The data: no_ball = 0, ball = 1. The test split is left alone.")
    crops = load_crops(options)
    say(text_table(["split", *BALL_CLASSES], [[name, *n] for name, n in crops.counts().items()]))
    for remark in crops.remarks:
        say(remark)
    x_train, y_train = crops.arrays("train")
    x_valid, y_valid = crops.arrays("validation")
    mixed = np.random.default_rng(options.seed).permutation(len(y_train))
    shown = np.concatenate([mixed[y_train[mixed] == label][:12] for label in (1, 0)])
    sheet = plot_images(x_train[shown], [BALL_CLASSES[label] for label in y_train[shown]], 6)
    sheet.savefig(out / "sample_crops.png")

    say("\n2. The score to beat: the nearest class mean.")
    guesses = PrototypeClassifier(x_train, y_train).predict(x_valid)
    say(f"Prototype baseline: {Evaluation(y_valid, guesses, BALL_CLASSES).headline()}")

    say("\n3. The network.")
    model.summary()

    say("\n4. Training. The weights of the epoch with the best validation accuracy are kept.")
    keep_best = minidl.callbacks.EarlyStopping(
        "val_accuracy", patience=options.epochs, restore_best_weights=True
    )
    history = model.fit(
        crops.dataset("train", batch_size=32),
        validation_data=crops.dataset("validation"),
        epochs=options.epochs,
        callbacks=[keep_best],
    ).history
    model.save(out / "model.keras")
    plot_curves(history).savefig(out / "training_curves.png")

    say(f"\n5. The result, from epoch {np.argmax(history['val_accuracy']) + 1}.")
    outputs = model.predict(x_valid, verbose=0)
    scores = Evaluation(y_valid, outputs, BALL_CLASSES, crops.groups_of("validation"))
    say(f"Validation: {scores.headline()}")
    say("\n".join([*crops.caveats.get("validation", []), scores.confusion_table()]))
    say(read_curves(history, chance=np.bincount(y_valid).max() / len(y_valid)).text)
    say(f"Wrote model.keras, training_curves.png and sample_crops.png in {out}")

    say("\n6. One validation crop, through the model as read back from its file.")
    reloaded = minidl.models.load_model(out / "model.keras")
    example = y_valid.argmax()
    probability = reloaded.predict(x_valid[[example]], verbose=0).item()
    answer, truth = BALL_CLASSES[probability > 0.5], BALL_CLASSES[y_valid[example]]
    say(f"Prediction: {answer}, with P(ball) = {probability:.3f}. Its label is {truth}.")


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = lesson_parser("ball_cnn", __doc__)
    add = parser.add_argument
    add("--data", help="a YOLO export (folder, zip or data.yaml), or folders ball/ and no_ball/")
    add("--epochs", type=count, default=15, help="passes over the training crops (default: 15)")
    add("--dropout", type=float, default=0.0, help="share of dense units to drop, such as 0.5")
    add("--filters", nargs="+", default=["16,32,64"], help="for each block (default: 16 32 64)")
    add("--ball-class", default="ball", metavar="NAME", help="the export's name for the ball")
    add("--group-by", metavar="PATTERN", help='split afresh: "prefix", "folder" or a regex')
    options = parser.parse_args(arguments)
    filters = " ".join(options.filters).replace(",", " ").split()
    if not 1 <= len(filters) <= 4 or not all(word.isdecimal() and int(word) for word in filters):
        parser.error(f"--filters takes 1 to 4 counts, such as 16 32 64, not {' '.join(filters)}")
    if not 0 <= options.dropout < 1:
        parser.error(f"--dropout must be from 0 to below 1, not {options.dropout}")
    if options.data is None and (options.group_by or options.ball_class != "ball"):
        parser.error("--group-by and --ball-class describe your own data: give --data too")
    options.filters = [int(word) for word in filters]
    return options


if __name__ == "__main__":
    main()
