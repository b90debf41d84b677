# %% [markdown]
r"""
# 12. Finding the ball in a whole frame

The network of [chapter 6](ball_cnn.py) tells whether a crop holds a ball, and is nearly always
right. But somebody had to cut that crop out. What we want to know is *where* the ball is in a whole
frame, which is called **detection**. Can we simply try every crop?

This short chapter needs only chapters 5 and 6.
"""

# %%
import numpy as np
from scipy.ndimage import maximum_filter

import minidl
from lessons.support.options import begin
from lessons.support.showing import show, table
from minidl import layers
from minidl.data.synthetic.pitches import draw_frame
from minidl.workflow.plots import Plot

options = begin("find_the_ball")
rng = np.random.default_rng(options.seed)

# %% [markdown]
r"""
## A good score on crops

Each drawn frame has one ball, and players with round heads and white boots. From each frame we cut
four crops with the ball in the middle, and four from anywhere else.
"""

# %%
SIDE, STEP = 38, 8


def frames(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each frame, with a border so that a crop fits anywhere, and its ball's (x, y)."""
    border = [(SIDE // 2, SIDE // 2)] * 2 + [(0, 0)]
    drawn = [draw_frame(rng) for _ in range(count)]
    return [
        (np.pad(pixels, border, "edge"), (box[0, :2] + box[0, 2:]) / 2) for pixels, box in drawn
    ]


def crop(frame: np.ndarray, place: np.ndarray) -> np.ndarray:
    x, y = place.astype(int)
    return frame[y : y + SIDE, x : x + SIDE]  # the border puts (x, y) in its middle


def crops(some: list[tuple[np.ndarray, np.ndarray]]) -> tuple[list[np.ndarray], list[int]]:
    images, labels = [], []
    for frame, ball in some:
        near = ball + rng.uniform(-STEP / 2, STEP / 2, (4, 2))
        anywhere = rng.uniform(0, np.subtract(frame.shape[1::-1], SIDE), (4, 2))
        for place in (*near, *anywhere):
            images.append(crop(frame, place))
            labels.append(int(np.abs(place - ball).max() <= STEP / 2))
    return images, labels


train, valid = frames(120), frames(40)
images, labels = crops(train)

# %% [markdown]
r"""
The network is chapter 6's, with one change. After three blocks a crop is a 3×3 map. `Flatten` and
`Dense(64)` would give each of its numbers a weight of its own, and so does a convolution with a 3×3
kernel. So we write both dense layers as convolutions. A network with no dense layer is **fully
convolutional**, and we need not tell it the size of its input.
"""

# %%
model = minidl.Sequential([minidl.Input((None, None, 3)), layers.Rescaling(1 / 127.5, -1)])
for filters in (16, 32, 32):  # 38 → 18 → 8 → 3
    model.add(layers.Conv2D(filters, 3, activation="relu"))
    model.add(layers.MaxPooling2D())
model.add(layers.Conv2D(64, 3, activation="relu"))  # in place of Flatten and Dense(64)
model.add(layers.Conv2D(1, 1, activation="sigmoid"))  # in place of Dense(1)
model.compile("adam", "binary_crossentropy")


def learn() -> None:
    model.fit(np.array(images), np.reshape(labels, (-1, 1, 1, 1)), epochs=options.epochs, verbose=0)


def crop_accuracy() -> float:
    return float(np.mean((model.predict(x_valid, verbose=0).ravel() > 0.5) == y_valid))


x_valid, y_valid = map(np.array, crops(valid))
learn()
print(f"Accuracy on validation crops: {crop_accuracy():.3f}")

# %% [markdown]
r"""
## Every crop at once

Give this network a whole frame, and it gives a map of probabilities. Three poolings have each
halved the picture, so neighbours in the map are the answers for crops 8 pixels apart. Those crops
overlap, and the convolutions do the shared work only once.
"""

# %%
frame, ball = valid[0]
heat = model.predict(frame[None], verbose=0)[0, :, :, 0]
alone = model.predict(crop(frame, STEP * np.array([20, 10]))[None], verbose=0).item()
print(f"The map has {heat.shape[0]} × {heat.shape[1]} = {heat.size} answers.")
print(f"Row 10, column 20 is {heat[10, 20]:.5f}. That crop alone gives {alone:.5f}.")

# %% [markdown]
r"""
One ball lights up several neighbours, so we keep only the **peaks**: places above 0.5 that no
neighbour beats. Each is a **find**. A find is a *hit* if it is within a ball's width of the ball,
and otherwise a *false find*. Guess how many false finds a frame will have.
"""


# %%
def finds(frame: np.ndarray) -> np.ndarray:
    """The (x, y) of each peak, best first."""
    heat = model.predict(frame[None], verbose=0)[0, :, :, 0]
    rows, columns = np.nonzero((heat > 0.5) & (heat == maximum_filter(heat, 3)))
    return STEP * np.column_stack([columns, rows])[np.argsort(-heat[rows, columns])]


def is_false(places: np.ndarray, ball: np.ndarray) -> np.ndarray:
    return np.linalg.norm(places - ball, axis=1) > 11


def scores() -> list[float]:
    false = [is_false(finds(frame), ball) for frame, ball in valid]
    first_is_right = [len(one) > 0 and not one[0] for one in false]
    return [crop_accuracy(), sum(first_is_right) / len(valid), sum(map(sum, false)) / len(valid)]


COLUMNS = ["network", "accuracy on crops", "first find is right", "false finds a frame"]
results, before = [["trained on crops", *scores()]], finds(frame)
table(COLUMNS, results)

# %% [markdown]
r"""
Why so many? Half of the validation crops held a ball, but of a frame's 1,372 crops only one or two
do. A network that is wrong on one empty crop in a hundred is wrong over ten times in each of these
small frames, and over three hundred times in a frame of 1920×1080. And most crops from *anywhere*
are plain grass, so the network has hardly met a boot.

## Learning from its own mistakes

We need crops that look like a ball and are not one, and the network has just shown us where they
are. Search the *training* frames, add each false find with the label 0, and train again. This is
**hard negative mining**.
"""

# %%
for number in range(1, options.rounds + 1):
    for picture, centre in train:
        places = finds(picture)
        mistakes = places[is_false(places, centre)][:5]
        images += [crop(picture, place) for place in mistakes]
        labels += [0] * len(mistakes)
    learn()
    results.append([f"after round {number}", *scores()])
table(COLUMNS, results)

# %% tags=["hide-input"]
figure = Plot(9, 2.9)
shown = {"trained on crops": before, "after mining": finds(frame)}
for axes, (name, places) in zip(figure.subplots(1, 2), shown.items(), strict=True):
    axes.imshow(frame[SIDE // 2 : -SIDE // 2, SIDE // 2 : -SIDE // 2])
    colours = ["red" if false else "cyan" for false in is_false(places, ball)]
    axes.scatter(*places.T, s=220, facecolors="none", edgecolors=colours, linewidths=2)
    axes.set_title(name)
    axes.set_axis_off()
show(figure, options.out / "finds.png")

# %% [markdown]
r"""
The accuracy on crops hardly moved, while most of the false finds went away. That score could not
tell a useless finder from a good one. Score a model on the task that it is for.

`minidl train EXPORT --find ball` does all this on your own labelled frames. Real matches are
harder than drawn ones, so it adds two ideas. It cuts balls out and pastes them at other players'
feet, to have more examples. And it takes a second look at each peak, mirrored and zoomed, since a
boot seldom looks like a ball in every view. [Finding a small object](../docs/finding.md) has the
rest, and its results.

## Questions

**1.** Why not shrink the whole frame to 64×64 pixels, and give it to chapter 6's network?

<details><summary>Answer</summary>

A frame 1920 pixels wide shrinks 30 times, and a ball of 11 pixels becomes a third of one pixel.
There is nothing left to see. Nor would the answer say where the ball is.

</details>

**2.** Why must the false finds come from the training frames?

<details><summary>Answer</summary>

They become training data. If they came from the validation frames, the network would be scored on
the very boots that it had been taught to ignore.

</details>

**3.** Whoever labelled the frames overlooked some balls. What does mining do with those?

<details><summary>Answer</summary>

The network finds them, they count as false finds, and it is trained to call them "no ball". Mining
seeks out wrong labels, so look at the strongest false finds before you trust it.

</details>

## Things to try

- Raise the threshold in `finds` from 0.5 to 0.9. What happens to the hits, and to the false finds?
- In place of mining, cut forty crops from anywhere in each frame. Does that work as well?

That is the end of the chapters. You have now met the main ideas of the library, and
[One batch through the source](../docs/one-batch.md) shows where they live.
"""
