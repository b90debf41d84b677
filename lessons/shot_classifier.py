"""Which cricket shot is this? Teach a network that has seen ImageNet five new classes."""

import argparse

import numpy as np

import minidl
from lessons.options import count, lesson_parser
from minidl import callbacks, layers
from minidl.applications import EfficientNetB0
from minidl.data import ImageSet
from minidl.data.synthetic import batters
from minidl.support.files import writable_folder
from minidl.support.terminal import say
from minidl.support.text_tables import text_table
from minidl.workflow.commands.exits import clear_errors
from minidl.workflow.curves import join_histories, read_curves
from minidl.workflow.evaluation import Evaluation


def build_model(base: minidl.Model, classes: int) -> minidl.Model:
    """Augmentation, the pretrained base, and a new head."""
    augmentation = minidl.Sequential(
        [
            layers.RandomFlip("horizontal"),
            layers.RandomRotation(0.15),  # of a full turn: up to 54° either way
            layers.RandomZoom(0.1),
            layers.RandomBrightness(0.2),
            layers.RandomContrast(0.15),
        ],
        name="augmentation",
    )
    images = minidl.Input(base.input_shape[1:])  # pixels in 0–255: the base scales them itself
    x = augmentation(images)
    x = base(x, training=False)  # (batch, 1280); batch norm keeps ImageNet's statistics
    x = layers.Dropout(0.4)(layers.Dense(512, activation="relu")(x))
    x = layers.Dropout(0.3)(layers.Dense(256, activation="relu")(x))
    return minidl.Model(images, layers.Dense(classes, activation="softmax")(x))


def train(
    model: minidl.Model,
    data: ImageSet,
    keep_best: callbacks.ModelCheckpoint,
    rate: float,
    epochs: int,
    patience: int,
) -> dict[str, list[float]]:
    """One phase, with a fresh optimizer. The model is left at the phase's best epoch."""
    top_2 = minidl.metrics.SparseTopKCategoricalAccuracy(2, name="top_2_accuracy")
    optimizer = minidl.optimizers.Adam(rate)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy", top_2])
    learning = sum(weight.value.size for weight in model.trainable_variables)
    say(f"{learning:,} of {model.count_params():,} parameters are trainable.")
    return model.fit(
        data.dataset("train", batch_size=32),
        validation_data=data.dataset("validation"),
        epochs=epochs,
        callbacks=[
            keep_best,
            callbacks.EarlyStopping("val_accuracy", patience=patience, restore_best_weights=True),
            callbacks.ReduceLROnPlateau("val_loss", factor=0.5, patience=3, verbose=1),
        ],
    ).history


@clear_errors()
def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    from minidl.workflow import plots  # slow, and --help does without

    minidl.utils.set_random_seed(options.seed)
    out = writable_folder(options.out)
    size = options.size or (224 if options.data else 128)
    base = EfficientNetB0(
        include_top=False, weights=options.weights, input_shape=(size, size, 3), pooling="avg"
    )

    say("1. The data.")
    if options.data:
        data = ImageSet.from_folder(
            options.data, size, group_by=options.group_by, seed=options.seed
        )
    else:
        say("These batters are synthetic. Give --data a folder of class folders to use photos.")
        data = batters((70, 15, 15), size, options.seed, options.no_shot)
    counts = data.counts()
    say(text_table(["class", *counts], list(zip(data.class_names, *counts.values(), strict=True))))
    for remark in data.remarks:
        say(remark)

    model = build_model(base, len(data.class_names))
    names, sheet = [], []
    for label, name in enumerate(data.class_names[:6]):
        image = data.images[np.argmax((data.labels == label) & (data.splits == "train"))]
        sheet += [image, *model.get_layer("augmentation")(np.stack([image] * 5), training=True)]
        names += [name, *["augmented"] * 5]
    plots.plot_images(sheet, names, columns=6).savefig(out / "augmented_images.png")

    # One checkpoint serves both phases, so the second replaces the file only if it does better.
    keep_best = callbacks.ModelCheckpoint(out / "model.keras", "val_accuracy", save_best_only=True)

    say("\n2. Phase 1: the base is frozen, and the new head learns.")
    base.trainable = False
    first = train(model, data, keep_best, rate=1e-3, epochs=options.epochs, patience=7)

    say("\n3. Phase 2: the base's top 20 layers learn too, a hundred times more slowly.")
    for layer in base.layers[-20:]:
        layer.trainable = True
    second = train(model, data, keep_best, rate=1e-5, epochs=options.fine_tune_epochs, patience=5)

    say("\n4. The curves.")
    before, after = max(first["val_accuracy"]), max(second["val_accuracy"])
    say(f"Best validation accuracy: {before:.3f} in phase 1, and {after:.3f} in phase 2.")
    say(f"The model of phase {2 if after > before else 1} is kept.")
    history = join_histories(first, second)
    plots.plot_curves(history, phase_start=len(first["loss"])).savefig(out / "training_curves.png")
    say(read_curves(history, chance=max(counts["validation"]) / sum(counts["validation"])).text)

    if "test" in counts:
        say("\n5. The test split, used once, with the model as read back from its file.")
    else:
        say("\n5. The data has no test split. Validation chose the model, so its score flatters.")
    split = "test" if "test" in counts else "validation"
    images, labels = data.arrays(split)
    outputs = minidl.models.load_model(out / "model.keras").predict(images, verbose=0)
    scores = Evaluation(labels, outputs, data.class_names, data.groups_of(split))
    say(f"{split.title()}: {scores.headline()}, top-2 accuracy {scores.top_k(2):.3f}")
    say("\n".join([*data.caveats.get(split, []), scores.class_table()]))
    if pair := scores.most_confused:
        say(f"Most confused: {pair[0]} taken for {pair[1]}, in {pair[2]} of the images.")
    else:
        say("Most confused: nothing, as every image is right.")
    plots.plot_confusion(scores).savefig(out / "confusion_matrix.png")
    say(f"Wrote model.keras and three pictures in {out}")


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = lesson_parser("shot_classifier", __doc__)
    add = parser.add_argument
    add("--data", metavar="FOLDER", help="a folder or zip with one folder of photos for each class")
    add("--epochs", type=count, default=30, help="the most for phase 1 (default: 30)")
    add("--fine-tune-epochs", type=count, default=20, help="the most for phase 2 (default: 20)")
    add("--size", type=int, help="of the square images (default: 224, or 128 if synthetic)")
    add("--no-shot", action="store_true", help="add a sixth synthetic class: nobody playing")
    add("--group-by", metavar="PATTERN", help='keep together: "prefix", "folder" or a regex')
    add("--weights", default="imagenet", metavar="FILE", help="a local model.safetensors")
    options = parser.parse_args(arguments)
    if options.size is not None and not 32 <= options.size <= 1024:
        parser.error(f"--size must be from 32 to 1024, not {options.size}")
    if options.data and options.no_shot:
        parser.error("--no-shot is for the synthetic set: with --data, add a folder no_shot")
    if options.group_by and not options.data:
        parser.error("--group-by describes your own data: give --data too")
    return options


if __name__ == "__main__":
    main()
