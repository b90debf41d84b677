# %% [markdown]
r"""
# 9. Transfer learning

Which cricket shot is this batter playing? To answer, a network must know something of limbs, bats
and angles, and we have only a few hundred pictures. [Chapter 7](overfitting.py) showed what happens
to a large network with little data. Where can the missing knowledge come from?

From another task. EfficientNetB0, a stack of the blocks of [chapter 8](deep_networks.py), has been
trained on ImageNet: over a million photos in a thousand classes. None of those classes is a cricket
shot, but most of what it learned is not about its classes. To reuse such a **pretrained** network
is **transfer learning**.

This chapter downloads 21 MB of [weights](../docs/transfer-learning.md#the-weights), once.
"""

# %%
from functools import partial

import numpy as np

import minidl
from lessons.support.drawings import in_a_row
from lessons.support.options import begin
from lessons.support.samples import describe, photo
from lessons.support.showing import show, table
from minidl import callbacks, layers
from minidl.applications import EfficientNetB0
from minidl.data import ImageSet
from minidl.data.synthetic import batters
from minidl.workflow.curves import join_histories, read_curves
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.plots import plot_confusion, plot_curves, plot_images
from minidl.workflow.prototype import PrototypeClassifier

options = begin("shot_classifier")

# %% [markdown]
r"""
## What a trained network looks for

We load the network without its last layer, the one that names ImageNet's classes. What is left is
called the **base**. A filter of its first layer has a red, a green and a blue weight in each cell,
so we can draw it as a tiny picture, with grey for zero. Here are eight of the 32, each above the
feature map that it makes of a real photo. (The photo comes with scikit-learn. It is by
danielbuechele on Flickr, under CC BY 2.0.)
"""

# %%


def pretrained_base(size: int) -> minidl.Model:
    shape = (size, size, 3)
    return EfficientNetB0(
        include_top=False, weights=options.weights, input_shape=shape, pooling="avg"
    )


base, picture = pretrained_base(224), photo("china", (224, 224))

stem = base.get_layer("stem_conv")
filters = stem.get_weights()[0].transpose(3, 0, 1, 2)  # (32 filters, 3, 3, 3)
drawn = 127.5 * (1 + filters / np.abs(filters).max(axis=(1, 2, 3), keepdims=True))
found = minidl.Model(base.input, stem.output).predict(picture[None], verbose=0)[0]

chosen = [0, 1, 2, 3, 5, 10, 17, 28]
sheet = [*drawn[chosen], *(found[:, :, number] for number in chosen)]
captions = [f"{kind} {number}" for kind in ("filter", "map") for number in chosen]
show(plot_images(sheet, captions, size=1.05), options.out / "filters.png")

# %% [markdown]
r"""
Nobody designed these. Yet some are light on one side and dark on the other, like the edge kernel of
[chapter 5](convolution.py), and their maps show edges of one direction. Others are all one colour,
and their maps show where that colour is. Later layers build on these:
"""

# %%
depths = {"early": "block2a_activation", "middle": "block3b_activation", "last": "top_activation"}
inside = minidl.Model(base.input, [base.get_layer(name).output for name in depths.values()])

sheet, captions = [], []
for depth, maps in zip(depths, inside.predict(picture[None], verbose=0), strict=True):
    liveliest = np.argsort(-maps[0].std(axis=(0, 1)))[:5]
    sheet += [picture, *(maps[0, :, :, number] for number in liveliest)]
    captions += ["photo", *(f"{depth} layer, {number}" for number in liveliest)]
    print(f"The {depth} layer's maps have the shape {maps.shape[1:]}.")
show(plot_images(sheet, captions, columns=6), options.out / "feature_maps.png")

# %% [markdown]
r"""
Early maps say exactly where a simple thing is. Late maps say only roughly where, but there are 1280
of them, and each answers to something more particular.

## From maps to features

The base ends with **global average pooling**, which replaces each map by its mean. Each of a map's
$H \times W$ places has the slope $1 / (HW)$, so going backward the gradient is shared out evenly:

$$f_a = \frac{1}{HW} \sum_{r,c} x_{r,c,a} \qquad dx_{r,c,a} = \frac{df_a}{HW}$$
"""

# %%
maps = np.array([[[8, 0], [0, 0]], [[0, 0], [0, 8]]], "float32")[..., None]  # two images, one map
means, backward = layers.GlobalAveragePooling2D().forward(maps, training=True)
print("features:", means.ravel(), "  dx for df = 1:", backward(np.ones_like(means))[0].ravel())

# %% [markdown]
r"""
An 8 at the top left and an 8 at the bottom right both give the feature 2, and each place gets 0.25
of the gradient. So the base sums up any picture in 1280 numbers that say *what* it holds, with
little regard to where.

## Experiment: no training at all

How good are those features? Give them to the weakest classifier that we have, the prototypes of
[chapter 1](prototype_baseline.py), with at most ten pictures of each class. For comparison, give it
the raw pixels too.
"""

# %%
minidl.utils.set_random_seed(options.seed)  # so that the cells above change nothing below
size = options.size or (224 if options.data else 128)
base = pretrained_base(size)
if options.data:
    data = ImageSet.from_folder(options.data, size, group_by=options.group_by, seed=options.seed)
else:
    print("These batters are synthetic. Give --data a folder of class folders to use photos.")
    data = batters((70, 15, 15), size, options.seed, options.no_shot)
describe(data)
classes = data.class_names

in_training = data.splits == "train"
training = [np.flatnonzero(in_training & (data.labels == k)) for k in range(len(classes))]
few = np.concatenate([rows[:10] for rows in training])
x_valid, y_valid = data.arrays("validation")
features, rows = partial(base.predict, verbose=0), []
for name, known, new in [
    ("pixels", data.images[few], x_valid),
    ("the base's features", features(data.images[few]), features(x_valid)),
]:
    answers = PrototypeClassifier(known, data.labels[few]).predict(new)
    rows.append([name, np.mean(answers == y_valid)])
print()
table(["prototypes of", "validation accuracy"], rows)

# %% [markdown]
r"""
On pixels the prototypes get most of them wrong. On features they get far more right, from a base
that was never told of these classes, and without one step of gradient descent. Most of the work of
recognising is in the features.

## A new head

To do better we put a few new layers, the **head**, on top of the base, and augmentation in front.
"""

# %% tags=["hide-input"]
parts = ["augmentation", "base, lower layers:\nnever change", "base, top layers:\nlearn in phase 2"]
show(in_a_row([*parts, "head: learns\nin both phases"], gap=1.7), options.out / "phases.png")

# %%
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
images = minidl.Input((size, size, 3))  # pixels in 0–255: the base scales them itself
x = base(augmentation(images), training=False)  # batch norm keeps ImageNet's statistics
x = layers.Dropout(0.4)(layers.Dense(512, activation="relu")(x))
x = layers.Dropout(0.3)(layers.Dense(256, activation="relu")(x))
model = minidl.Model(images, layers.Dense(len(classes), activation="softmax")(x))

sheet, captions = [], []
for name, of_class in zip(classes[:6], training, strict=False):
    image = data.images[of_class[0]]
    sheet += [image, *augmentation(np.stack([image] * 5), training=True)]
    captions += [name, *["augmented"] * 5]
show(plot_images(sheet, captions, columns=6, size=1.2), options.out / "augmented_images.png")

# %% [markdown]
r"""
## Phase 1: train the head

Should the base learn too? Look at the gradient that it would get. If the head's first layer is
$Z = FW + b$, for features $F$, then by [chapter 3](backprop.py)

$$dF = dZ\,W^\top$$

At the start, $dZ$ is large, because the head is wrong about everything, and $W$ is random. So the
base would be pushed hard in a random direction, and good features would be spoiled. We therefore
**freeze** it: its weights do not change. That also saves time, since the backward walk can stop
where the head begins.

Three callbacks watch the validation scores. One saves the best model so far, one stops early, and
one halves the learning rate when the loss stalls. The printout counts **parameters**, which is
another word for weights and biases.
"""

# %%
keep_best = callbacks.ModelCheckpoint(
    options.out / "model.keras", "val_accuracy", save_best_only=True
)


def train(rate: float, epochs: int, patience: int) -> dict[str, list[float]]:
    """One phase, with a fresh optimizer. The model is left at the phase's best epoch."""
    optimizer = minidl.optimizers.Adam(rate)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    learning = sum(weight.value.size for weight in model.trainable_variables)
    print(f"{learning:,} of {model.count_params():,} parameters are trainable.")
    return model.fit(
        data.dataset("train", batch_size=32),
        validation_data=data.dataset("validation"),
        epochs=epochs,
        callbacks=[
            keep_best,
            callbacks.EarlyStopping("val_accuracy", patience=patience, restore_best_weights=True),
            callbacks.ReduceLROnPlateau("val_loss", factor=0.5, patience=3),
        ],
        verbose=2,
    ).history


base.trainable = False
first = train(rate=1e-3, epochs=options.epochs, patience=7)

# %% [markdown]
r"""
## Phase 2: fine-tune

Now the head is sensible, and so is the gradient that it sends back. We unfreeze the top of the
base, whose features are the most particular to ImageNet, and go on at a hundredth of the rate. This
is **fine-tuning**. It does not always help, so the saved file is replaced only by a better model.
"""

# %%
for layer in base.layers[-20:]:
    layer.trainable = True
second = train(rate=1e-5, epochs=options.fine_tune_epochs, patience=5)

before, after = max(first["val_accuracy"]), max(second["val_accuracy"])
print(f"Best validation accuracy: {before:.3f} in phase 1, and {after:.3f} in phase 2.")
print(f"The model of phase {2 if after > before else 1} is kept.")
history = join_histories(first, second)
print(read_curves(history, chance=np.bincount(y_valid).max() / len(y_valid)).text)
show(plot_curves(history, phase_start=len(first["loss"])), options.out / "training_curves.png")

# %% [markdown]
r"""
## The test

Validation has made every choice, so the score to report comes from the test split. **Top-2
accuracy** counts an answer as right if the true class is among the model's two likeliest.
"""

# %%
split = "test" if "test" in data.counts() else "validation"
if split != "test":
    print("The data has no test split. Validation chose the model, so its score flatters.")
x_test, y_test = data.arrays(split)
outputs = minidl.models.load_model(options.out / "model.keras").predict(x_test, verbose=0)
scores = Evaluation(y_test, outputs, classes, data.groups_of(split))
print(f"{split.title()}: {scores.headline()}, top-2 accuracy {scores.top_k(2):.3f}")
print(*data.caveats.get(split, []), scores.class_table(), sep="\n")
show(plot_confusion(scores), options.out / "confusion_matrix.png")

# %% [markdown]
r"""
The cartoons are easy, so expect less of real photos.
[Running the chapters](../docs/running-the-chapters.md#transfer-learning-on-real-photos) gives the
results on some.

## Questions

**1.** In the first epochs, validation accuracy is *above* training accuracy. Give three reasons.

<details><summary>Answer</summary>

Training images are augmented, which makes them harder. Dropout is on only in training. And the
training figure is a mean over an epoch during which the model was still improving, while validation
is measured at its end.

</details>

**2.** Where do the head's 788,485 weights come from?

<details><summary>Answer</summary>

From its three dense layers, each with a bias: (1280 + 1) · 512 + (512 + 1) · 256 + (256 + 1) · 5.

</details>

**3.** Why is the base called with `training=False`, even in phase 2?

<details><summary>Answer</summary>

Otherwise its batch norm layers would switch to the statistics of our small batches. Every feature
would shift at once, under a head that was trained on the old ones.

</details>

**4.** With a frozen base and no augmentation, how could you make the epochs almost free?

<details><summary>Answer</summary>

Each picture then has the same features in every epoch. Compute them once, and train the head on the
stored numbers. [`minidl train`](../docs/your-photos.md) works in this way.

</details>

**5.** What will the model say about a picture with no batter in it?

<details><summary>Answer</summary>

It will name one of the five shots, perhaps with confidence, since softmax must share out all of the
probability. Train with `--no-shot` to give it a class for that.

</details>

## Things to try

- Make the task harder with `--size 48`. Which pair is confused first, and does phase 2 now help?
- Give phase 2 a rate of 1e-3, and watch its first epoch.
- Unfreeze 60 layers, then all of them. Compare the gain with the time of an epoch.
- Give `--data` a folder of your own photos, with one folder inside it for each class.

Next, [chapter 10](attention.py) builds a network that has almost no convolution in it.
"""
