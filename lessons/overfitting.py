# %% [markdown]
r"""
# 7. Overfitting, augmentation and leaks

Your network gets every training image right. Has it learned anything?

Perhaps not. It may only have stored the answers, like a student who has learned last year's exam by
heart. This chapter shows how easily that happens and what helps. Then it shows two faults that are
worse, because they fool the validation score too.
"""

# %%
from collections.abc import Sequence

import numpy as np

import minidl
from lessons.support.drawings import chart
from lessons.support.options import begin
from lessons.support.samples import Data
from lessons.support.showing import show, table
from minidl import layers
from minidl.data.synthetic import BALL_CLASSES, ball_crops
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.plots import Plot, plot_images

options = begin("overfitting")

# %% [markdown]
r"""
## Six points

Six measurements lie near the line $y = x$, each off by 0.3. We fit them with a straight line, which
has two weights, and with a polynomial that has six.
"""

# %%
x = np.arange(6.0)
y = x + 0.3 * (-1) ** x
between = x[:-1] + 0.5  # new points, where the truth is y = x

fits = {count: np.polynomial.Polynomial.fit(x, y, count - 1) for count in (2, 6)}
rows = [
    [count, np.mean((fit(x) - y) ** 2), np.mean((fit(between) - between) ** 2)]
    for count, fit in fits.items()
]
table(["weights", "squared error on the six", "on new points"], rows)

# %% tags=["hide-input"]
fine = np.linspace(-0.2, 5.2, 100)
figure = chart("x", {"y": {f"{count} weights": fit(fine) for count, fit in fits.items()}}, fine)
figure.axes[0].plot(x, y, "ko")
show(figure, options.out / "six_points.png")

# %% [markdown]
r"""
The polynomial's training error is 0, and on new points it is far worse than the line. It has spent
its freedom on the noise. This is **overfitting**. To do well on new data is to **generalize**.

## Experiment: labels that mean nothing

A network has far more freedom than six weights. We take 40 crops like those of
[chapter 6](ball_cnn.py), and replace each label by the toss of a coin. There is now no rule to
find. How many of the 40 can the network get right?
"""

# %%
crops = ball_crops((options.images, 100, 100), 32, options.seed)
few, valid, unseen = (crops.arrays(split) for split in ("train", "validation", "test"))


def network(dropout: float = 0.0, augmentation: Sequence[minidl.Layer] = ()) -> minidl.Sequential:
    minidl.utils.set_random_seed(options.seed)  # the same first weights at each call
    model = minidl.Sequential([minidl.Input((32, 32, 3)), *augmentation])
    model.add(layers.Rescaling(1 / 127.5, -1))
    for filters in (16, 32):
        model.add(layers.Conv2D(filters, 3, activation="relu"))
        model.add(layers.MaxPooling2D())
    model.add(layers.Flatten())
    for units, activation in ((64, "relu"), (1, "sigmoid")):
        model.add(layers.Dropout(dropout))
        model.add(layers.Dense(units, activation))
    model.compile(minidl.optimizers.Adam(0.002), "binary_crossentropy", metrics=["accuracy"])
    return model


def accuracy(model: minidl.Model, data: Data, groups: np.ndarray | None = None) -> str:
    """With its 95% interval. Images of one group count as less than independent."""
    scores = Evaluation(data[1], model.predict(data[0], verbose=0), BALL_CLASSES, groups)
    return f"{scores.accuracy:.1%} ({scores.interval[0]:.0%} to {scores.interval[1]:.0%})"


rng = np.random.default_rng(options.seed)
tossed, model = (few[0], rng.integers(0, 2, len(few[0]))), network()
model.fit(*tossed, batch_size=8, epochs=options.epochs, verbose=0)
print(f"{model.count_params():,} weights, and {len(few[0])} training images.")
rows = [["the tossed labels", accuracy(model, tossed)], ["new images", accuracy(model, unseen)]]
table(["accuracy on", ""], rows)

# %% [markdown]
r"""
It learns them by heart. So a perfect training score is no evidence of anything: this network would
have reached it whatever the labels were.

## Four remedies

The best remedy is more data. When there is none to be had, these help.

**Augmentation** makes more from what you have. In each epoch every image is changed at random, in a
way that keeps its label: flipped, shifted, made lighter. It is used only in training.
"""

# %%
moves = [layers.RandomFlip(seed=1), layers.RandomTranslation(0.2, 0.2, "wrap", seed=2)]
copies = moves[1](moves[0](np.stack([few[0][1]] * 5), training=True), training=True)
sheet = plot_images([few[0][1], *copies], ["original", *["augmented"] * 5])
show(sheet, options.out / "augmented.png")

# %% [markdown]
r"""
**Early stopping** watches the validation loss, stops when that has not improved for some epochs
(the **patience**), and goes back to the best weights.

**Weight decay** adds $\lambda \sum w^2$ to the loss, where the sum runs over the weights, and
$\lambda$ is a small number that you choose. That adds $2 \lambda w$ to each gradient, so every step
pulls each weight a little towards zero, and only those that the data needs stay large. In a layer
it is written `kernel_regularizer=minidl.regularizers.L2(...)`.

**Dropout** sets each entry of a layer's output to zero with some probability $r$, its rate, by a
fresh toss for each entry at each step. No unit can then rely on any other being there. Outside
training nothing is dropped, and $x$ goes through unchanged. For the next layer to see the same
average in both cases, the survivors must be scaled up by some factor $c$. An entry's average is
$r \cdot 0 + (1 - r)\,c\,x$, which equals $x$ if $c = 1 / (1 - r)$. So

$$y = m\,x, \qquad m = \begin{cases} 0 & \text{with probability } r \\
1 / (1 - r) & \text{otherwise} \end{cases}$$

Once the **mask** $m$ is drawn, this is a multiplication by a constant, and $dx = m\,dy$. It must be
the *same* mask, since an entry that was dropped had no effect on the loss.
"""

# %%
dropout, ones = layers.Dropout(0.2, seed=4), np.ones((1, 10), "float32")
y, backward = dropout.forward(4 * ones, training=True)
print("in training:", y[0], "\ndx for dy=1:", backward(ones)[0])
print("otherwise:  ", dropout.forward(4 * ones, training=False)[0][0])

# %% [markdown]
r"""
At a rate of 0.2 the factor is 1.25, so a 4 becomes either 0 or 5.

Now we train on the 40 crops with their true labels, from the same first weights: once with no
remedy, and once with each of three. Early stopping chooses by the validation images, so all are
judged on a third set.
"""

# %%
stop = minidl.callbacks.EarlyStopping("val_loss", patience=8, restore_best_weights=True)
runs = {
    "no remedy": (network(), []),
    "dropout": (network(dropout=options.dropout), []),
    "augmentation": (network(augmentation=moves), []),
    "early stopping": (network(), [stop]),
}
histories, rows = {}, []
for name, (model, stops) in runs.items():
    done = model.fit(*few, 8, options.epochs, verbose=0, callbacks=stops, validation_data=valid)
    histories[name], loss = done.history, model.evaluate(*unseen, verbose=0)[0]
    rows.append([name, len(done.epoch), accuracy(model, unseen), loss])
table(["", "epochs", "accuracy on new images", "loss there"], rows)

# %% tags=["hide-input"]
figure = Plot(8.5, 4)
panels = figure.subplots(2, len(runs), sharex=True, sharey="row")
for (name, history), column in zip(histories.items(), panels.T, strict=True):
    for axes, measure in zip(column, ("loss", "accuracy"), strict=True):
        epochs = np.arange(len(history[measure])) + 1
        axes.plot(epochs, history[measure], label="training")
        axes.plot(epochs, history[f"val_{measure}"], "--", label="validation")
        axes.set(xlabel="epoch", ylabel=measure, title=name if measure == "loss" else "")
        axes.grid(alpha=0.25)
        axes.label_outer()
panels[0, 0].legend()
show(figure, options.out / "remedies.png")

# %% [markdown]
r"""
The left column is the picture of overfitting: training loss falls to zero while validation loss
climbs. Dropout delays that, but it cannot supply what the images lack. Early stopping ends the
false confidence, so its loss is lower, though its accuracy need not be higher. Augmentation helps
most, because it tells the network something true: a ball is a ball wherever it is.

## A leak

Curves reveal overfitting only if the validation images are really new. Suppose that your images are
frames of videos, so that each has several near-copies. If you split the frames at random, nearly
every validation frame has a twin in training, and learning by heart scores well. That is a
**leak**. We make 6 slightly shaken frames from each of 60 photos, and split them in two ways.
"""

# %%
source = np.repeat(np.arange(60), 6)  # which photo each frame comes from
shake = layers.RandomTranslation(0.03, 0.03, seed=3)
frames, labels = np.asarray(shake(valid[0][source], training=True)), valid[1][source]
splits = {"frames at random": rng.permutation(len(source)) < 120, "whole photos": source >= 40}

rows = []
for name, held_out in splits.items():
    model = network()
    model.fit(frames[~held_out], labels[~held_out], batch_size=8, epochs=15, verbose=0)
    leaked = np.isin(source[held_out], source[~held_out]).mean()
    claimed = accuracy(model, (frames[held_out], labels[held_out]), groups=source[held_out])
    rows.append([name, f"{leaked:.0%}", claimed, accuracy(model, unseen)])
table(["held out", "with a twin", "validation says", "new images say"], rows)

captions = ["validation" if one else "training" for one in splits["frames at random"][:12]]
show(plot_images(frames[:12], captions, columns=6), options.out / "leak.png")

# %% [markdown]
r"""
The leaky score is high, its interval is narrow, and it is wrong. Split by whatever will be new when
the model is used: by video, by day, by patient. And split *before* you augment, or the augmented
copies leak in the same way.

## A shortcut

Suppose now that every ball was photographed at dusk, and every empty pitch at noon. The split is
honest, and no image has a twin.
"""


# %%
def at_dusk(data: Data, label: int) -> Data:
    images, labels = data
    return np.where(labels[:, None, None, None] == label, images // 2, images), labels


train, model = at_dusk(few, label=1), network()
model.fit(*train, batch_size=8, epochs=15, verbose=0)
rows = [
    ["validation, collected the same way", accuracy(model, at_dusk(valid, label=1))],
    ["new images, all at noon", accuracy(model, unseen)],
    ["new images, empty pitches at dusk", accuracy(model, at_dusk(unseen, label=0))],
]
table(["", "accuracy"], rows)

shown = np.argsort(train[1][:12], kind="stable")
captions = [BALL_CLASSES[label] for label in train[1][shown]]
show(plot_images(train[0][shown], captions, columns=6), options.out / "shortcut.png")

# %% [markdown]
r"""
The network has become a light meter. Anything but the subject that gives the label away is a
**shortcut**, and no split can reveal it, since it holds in validation too. Only images from another
source will, or a good look at the data. [`minidl check`](../docs/your-photos.md) looks for both
near-copies and shortcuts in your own photos.

## Questions

**1.** With no remedy, validation loss keeps rising while validation accuracy stays level. How can
both be true?

<details><summary>Answer</summary>

The network gives the same answers with more and more confidence. Accuracy does not see that, but
the loss of each wrong answer keeps growing.

</details>

**2.** Flipping is safe for balls. Name a task where it is not.

<details><summary>Answer</summary>

Telling the letter b from d, or a left turn from a right turn. An augmentation is a claim that some
change does not affect the label, and you have to know that the claim is true.

</details>

**3.** Both splits of the frames hold out 120 of them. Why is the honest one's interval so wide?

<details><summary>Answer</summary>

Its frames come from only 20 photos, and the frames of one photo tend to be right or wrong together.
It is the number of independent samples that counts.

</details>

**4.** On the last row, the shortcut model is far worse than a coin. What does that prove?

<details><summary>Answer</summary>

That it follows a rule, and that the rule is about the light. A model that knew nothing would still
get half of them right.

</details>

## Things to try

- Run with `--images 5`, then `--images 200`. How many images does augmentation seem to be worth?
- Run with `--dropout 0.8` and three seeds. Is any difference larger than that between the seeds?
- Add weight decay to the dense layers, and try several strengths.
- Give the shortcut model `augmentation=[layers.RandomBrightness(0.5)]`. Is that enough?
- Make the dusk fainter, with `images // 10 * 9`. How slight can a shortcut be and still be taken?

Next, [chapter 8](deep_networks.py) meets the three parts from which large networks are built.
"""
