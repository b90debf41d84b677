# %% [markdown]
r"""
# 8. Batch norm, residual and depthwise blocks

A deeper network can do all that a shallow one can, since its extra layers could simply pass their
input on. So it should fit its training data at least as well. Does it?

It does not, and for years that kept networks shallow. This chapter derives two inventions that
make depth trainable, and a third that makes it cheap.
"""

# %%
from itertools import pairwise

import numpy as np

import minidl
from lessons.support.drawings import chart, diagram
from lessons.support.options import begin
from lessons.support.samples import digits
from lessons.support.showing import show, table
from minidl import layers

options = begin("deep_networks")

# %% [markdown]
r"""
## Batch normalization

[Chapter 4](optimization.py) chose the first weights so that the signal keeps its size. But the
weights then move, and nothing holds the size in place. **Batch normalization** enforces it at every
step. Take one feature, which is one column of a batch of $N$ samples. Subtract its mean, and divide
by its standard deviation:

$$\mu = \frac{1}{N} \sum_n x_n \qquad
\sigma = \sqrt{\frac{1}{N} \sum_n (x_n - \mu)^2 + \epsilon} \qquad
\hat{x}_n = \frac{x_n - \mu}{\sigma}$$

The small $\epsilon$ prevents a division by zero. A mean of 0 and a deviation of 1 may not be what
the next layer wants, so each feature gets two weights, which start at $\gamma = 1$ and $\beta = 0$:

$$y_n = \gamma\,\hat{x}_n + \beta$$
"""

# %%
x = np.array([[1.0, 100], [3, 300], [5, 500], [7, 700]])  # four samples of two features
norm = layers.BatchNormalization(dtype="float64")
norm.build(x.shape)
y, backward = norm.forward(x, training=True)
print("mean:", x.mean(axis=0), " deviation:", x.std(axis=0))
print("y", y, sep="\n")

# %% [markdown]
r"""
The first column has the mean 4 and the deviation 2.236. The second is a hundred times larger, and
comes out the same.

When the model is used, there may be only one sample, and its answer should not depend on what else
is in the batch. So in training the layer also keeps moving averages of the mean and the variance,
and outside training it uses those. This, like dropout, is why `forward` is told `training`. In a
CNN each channel is one feature, and the mean runs over all places of all images. (The layer's
`momentum` is the share of the old averages that each step keeps, and is separate from the
optimizer's.)

### Its backward pass

Every sample of the column uses the same $\gamma$ and $\beta$, so their gradients add up over the
batch. Call the gradient at $\hat{x}$ simply $d$:

$$d\gamma = \sum_n dy_n\,\hat{x}_n \qquad d\beta = \sum_n dy_n \qquad d_n = \gamma\,dy_n$$

The input is harder, because $x_n$ reaches the output by three routes.
"""

# %% tags=["hide-input"]
hat, out = "(x − μ) / σ", "times γ, plus β"
places = {"x": (0, 0), "2. the mean μ": (1.6, 0.7), "3. the deviation σ": (1.6, -0.7)}
arrows = [pair for via in list(places)[1:] for pair in (("x", via), (via, hat))]
places |= {hat: (3.2, 0), out: (4.7, 0), "y": (5.8, 0)}
figure = diagram(places, [*arrows, ("x", hat, "1. directly"), (hat, out), (out, "y")])
show(figure, options.out / "routes.png")

# %% [markdown]
r"""
**1. Directly.** With $\mu$ and $\sigma$ held still, $\hat{x}_n$ has the slope $1 / \sigma$ in
$x_n$. This route gives $d_n / \sigma$.

**2. Through the mean.** $\mu$ has the slope $1 / N$ in $x_n$, and *every* $\hat{x}_k$ has the slope
$-1 / \sigma$ in $\mu$. Adding over $k$, this route gives $-\frac{1}{N} \sum_k d_k / \sigma$.

**3. Through the deviation.** $\sigma^2$ has the slope $2\,(x_n - \mu) / N$ in $x_n$. (The mean
moves too, but that adds nothing here, as the differences from the mean sum to zero.) Taking the
root multiplies a slope by $1 / (2\sigma)$, so $\sigma$ has the slope
$(x_n - \mu) / (N \sigma) = \hat{x}_n / N$ in $x_n$. Every $\hat{x}_k$ has the slope
$-(x_k - \mu) / \sigma^2 = -\hat{x}_k / \sigma$ in $\sigma$. Multiplying by $d_k$ and adding over
$k$, this route gives $-\hat{x}_n \frac{1}{N} \sum_k d_k\,\hat{x}_k / \sigma$.

Where paths meet, gradients add:

$$dx_n = \frac{1}{\sigma} \Big( d_n - \frac{1}{N} \sum_k d_k
- \hat{x}_n\,\frac{1}{N} \sum_k d_k\,\hat{x}_k \Big)$$

Try it on the first column, with a $dy$ that is 1 for the first sample and 0 for the others. Then
$\sum_k d_k$ is 1, and $\sum_k d_k\,\hat{x}_k$ is the first sample's $\hat{x}$.
"""

# %%
dy = np.zeros((4, 2))
dy[0, 0] = 1
sigma, x_hat = np.sqrt(x[:, 0].var() + norm.epsilon), y[:, 0]
routes = np.array([dy[:, 0], -np.ones(4) / 4, -x_hat * x_hat[0] / 4]) / sigma
samples = zip(range(1, 5), *routes, routes.sum(axis=0), backward(dy)[:, 0], strict=True)
table(["sample", "route 1", "route 2", "route 3", "their sum", "the layer's dx"], samples)

# %% [markdown]
r"""
The loss looked at one sample, and all four get a gradient. Those gradients add up to zero, as they
must: to raise the whole column by the same amount changes no output.

## Residual connections

To pass its input on unchanged is hard for a layer: its weights would have to be just right. A
**residual block** makes that the easy case. It computes a *change*, with a **branch** $f$ of a few
layers, and adds it to the input:

$$y = x + f(x)$$
"""

# %% tags=["hide-input"]
places = {"x": (0, 0), "a layer": (1.2, -0.7), "another": (2.6, -0.7), "+": (3.8, 0), "y": (4.6, 0)}
figure = diagram(places, [*pairwise(places), ("x", "+", "the skip connection")])
show(figure, options.out / "residual.png")

# %% [markdown]
r"""
The addition hands $dy$ to both paths. The branch turns its copy into a gradient for $x$ by its own
backward function, whatever is inside it. The two paths meet at $x$, and add:

$$dx = dy + \text{backward}_f(dy)$$

However little gets through the branch, the first term carries the gradient back untouched. For
single numbers, a plain layer multiplies the gradient by its slope $f'$, and a residual block by
$1 + f'$. Take 20 layers whose slopes are small, 0.1 and $-0.1$ in turn:
"""

# %%
slopes = np.array([0.1, -0.1] * 10)
print(f"plain: {slopes.prod():.0e}    residual: {(1 + slopes).prod():.3f}")

# %% [markdown]
r"""
Nothing is left of the plain gradient, and 0.904 of the residual one.

## Experiment: thirty layers

We train a shallow network and four deep ones on the digits, all with He initialization and Adam.
We look at the *training* loss, so overfitting plays no part. The only question is whether the
network can fit at all.

A model with branches is not a chain, so `Sequential` will not do. Instead we start from an `Input`,
which stands for a batch that is yet to come, and call each layer on a value: `Dense(32)(x)` makes a
layer and applies it to `x`. Nothing is computed yet. The calls are recorded, and
`Model(input, output)` collects them into a graph.
"""

# %%
train, valid = digits(options.seed)


def network(depth: int, normalize: bool = False, skip: bool = False) -> minidl.Model:
    minidl.utils.set_random_seed(options.seed)
    pixels = minidl.Input((64,))
    x = layers.Dense(32, kernel_initializer="he_normal")(pixels)
    for _ in range(depth // 2):  # a block has two dense layers
        change = x
        for _ in range(2):
            change = layers.BatchNormalization(momentum=0.9)(change) if normalize else change
            change = layers.Dense(32, kernel_initializer="he_normal")(layers.ReLU()(change))
        x = x + change if skip else change
    x = layers.BatchNormalization(momentum=0.9)(x) if normalize else x
    model = minidl.Model(pixels, layers.Dense(10, "softmax")(x))
    optimizer = minidl.optimizers.Adam(0.003)
    model.compile(optimizer, "sparse_categorical_crossentropy", ["accuracy"], engine="numpy")
    return model


models = {
    "2 layers": network(2),
    "deep": network(options.depth),
    "deep, batch norm": network(options.depth, normalize=True),
    "deep, residual": network(options.depth, skip=True),
    "deep, batch norm, residual": network(options.depth, normalize=True, skip=True),
}
curves, rows = {}, []
for name, model in models.items():
    first = model.gradients(train[0][:64], train[1][:64], training=True).weights[0]
    curves[name] = model.fit(*train, 64, options.epochs, verbose=0).history["loss"]
    accuracy = model.evaluate(*valid, verbose=0)[1]
    rows.append([name, np.sqrt(np.mean(first**2)), curves[name][-1], accuracy])
table(["network", "first layer's first gradient", "last loss", "validation accuracy"], rows)
show(chart("epoch", {"training loss": curves}, log="y"), options.out / "depth.png")

# %% [markdown]
r"""
The plain deep network fits *worse* than the shallow one. He initialization keeps the size of the
signal, but thirty random layers still scramble what it says. And neither invention is a cure by
itself.

With batch norm alone the forward pass is tame, but look at the first layer's gradient: it has
exploded on its way back. With skip connections alone, each block adds a signal as large as the one
that it was given, so the logits start out enormous, and training has that to undo. Together they
work. The skips carry the signal and the gradient, batch norm keeps each branch's share modest, and
thirty layers train about as easily as two. On a task this small the depth gains nothing, but it has
stopped doing harm, and on large tasks it pays.

## Depthwise convolution

A convolution does two jobs at once: it looks at neighbouring pixels, and it mixes channels. With
$C$ channels in and out, a 3×3 kernel has $9\,C^2$ weights. We can do the two jobs one after the
other.

A **depthwise convolution** gives each channel one 3×3 kernel of its own, and mixes nothing. In
[chapter 5](convolution.py), each cell of the window multiplied a shifted slice by a matrix. Now it
multiplies by one number for each channel $a$:

$$y_{r,c,a} = \sum_{i,j} x_{r+i,\,c+j,\,a}\;K_{i,j,a}$$

The backward pass is the convolution's, without the sums over channels and filters. A weight is used
at every place of every image $n$, and the overlapping slices of $dx$ add up:

$$dK_{i,j,a} = \sum_{n,r,c} x_{n,\,r+i,\,c+j,\,a}\;dy_{n,r,c,a} \qquad
dx_{r+i,\,c+j,\,a} \mathrel{+}= dy_{r,c,a}\;K_{i,j,a}$$

A **1×1 convolution**, which is a dense layer at each pixel, then mixes the channels.
"""

# %%
kinds = {
    "3×3 convolution": layers.Conv2D(128, 3, use_bias=False),
    "3×3 depthwise": layers.DepthwiseConv2D(3, use_bias=False),
    "1×1 convolution": layers.Conv2D(128, 1, use_bias=False),
}
for layer in kinds.values():
    layer.build((None, 28, 28, 128))
full, depthwise, mixing = counts = [layer.count_params() for layer in kinds.values()]
table(["128 channels", "weights"], zip(kinds, map("{:,}".format, counts), strict=True))
print(f"The last two together are {full / (depthwise + mixing):.1f} times smaller than the first.")

# %% [markdown]
r"""
The pair needs 8.4 times fewer weights, and as many times fewer multiplications.

## The three together

MobileNetV2 is a stack of blocks like the one below. It widens the channels, filters each one
cheaply, narrows them again, and adds the result to its input. EfficientNet's block is the same,
with a smoother activation and a small branch that weighs the channels.
"""

# %%
branch = minidl.Sequential(
    [
        layers.Conv2D(144, 1, use_bias=False, name="widen"),
        layers.BatchNormalization(name="norm1"),
        layers.ReLU(name="relu1"),
        layers.DepthwiseConv2D(3, padding="same", use_bias=False, name="filter"),
        layers.BatchNormalization(name="norm2"),
        layers.ReLU(name="relu2"),
        layers.Conv2D(24, 1, use_bias=False, name="narrow"),
        layers.BatchNormalization(name="norm3"),
    ]
)
inputs = minidl.Input((28, 28, 24))
print(minidl.Model(inputs, inputs + branch(inputs)).lower([inputs.shape]))

# %% [markdown]
r"""
## Questions

**1.** Why do the convolutions of that block have no bias?

<details><summary>Answer</summary>

Batch norm follows each of them and subtracts the mean, which removes any bias. Its $\beta$ does
that job instead.

</details>

**2.** What does batch norm after a dense layer give, in training, for a batch of one sample?

<details><summary>Answer</summary>

The sample is its own mean, so $\hat{x} = 0$ and the output is $\beta$, whatever the input. Batch
norm needs batches of a fair size. The layer norm of [chapter 10](attention.py) does not.

</details>

**3.** A model with batch norm scores well during a short training, and badly on the same images
straight afterwards. What do you suspect?

<details><summary>Answer</summary>

The moving averages. By default each step moves them only a hundredth of the way, so after a few
dozen steps they are still far from the statistics that training used. That is why our experiment
sets a lower `momentum`.

</details>

**4.** What must be true of the shape of $f(x)$ in a residual block? What if you want a stride of 2?

<details><summary>Answer</summary>

It must be the shape of $x$, which is why the block pads with `"same"` and narrows to 24 channels. A
block that changes the shape either has no skip, or puts a 1×1 convolution of the same stride on it.

</details>

## Things to try

- In the residual network without batch norm, start each block's second dense layer at `"zeros"`.
  What does the block compute at first? Does the network train now?
- Run with `--depth 6`, `12` and `60`. Where does the plain network fall behind?

Next, [chapter 9](shot_classifier.py) borrows a network of such blocks that is already trained.
"""
