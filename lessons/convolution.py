# %% [markdown]
r"""
# 5. Convolution

In [chapter 1](prototype_baseline.py), moving a digit by one pixel ruined the score. A dense layer
has the same weakness. It has separate weights for each pixel, so what it learns about one corner of
a picture tells it nothing about another. How can a layer learn a pattern once, and find it
anywhere?

By making the layer small, and using it at every place.
"""

# %%
import numpy as np

import minidl
from lessons.support.drawings import diagram, number_grids
from lessons.support.options import begin
from lessons.support.samples import model_and_picture, photo
from lessons.support.showing import show, slider, table
from minidl import layers
from minidl.workflow.plots import plot_images

options = begin("convolution")

# %% [markdown]
r"""
## A kernel slides over an image

Take a small grid of weights, the **kernel**, and lay it on the image. The part of the image that it
covers is the **window**. Multiply cell by cell, and add up. That is one number of the output. Then
move the window by one pixel, and do it again:

$$y_{r,c} = \sum_{i,j} x_{r+i,\,c+j}\;K_{i,j}$$

This is a **convolution**. (Mathematicians turn the kernel round first. As its weights are learned,
that makes no difference, and deep learning does not bother.) Our kernel takes the window's right
column minus its left column.
"""

# %%
image = np.array([[1, 1, 1, 9, 9], [1, 1, 1, 9, 9], [1, 1, 1, 9, 9], [1, 1, 1, 1, 1]])
kernel = np.array([[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]])

output = np.zeros((2, 3), int)  # the window fits in 2 places down and 3 across
for r, c in np.ndindex(output.shape):
    output[r, c] = (image[r : r + 3, c : c + 3] * kernel).sum()
print(output)

# %% tags=["hide-input"]
frames, so_far = {}, np.full(output.shape, np.nan)
for r, c in np.ndindex(output.shape):
    so_far[r, c] = output[r, c]
    products = image[r : r + 3, c : c + 3] * kernel
    grids = {"image": image, "kernel": kernel, "products": products, "output": so_far.copy()}
    frames[r, c] = number_grids(grids, {"image": (r, c, 3, 3), "output": (r, c, 1, 1)})
slider("the window's place", frames, options.out / "sliding.gif", start=1)

# %% [markdown]
r"""
The output is 0 on flat ground, and 24 where dark meets bright along the window's whole height. It
is a map of where the image has an upright edge, and is called a **feature map**. Move the edge, and
the 24 moves with it.

## Channels and filters

A colour image has three numbers at each pixel, its **channels**. A **filter** has a kernel for each
channel, and adds up over all of them, with one bias. A layer has many filters, and each makes one
feature map. Those maps are the channels of the next layer's input.

| Array | Shape |
|---|---|
| Input $x$ | (batch, height, width, channels) |
| Kernel $K$ | (rows, columns, channels, filters) |
| Output $y$ | (batch, new height, new width, filters) |

Here is a second way to read the formula. Fix one cell $(i, j)$ of the window. As the window visits
every place, that cell visits a block of the image as large as the output, shifted down by $i$ and
right by $j$. At each pixel of the block, the channels are multiplied by $K_{i,j}$, which is a
matrix of shape (channels, filters). That is a dense layer, applied to every pixel. So **a 3×3
convolution is nine dense layers on nine shifted slices, added up**, and Python has to loop only
over the nine cells. With one channel and one filter, each of the nine matrices is a single number:
"""

# %% tags=["hide-input"]
frames, total = {}, np.zeros((2, 3))
for i, j in np.ndindex(3, 3):
    share = image[i : i + 2, j : j + 3] * kernel[i, j]
    total = total + share
    grids = {"image": image, "kernel": kernel, "slice × weight": share, "sum so far": total}
    frames[i, j] = number_grids(grids, {"image": (i, j, 2, 3), "kernel": (i, j, 1, 1)})
slider("the kernel's cell", frames, options.out / "slices.gif", start=2)

# %% [markdown]
r"""
After the ninth cell, the sum is the same output as before.

## Padding and stride

Without help the output is smaller than the input, and pixels at the border are in few windows.
**Padding** surrounds the image with $p$ rows and columns of zeros. The **stride** $s$ is how far
the window moves each time, and a stride of 2 halves the picture. With $\tilde{x}$ for the padded
image, and the sum over channels written as a matrix product:

$$y_{r,c} = b + \sum_{i,j} \tilde{x}_{rs+i,\;cs+j}\;K_{i,j}$$

How large is the output? A side of $n$ pixels becomes $n + 2p$. A window of $k$ can start anywhere
from 0 to $n + 2p - k$, and we take every $s$-th start, counting the one at 0:

$$n_\text{out} = \left\lfloor \frac{n + 2p - k}{s} \right\rfloor + 1$$

Work this out for the height and the width separately. The brackets $\lfloor\ \rfloor$ round down,
as `//` does, which means that a last row or column may be left unread. The cell $i$ now visits the
rows $i,\ i + s,\ i + 2s, \dots$ of the padded image, $n_\text{out}$ of them, which is a slice with
a step. `np.pad` adds the zeros. It pads every axis unless it is given a pair (before, after) for
each, and the batch and the channels must get (0, 0).
"""

# %% tags=["hide-input"]
padded = np.pad(image, 1)
strided = np.array([[(padded[r:, c:][:3, :3] * kernel).sum() for c in (0, 2, 4)] for r in (0, 2)])
frames = {
    (r, c): number_grids(
        {"padded by 1": padded, "kernel": kernel, "output, stride 2": strided},
        {"padded by 1": (2 * r, 2 * c, 3, 3), "output, stride 2": (r, c, 1, 1)},
    )
    for r, c in np.ndindex(strided.shape)
}
slider("the window's place", frames, options.out / "stride.gif")

# %% [markdown]
r"""
Notice the large negative numbers on the right. To this kernel, the padding is an edge too.

Keras and minidl name two amounts of padding. `"valid"` is none. `"same"` is just enough for
$n / s$ outputs, rounded up. The last window starts at $(n_\text{out} - 1)\,s$ and is $k$ wide, so
that takes $(n_\text{out} - 1)\,s + k - n$ zeros in all, or none if that is negative. If the number
is odd, the extra zero goes at the bottom or the right.
"""

# %%
rows = []
for k, s, padding in [(3, 1, "valid"), (3, 1, "same"), (5, 1, "valid"), (3, 2, "valid")]:
    layer = layers.Conv2D(16, k, strides=s, padding=padding)
    rows.append([padding, k, s, layer(minidl.Input((64, 64, 3))).shape[1:], layer.count_params()])
table(["padding", "kernel", "stride", "output for (64, 64, 3)", "weights"], rows)

# %% [markdown]
r"""
Sixteen 3×3 filters on three channels have 3 · 3 · 3 · 16 + 16 = 448 weights, however large the
image is.

## The backward pass

Ask the question of [chapter 3](backprop.py): which outputs does each number touch?

**A weight** is used at every place of every image. So, just as in a dense layer, its gradient adds
up input times $dy$, and now each place counts as a sample. With $n$ now for the image's number in
the batch, $a$ for the channel and $f$ for the filter:

$$dK_{i,j,a,f} = \sum_{n,r,c} \tilde{x}_{n,\,rs+i,\,cs+j,\,a}\;dy_{n,r,c,f} \qquad
db_f = \sum_{n,r,c} dy_{n,r,c,f}$$

If you reshape the cell's slice and $dy$ to matrices with one row for each place, the first sum is
the dense layer's $X^\top dY$.

**A pixel** is read by every window that covers it. Each cell of the window hands the dense layer's
$dY\,W^\top$ back to the slice that it read:

$$d\tilde{x}_{rs+i,\;cs+j} \mathrel{+}= dy_{r,c}\;K_{i,j}^\top$$

The slices overlap, so start from zeros and *add*. To assign would keep only the last path to each
pixel. At the end cut the padding off again, since those zeros were never part of the input.

Below, $dy$ is 1 at two outputs and 0 at the others. Then $dK$ is the sum of their two windows, and
$dx$ is two copies of the kernel, stamped where those windows were.
"""

# %%
layer = layers.Conv2D(1, 3, use_bias=False)
layer.build((None, 4, 5, 1))
layer.set_weights([kernel[:, :, None, None]])

y, backward = layer.forward(image[None, :, :, None].astype("float32"), training=True)
dy = np.array([[0, 1, 0], [0, 0, 1]], "float32")
dx = backward(dy[None, :, :, None])
grids = {"y": y.squeeze(), "dy": dy, "dK": layer.kernel.grad.squeeze(), "dx": dx.squeeze()}
show(number_grids(grids), options.out / "backward.png")

# %% [markdown]
r"""
## Pooling

Often it matters that a pattern is there, and not exactly where. **Max pooling** cuts each feature
map into 2×2 squares and keeps the largest number of each. It has no weights, and it treats every
channel by itself. An odd last row or column is dropped.

A nudge to the winner of a square moves the output by as much, and a nudge to a loser does nothing.
So the winner gets the whole of $dy$, and the others, like any dropped pixels, get zero. If several
tie, only one may have it, or the gradient would be counted twice. We give it to the first in
reading order, which is the one that `argmax` picks.
"""

# %%
x = np.array([[1, 3, 2, 1], [2, 0, 1, 8], [5, 5, 0, 2], [4, 1, 7, 3]], "float32")
y, backward = layers.MaxPooling2D().forward(x[None, :, :, None], training=True)
dy = np.array([[10, 20], [30, 40]], "float32")
grids = {"x": x, "y": y.squeeze(), "dy": dy, "dx": backward(dy[None, :, :, None]).squeeze()}
show(number_grids(grids, {"x": (2, 0, 2, 2), "dx": (2, 0, 2, 2)}), options.out / "pooling.png")

# %% [markdown]
r"""
## The receptive field

A 3×3 kernel sees three pixels across. How can a network of them recognise something large? The
second layer's window covers three outputs of the first, and each of those saw three pixels, so
together they see five. The part of the image that can affect one output is its **receptive field**.
"""

# %% tags=["hide-input"]
levels = {"x": range(5), "h": range(1, 4), "y": range(2, 3)}  # pixels, first and second layer
places = {
    f"{name}{at}": (0.8 * at, 0.7 * up) for up, name in enumerate(levels) for at in levels[name]
}
arrows = [(f"x{at + by}", f"h{at}") for at in levels["h"] for by in (-1, 0, 1)]
arrows += [(f"h{at}", "y2") for at in levels["h"]]
show(diagram(places, arrows), options.out / "receptive_field.png")

# %% [markdown]
r"""
To work it out, keep track of the *jump*: how many pixels of the image lie between neighbouring
outputs. It starts at 1. A window of $k$ widens the field by $k - 1$ jumps, and a stride multiplies
the jump.
"""

# %%
field, jump, rows = 1, 1, []
for name, k, s in [("3×3 convolution", 3, 1), ("2×2 pooling", 2, 2)] * 3:
    field, jump = field + (k - 1) * jump, jump * s
    rows.append([name, field, jump])
table(["after", "receptive field", "jump"], rows)

# %% [markdown]
r"""
Three convolutions alone would see seven pixels. With pooling between them, the third sees 18.

## Experiment: can a kernel be learned?

We chose the edge kernel by hand. In a network nobody does. Let us hide that kernel, show a layer of
random weights only a photo and its edge map, and let gradient descent lower the squared error. Then
we do the same with random noise in place of the photo. Which is the better teacher?

(The photo comes with scikit-learn. It is by danielbuechele on Flickr, under CC BY 2.0.)
"""

# %%
grey = photo("china", (80, 120)).mean(axis=2, dtype="float32")
teachers = {"photo": (grey - grey.mean()) / grey.std()}
teachers["noise"] = np.random.default_rng(options.seed).standard_normal(grey.shape, "float32")

pictures = {"photo": grey, "its edges": layer(teachers["photo"][None, :, :, None])[0]}
learned, rows = {}, []
for name, picture in teachers.items():
    x = picture[None, :, :, None]
    wanted, pupil = layer(x), layers.Conv2D(1, 3, use_bias=False)
    pupil.build(x.shape)
    optimizer = minidl.optimizers.SGD(0.1)
    for _ in range(200):
        y, backward = pupil.forward(x, training=True)
        backward(2 * (y - wanted) / y.size)
        optimizer.step(pupil.weights)
    learned[f"from the {name}"] = pupil.kernel.numpy().squeeze()
    pictures[f"learned from\nthe {name}"] = pupil(teachers["photo"][None, :, :, None])[0]
    rows.append([name, f"{np.mean((y - wanted) ** 2) / np.mean(wanted**2):.1%}"])
table(["teacher", "error that is left"], rows)
show(number_grids({"hidden kernel": kernel} | learned), options.out / "filters.png")
show(plot_images(list(pictures.values()), list(pictures), size=2), options.out / "edges.png")

# %% [markdown]
r"""
Both pupils find the edges of the photo. But only the one taught by noise has the kernel exactly. In
a photo, neighbouring pixels are nearly equal, so weight can be moved from one cell to the next with
hardly any change in the output. The loss is a valley like that of [chapter 2](gradient_descent.py),
with an almost level floor, and along that floor the random start lingers. Noise has no such
likeness between neighbours.

So a filter can do its job well and still look untidy. In a small network on an easy task, the
filters look much like the noise that they began as, and their outputs tell you more.
[Chapter 9](shot_classifier.py) shows filters that were trained on a million photos.

## Inside a trained network

Here are the feature maps of a network that tells whether a picture holds a ball. It is the one that
you save in [chapter 6](ball_cnn.py), if you have been there, and otherwise a quick stand-in.
"""

# %%
model, picture = model_and_picture(options)
convolutions = [one for one in model.layers if isinstance(one, layers.Conv2D)][:4]

sheet, captions, rows = [], [], []
for depth, one in enumerate(convolutions, start=1):
    # A model that ends at an inner layer shares its weights, and shows what that layer sees.
    maps = minidl.Model(model.input, one.output).predict(picture[None], verbose=0)[0]
    liveliest = np.resize(np.argsort(-maps.std(axis=(0, 1))), 5)
    sheet += [picture, *(maps[:, :, number] for number in liveliest)]
    captions += ["input", *(f"layer {depth}, map {number}" for number in liveliest)]
    rows.append([depth, one.kernel.shape, maps.shape])
table(["layer", "kernel", "feature maps"], rows)
show(plot_images(sheet, captions, columns=6), options.out / "feature_maps.png")

# %% [markdown]
r"""
A map is bright where its filter finds its pattern. The first layer answers to brightness, colour
and edges. Each later one has a wider receptive field, so its maps are coarser and can answer to
whole shapes.

## Questions

**1.** Which kernel finds level edges? What does ours give where bright meets dark, and what does a
ReLU make of that?

<details><summary>Answer</summary>

The transpose of ours. Where the bright side is on the left, ours gives a negative number, which a
ReLU turns to zero. So a network needs one filter for each direction of an edge.

</details>

**2.** An image of 7 rows and 10 columns meets a 3×3 kernel, with a stride of 2 and a padding of 1.
How large is the output? Is any padding never read?

<details><summary>Answer</summary>

It has $\lfloor 6 / 2 \rfloor + 1 = 4$ rows and $\lfloor 9 / 2 \rfloor + 1 = 5$ columns. The last
window starts at column 8 of the 12 padded ones, counting from 0, so the right padding is not read.

</details>

**3.** A blur computes $y_c = (x_c + x_{c+1}) / 2$. What is $dx_c$ for a pixel in the middle?

<details><summary>Answer</summary>

It touches two outputs, so $dx_c = (dy_{c-1} + dy_c) / 2$. The pixels at the two ends touch only
one. Code that assigns where it should add is therefore right at the ends and wrong everywhere else.

</details>

**4.** Two 3×3 layers see as far as one 5×5 layer. With $C$ channels throughout, which has fewer
weights?

<details><summary>Answer</summary>

The two small ones, with $18\,C^2$ against $25\,C^2$. They also have one more activation between
them. This is why most networks use 3×3 kernels.

</details>

## Things to try

- Put other kernels into the first example: all ones, or a single 1 in a corner. Predict the output.
- Give the pupils 5000 steps. Does the photo's pupil get there in the end? Try Adam.
- Look into your own model and picture, with `--model` and `--image`.

Next, [chapter 6](ball_cnn.py) puts these layers to work.
"""
