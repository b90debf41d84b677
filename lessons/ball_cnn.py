# %% [markdown]
r"""
# 6. Ball or no ball: a convolutional network

Here is a **crop**, a small square cut from a picture of a football pitch. Is there a ball in it?
The ball comes in many places and sizes, and there are white lines and white shirts to mistake for
it.

This chapter is one whole project, in the order in which you would do your own: look at the data,
set a baseline, build a network, train it, score it, save it, and find out what it has learned.
"""

# %%
import numpy as np

import minidl
from lessons.support.drawings import in_a_row
from lessons.support.options import begin
from lessons.support.samples import describe, load_crops, save_held_out
from lessons.support.showing import show, table
from minidl import layers
from minidl.workflow.curves import read_curves
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.plots import Plot, plot_curves, plot_images
from minidl.workflow.prototype import PrototypeClassifier

options = begin("ball_cnn")

# %% [markdown]
r"""
## The data

Each crop is 64×64 pixels, with three channels from 0 to 255. The label is 0 for no ball and 1 for a
ball. The crops are drawn by a program, unless you give `--data` real ones. The test split is put
aside, and this script never scores it.
"""

# %%
crops = load_crops(options)
describe(crops)
classes = crops.class_names
x_train, y_train = crops.arrays("train")
x_valid, y_valid = crops.arrays("validation")

mixed = np.random.default_rng(options.seed).permutation(len(y_train))
shown = np.concatenate([mixed[y_train[mixed] == label][:6] for label in (1, 0)])
sheet = plot_images(x_train[shown], [classes[label] for label in y_train[shown]], columns=6)
show(sheet, options.out / "sample_crops.png")

# %% [markdown]
r"""
## The score to beat

The prototypes of [chapter 1](prototype_baseline.py) did well on centred digits.
"""

# %%
baseline = PrototypeClassifier(x_train, y_train)
print("Prototype baseline:", Evaluation(y_valid, baseline.predict(x_valid), classes).headline())
show(plot_images(baseline.prototypes, classes), options.out / "prototypes.png")

# %% [markdown]
r"""
Here they do little better than a coin. The mean of balls in many places is a pale smear, which
looks like no ball at all.

## The network

`Rescaling` first brings the pixels into the range from 0 to 1, for which the first weights are
made. A **convolutional network**, or CNN, then repeats one block: a convolution to find patterns, a
ReLU, and pooling to halve the picture. As the maps get smaller we can afford more of them.

At the end, `Flatten` lays the last maps out as one long row, and dense layers turn that into an
answer. `Flatten` only moves numbers, so its backward pass moves them back: it reshapes $dy$ to the
shape of $x$.
"""

# %%
model = minidl.Sequential([minidl.Input((64, 64, 3)), layers.Rescaling(1 / 255)])
for filters in options.filters:  # 16, 32 and 64
    model.add(layers.Conv2D(filters, 3, activation="relu"))
    model.add(layers.MaxPooling2D())
model.add(layers.Flatten())  # (batch, 6, 6, 64) → (batch, 2304)
model.add(layers.Dense(64, activation="relu"))
if options.dropout:
    model.add(layers.Dropout(options.dropout))
model.add(layers.Dense(1, activation="sigmoid"))  # the probability of a ball
model.summary()

# %% tags=["hide-input"]
ends = [one for one in model.layers if isinstance(one, layers.MaxPooling2D | layers.Dense)]
boxes = ["crop\n64×64×3"]
for at, one in enumerate(ends, start=1):
    kind = "dense" if isinstance(one, layers.Dense) else f"block {at}"
    boxes.append(f"{kind}\n{'×'.join(map(str, one.output.shape[1:]))}")
show(in_a_row(boxes, gap=1.2), options.out / "network.png")

# %% [markdown]
r"""
Check the table against [chapter 5](convolution.py). The first convolution takes 64 to 62, and
pooling takes that to 31. The second has 3 · 3 · 16 · 32 + 32 = 4,640 weights. Of the 171,169
weights in all, 147,520 are in the first dense layer.

## A loss for yes or no

With two classes, one logit is enough. Fix the logit of "no ball" at 0, and softmax gives the ball
the probability $p = e^z / (e^z + 1) = 1 / (1 + e^{-z})$, which is the sigmoid. For a label $y$ of 0
or 1, the cross-entropy becomes the **binary cross-entropy**:

$$L = -y \ln p - (1 - y) \ln (1 - p)$$

One of the two terms is always zero, and the other is $-\ln$ of the true class's probability. The
slope of $L$ in $p$ is $-y / p + (1 - y) / (1 - p) = (p - y) / (p\,(1 - p))$, and the sigmoid's
slope is $p\,(1 - p)$. Their product is the same simple gradient that we met in
[chapter 2](gradient_descent.py):

$$\frac{\partial L}{\partial z} = p - y$$

Why not use the squared error, $(p - y)^2$? Its gradient keeps the sigmoid's slope as a factor.
Compare the two for a crop that does hold a ball:
"""

# %%
z = np.array([-6.0, -2.0, 0.0, 2.0])
p = 1 / (1 + np.exp(-z))
cases = zip(z, p, -np.log(p), p - 1, 2 * (p - 1) * p * (1 - p), strict=True)
table(["logit", "p", "cross-entropy", "its gradient", "squared error's gradient"], cases)

# %% [markdown]
r"""
In the first row the model is sure and wrong. Cross-entropy pushes with 0.998, nearly as hard as it
can. The squared error pushes with 0.005, and would leave the worst mistakes alone.

## Training

We train with Adam, in batches of 32, and `fit` runs the loop of [chapter 3](backprop.py).
After each epoch it scores the validation crops, which it never trains on. A **callback** is an
object that `fit` calls at such moments. Ours keeps the weights of the best epoch. (`EarlyStopping`
can also end the training after `patience` epochs with no gain. We set that so high that it never
does.)
"""

# %%
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])
keep_best = minidl.callbacks.EarlyStopping(
    "val_accuracy", patience=options.epochs, restore_best_weights=True
)
history = model.fit(
    crops.dataset("train", batch_size=32),
    validation_data=crops.dataset("validation"),
    epochs=options.epochs,
    callbacks=[keep_best],
    verbose=2,
)
show(plot_curves(history), options.out / "training_curves.png")

# %% [markdown]
r"""
These are the **learning curves**. Read them before you read the score.

| What you see | What it means |
|---|---|
| Both losses fall | It is learning |
| Training loss falls while validation loss rises | **Overfitting**: it learns the crops by heart |
| Training accuracy stays low | **Underfitting**: too small a model, or too little training |
| Validation is all but perfect | An easy task, or a fault from [chapter 7](overfitting.py) |

## The result

We save the model, read it back, and score what was read. That way the score belongs to the file.
"""

# %%
model.save(options.out / "model.keras")
save_held_out(crops, options.out)  # for `minidl evaluate`, below
reloaded = minidl.models.load_model(options.out / "model.keras")

probabilities = reloaded.predict(x_valid, verbose=0)
scores = Evaluation(y_valid, probabilities, classes, crops.groups_of("validation"))
print("Validation:", scores.headline(), *crops.caveats.get("validation", []))
print(scores.confusion_table())
print(read_curves(history, chance=np.bincount(y_valid).max() / len(y_valid)).text)

n = y_valid.argmax()  # the first crop with a ball
print(f"Prediction: {classes[scores.predicted[n]]}, with P(ball) = {probabilities[n, 0]:.3f}.")

# %% [markdown]
r"""
The network is far ahead of the baseline. Its score is a little hopeful, because we chose the epoch
by these same validation crops. When you have finished trying things, score the test split, once:

```sh
minidl evaluate runs/ball_cnn
```

## Experiment: does it find a ball anywhere?

We turned to convolution so that a pattern would be found in any place. Let us test that. We paint a
ball on plain grass, move it over the whole crop, and note the network's answer for each place. Then
we do the same with a white square.
"""

# %%
down, across = np.mgrid[:64, :64]
places = [(r, c) for r in range(2, 64, 4) for c in range(2, 64, 4)]
shapes = {
    "ball": [np.hypot(down - r, across - c) < 6 for r, c in places],
    "square": [np.maximum(abs(down - r), abs(across - c)) < 6 for r, c in places],
}
maps, rows = {}, []
for name, masks in shapes.items():
    painted = np.where(np.array(masks)[..., None], 235, [65, 130, 50]).astype("uint8")
    found = maps[name] = model.predict(painted, verbose=0).reshape(16, 16)
    rows.append([name, f"{found[4:12, 4:12].mean():.2f}", f"{found[1::13, 1::13].mean():.2f}"])
table(["P(ball) for a", "in the middle", "near a corner"], rows)

# %% tags=["hide-input"]
figure = Plot(7, 3)
for axes, (name, found) in zip(figure.subplots(1, 2), maps.items(), strict=True):
    drawn = axes.imshow(found, vmin=0, vmax=1, extent=(0, 64, 64, 0))
    axes.set_title(f"a {name} centred here")
figure.colorbar(drawn, ax=figure.axes, label="P(ball)")
show(figure, options.out / "places.png")

# %% [markdown]
r"""
Trained on the drawn crops, it misses a plain ball near a corner, and it takes a square for a ball.
The drawn balls are never centred near the border, and two things keep the network from carrying
over to there what it learned in the middle. The dense layer after `Flatten` has separate weights
for each place. And with no padding, no window of the last convolution is centred so far out. As for
the square, no crop ever held a small white one, so nothing asked the network to care about
roundness.

A network learns the simplest rule that fits its training data, and that need not be the rule that
you had in mind. The validation score cannot warn you, because its crops were drawn in the same way.

## Questions

**1.** Most of the weights are in the first dense layer. Is that where most of the arithmetic is?

<details><summary>Answer</summary>

No. A dense weight is used once for each crop. A weight of the second convolution is used at each of
29 · 29 places, so that layer does over twenty times as many multiplications.

</details>

**2.** How could you change the network so that it treats all places alike?

<details><summary>Answer</summary>

Replace `Flatten` by `GlobalMaxPooling2D`, which keeps only the largest number of each feature map.
The dense layer is then told whether a pattern was found, and not where. It also gets far smaller.
That alone does not reach the very corners: the convolutions need `padding="same"` to look there.

</details>

**3.** In a frame of a real match the ball is about 11 pixels wide, so its crop has to be enlarged
to 64×64, and looks blurred. What would the network learn if the crops without a ball were cut
larger, and so looked sharp?

<details><summary>Answer</summary>

That blurred means ball. It would score well on crops cut in that way, and be useless on others.
Both classes must go through exactly the same preparation.

</details>

## Things to try

- Make it underfit, with `--filters 1 1 1 --epochs 3`.
- Use one block, `--filters 16`. The network has more weights than before. Is it better?
- Make the two changes of question 2, one at a time, and look at the corners again.
- Remove the `Rescaling` layer, and watch the first epoch's loss.
- Compare three values of `--seed` before you believe a difference between two settings.
- Train on real frames: `--data football.zip` takes a YOLO export, or folders `ball/` and
  `no_ball/`. [Running the chapters](../docs/running-the-chapters.md#the-ball-cnn-on-real-frames)
  gives the results on one such set.
- Look for the ball in a whole frame. [Chapter 12](find_the_ball.py) needs nothing more than this.

Next, [chapter 7](overfitting.py) shows three ways in which a good score can be false.
"""
