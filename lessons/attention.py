# %% [markdown]
r"""
# 10. Attention and the vision transformer

A convolution always looks at the same few neighbours, whatever the picture shows. But to know what
a patch of orange is, the useful clue may be a leaf at the far side of the photo. Can a layer decide
for itself, from the picture, where to look?

That layer is **attention**, and a network built on it is a **transformer**. It needs nothing that
you have not met: dense layers, softmax, normalization and skip connections.

The last part of this chapter downloads 88 MB of pretrained weights, once.
"""

# %%
from itertools import pairwise

import numpy as np

import minidl
from lessons.support.drawings import diagram, number_grids
from lessons.support.options import begin
from lessons.support.samples import digits, photo
from lessons.support.showing import show, slider, table
from minidl import layers, ops
from minidl.applications import DINOv2Small
from minidl.data import read_image
from minidl.layer import Shape, Symbol
from minidl.workflow.plots import plot_images

options = begin("attention")

# %% [markdown]
r"""
## Queries, keys and values

Cut the image into small square **patches**, and turn each into a vector with a dense layer. These
vectors are called **tokens**. (In a language model, a token is a piece of a word.) Three more dense
layers make three vectors from each token:

- its **query** $q$, which says what it is looking for,
- its **key** $k$, which says what it has to offer,
- its **value** $v$, which is what it hands to those who look at it.

Token $i$ scores every token $j$, itself included, by the dot product of its own query with that
token's key. Softmax turns its scores into weights, and its output is the weighted mean of the
values. With the tokens as the rows of $Q$, $K$ and $V$, and $d_k$ for the length of a key:

$$S = \frac{Q K^\top}{\sqrt{d_k}} \qquad A = \text{softmax of each row of } S \qquad Y = A V$$

Here are three tokens. The first asks for what the third offers, and the last asks for nothing.
"""

# %%
q = np.array([[0.0, 0, 6, 0], [2, 2, 0, 0], [0, 0, 0, 0]])  # 3 tokens, with keys of length 4
k = np.array([[1.0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]])
v = np.array([[10.0, 0], [0, 10], [5, 20]])

s = q @ k.T / np.sqrt(4)  # (queries, keys)
a = ops.softmax(s, axis=-1)
print("weights A", a, "output Y", a @ v, sep="\n")
grids = {"scores S": s, "weights A": a, "values V": v, "output Y": (a @ v).round(1)}
boxes = {"scores S": (0, 0, 1, 3), "weights A": (0, 0, 1, 3), "output Y": (0, 0, 1, 2)}
show(number_grids(grids, boxes), options.out / "three_tokens.png")

# %% [markdown]
r"""
Follow the top row. The first token gives the third a weight of 0.909, so its output is nearly the
third value. The last token scores all keys alike, and gets the plain mean. Unlike a kernel, the
weights $A$ are not stored anywhere. They are worked out afresh for each input.

Why divide by $\sqrt{d_k}$? By the argument of [chapter 4](optimization.py), a sum of $d_k$ products
of independent numbers of size 1 has the size $\sqrt{d_k}$. Scores that large make softmax pick a
single winner before anything has been learned, and then little gradient gets back through it. By
[chapter 3](backprop.py), the slope of a weight $p$ in its own score is $p - p^2$, which is close to
zero when $p$ is near 0 or 1.
"""

# %%
rng, rows = np.random.default_rng(0), []
for d in (4, 64, 1024):
    scores = rng.standard_normal((200, d)) @ rng.standard_normal((d, 16))  # 16 random keys
    largest = [ops.softmax(one).max(axis=1).mean() for one in (scores, scores / np.sqrt(d))]
    rows.append([d, *largest])
table(["length of a key", "largest weight, undivided", "divided"], rows)

# %% [markdown]
r"""
## The backward pass

Attention is two matrix products with a softmax between them, and [chapter 3](backprop.py) has the
rule for each. Take them in reverse.

**The mean of the values.** $Y = AV$ has the form of a dense layer, with $A$ as the input and $V$ as
the kernel:

$$dV = A^\top dY \qquad dA = dY\,V^\top$$

**The softmax,** row by row:

$$dS_{ij} = A_{ij} \Big( dA_{ij} - \sum_m A_{im}\,dA_{im} \Big)$$

**The scores.** One entry is $S_{ij} = \sum_c Q_{ic} K_{jc} / \sqrt{d_k}$. Query $i$ touches row $i$
of the scores, and key $j$ touches column $j$. The division is part of both slopes:

$$dQ_{ic} = \frac{1}{\sqrt{d_k}} \sum_j dS_{ij}\,K_{jc} \qquad
dK_{jc} = \frac{1}{\sqrt{d_k}} \sum_i dS_{ij}\,Q_{ic}$$

These are $dS\,K$ and $dS^\top Q$, each over $\sqrt{d_k}$. With a batch, every array has one more
axis in front. NumPy's `@` then multiplies sample by sample, and "transpose" means to swap the last
two axes, with `swapaxes(-1, -2)`. (`.T` would reverse all three.) If $Q$, $K$ and $V$ were all made
from the same tokens $X$, the three paths meet there, and their gradients add.

One softmax can look for only one thing at a time. So a layer has several **heads** (no relation to
the head of chapter 9), each with its own short queries, keys and values. Their outputs are laid
side by side, and one more dense layer mixes them. That is `layers.MultiHeadAttention`. It is called
on two arguments, the tokens that ask and the tokens that answer, which for us are the same.

## Layer normalization

Transformers use a relative of the batch norm of [chapter 8](deep_networks.py). **Layer
normalization** takes the mean and the deviation over the $D$ features of *one token*, along the
last axis, where batch norm took them over the batch. No token depends on another, so it needs no
moving averages, and it is the same in training and outside it.
"""

# %%
x = np.array([[1.0, 2, 3], [10, 20, 60]], "float32")
grids = {
    "x": x,
    "batch norm": layers.BatchNormalization()(x, training=True),
    "layer norm": layers.LayerNormalization()(x),
}
boxes = {"batch norm": (0, 0, 2, 1), "layer norm": (0, 0, 1, 3)}
show(number_grids(grids, boxes), options.out / "norms.png")

# %% [markdown]
r"""
The frames show which numbers are normalized together. As before, $y_i = \gamma_i\,\hat{x}_i +
\beta_i$, with one $\gamma$ and one $\beta$ for each feature. The three routes of chapter 8 are the
same too, but now run along the token. With $d_i = \gamma_i\,dy_i$, and $\sigma$ the root of
the token's variance plus $\epsilon$:

$$dx_i = \frac{1}{\sigma} \Big( d_i - \frac{1}{D} \sum_j d_j
- \hat{x}_i\,\frac{1}{D} \sum_j d_j\,\hat{x}_j \Big)$$

Two things need care. Since $\gamma$ differs from feature to feature, it must be multiplied in
*before* these means are taken. And the weights are shared by all tokens of all samples, so
$d\gamma_i = \sum dy_i\,\hat{x}_i$ and $d\beta_i = \sum dy_i$ add up over every axis *except* the
last.

## The transformer block

A block is two residual branches. In the first, tokens exchange information by attention. In the
second, two dense layers work on each token alone.
"""

# %% tags=["hide-input"]
places = {"x": (0, 0), "layer\nnorm": (0.8, -0.8), "attention": (1.9, -0.8), "+": (2.7, 0)}
places |= {
    "layer\nnorm ": (3.5, -0.8),
    "two dense\nlayers": (4.6, -0.8),
    "+ ": (5.4, 0),
    "y": (6, 0),
}
show(diagram(places, [*pairwise(places), ("x", "+"), ("+", "+ ")]), options.out / "block.png")


# %%
def block(x: Symbol) -> Symbol:  # (batch, tokens, 32)
    y = layers.LayerNormalization()(x)
    x = x + layers.MultiHeadAttention(num_heads=4, key_dim=8)(y, y)
    y = layers.LayerNormalization()(x)
    return x + layers.Dense(32)(layers.Dense(64, "relu")(y))


# %% [markdown]
r"""
## Experiment: a jigsaw

Nothing in a block knows where a token came from. Shuffle the tokens, and the outputs are shuffled
in the same way, and otherwise unchanged. The remedy is to add to each token a learned vector for
its place, a **position embedding**. It is a bias with one row for each place, so its gradient is
$dy$ summed over the batch. Below it is written with `call` in place of `forward`, and minidl then
works out the backward pass from the operations that it uses. In the exercises, keep to `forward`.

We cut each digit into 16 patches of 2×2 pixels, and train a tiny transformer with positions and one
without. At the end, each takes the mean of its tokens and gives that to a dense layer. (Going
backward, each of the 16 tokens gets a sixteenth of the mean's gradient.) Then we test
both on digits whose patches have been shuffled.
"""


# %%
class Positions(minidl.Layer):
    def build(self, input_shape: Shape) -> None:
        self.places = self.add_weight("places", input_shape[1:])

    def call(self, inputs: Symbol, training: bool = False) -> Symbol:
        return inputs + self.places  # `+` has a backward pass already, so this layer needs none


def patches(x: np.ndarray) -> np.ndarray:
    """(batch, 64) → (batch, 16 patches, 4 pixels)."""
    return x.reshape(-1, 4, 2, 4, 2).swapaxes(2, 3).reshape(-1, 16, 4)


(x_train, y_train), (x_valid, y_valid) = digits(options.seed)
whole = patches(x_valid)
jigsaw = whole[:, rng.permutation(16)]

rows = []
for name, with_positions in {"with positions": True, "without": False}.items():
    inputs = minidl.Input((16, 4))
    tokens = layers.Dense(32)(inputs)
    tokens = block(Positions()(tokens) if with_positions else tokens)
    mean = ops.mean(layers.LayerNormalization()(tokens), axis=1)
    model = minidl.Model(inputs, layers.Dense(10, "softmax")(mean))
    optimizer = minidl.optimizers.Adam(0.005)
    model.compile(optimizer, "sparse_categorical_crossentropy", ["accuracy"], engine="numpy")
    model.fit(patches(x_train), y_train, epochs=options.epochs, verbose=0)
    rows.append([name, *(model.evaluate(x, y_valid, verbose=0)[1] for x in (whole, jigsaw))])
table(["accuracy", "whole digits", "shuffled patches"], rows)

# %% tags=["hide-input"]
shown = np.unique(y_valid, return_index=True)[1][:6]
pictures = np.concatenate([whole[shown], jigsaw[shown]]).reshape(-1, 4, 4, 2, 2).swapaxes(2, 3)
captions = [f"{kind} {label}" for kind in ("whole", "shuffled") for label in y_valid[shown]]
show(plot_images(pictures.reshape(-1, 8, 8), captions, 6, size=1), options.out / "jigsaw.png")

# %% [markdown]
r"""
Without positions, the two scores are exactly equal. That model reads the lower row as well as the
upper one, because to it they are the same input. It is still well above chance, from knowing only
which pieces occur. With positions the model is much better, and the jigsaw ruins it.

A CNN is born knowing which pixels are neighbours. A transformer has to learn even that, which is
why it needs more data, and is nearly always used pretrained.

## Where a real transformer looks

DINOv2 is a **vision transformer** of twelve such blocks, with six heads each and patches of 14×14
pixels. It was trained on photos with no labels at all (Oquab and others, 2023). In front of the
patches it has one extra token, the **class token**, whose output describes the whole picture. That
token's row of $A$ has a weight for each patch, so we can draw it as a picture.

(The photo comes with scikit-learn. It is by vultilion on Flickr, under CC BY 2.0.)
"""

# %%
size = (224, 336)  # 16 × 24 patches
picture = read_image(options.image, size) if options.image else photo("flower", size)
dino = DINOv2Small(weights=options.weights, input_shape=(*size, 3))

numbers, wanted = (1, 3, 6, 9, 11, 12), []
for number in numbers:
    tokens = dino.get_layer(f"block{number}_attention_norm").output
    attention = dino.get_layer(f"block{number}_attention")
    weights = attention(tokens, tokens, return_attention_scores=True)[1]  # (batch, heads, 385, 385)
    wanted.append(weights[:, :, 0, 1:])  # from the class token, to the patches
found = minidl.Model(dino.input, wanted).predict(picture[None], verbose=0)

frames = {}
for number, heads in reversed(list(zip(numbers, found, strict=True))):
    maps = np.sqrt(heads.reshape(6, 16, 24))  # the root makes faint weights visible
    captions = ["photo", *(f"head {head}" for head in range(1, 7)), "their mean"]
    sheet = [picture, *maps, maps.mean(axis=0)]
    frames[number] = plot_images(sheet, captions, 4, f"block {number} of 12", size=1.8)
slider("the block, from last to first", frames, options.out / "attention.gif")

# %% [markdown]
r"""
Bright patches get the most weight. In the last blocks, one head takes the flower's centre and
another its outer petals, although nobody ever told this network what a flower is. In the first
block the class token knows nothing of the picture yet, so it asks the same of every photo, and its
heads answer to plain things such as colour.

Such maps show where information was fetched from. They do not show what was done with it, so take
them as a hint and not as an explanation.

## Questions

**1.** You double the height and the width of the image, and keep the size of a patch. How much
larger does $A$ become?

<details><summary>Answer</summary>

There are four times as many tokens, and $A$ has an entry for each pair, so it is 16 times larger. A
convolution's work grows only four times. This is why tokens are patches and not single pixels.

</details>

**2.** Add the same vector to every key. What happens to the output?

<details><summary>Answer</summary>

Nothing. All scores in a row change by the same amount, the dot product of that row's query with the
vector, and softmax ignores such a shift.

</details>

**3.** What is the receptive field of a token after one block?

<details><summary>Answer</summary>

The whole image. A CNN needs many layers to see that far.

</details>

**4.** A language model must not let a word look at later words. How would you arrange that?

<details><summary>Answer</summary>

Before the softmax, set $S_{ij}$ to a huge negative number wherever $j > i$. Those weights become
zero, and the rest of each row still adds up to 1. This is called a *causal mask*.

</details>

## Things to try

- Multiply `q` by 10 in the first example, then by 0. What does attention become in each case?
- Take the attention out of `block`. How much of the score was due to it?
- Give `--image` a photo of your own, with two subjects in it.

Next, [chapter 11](speed.py) asks how all this arithmetic gets done in time.
"""
