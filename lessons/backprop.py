# %% [markdown]
r"""
# 3. Backpropagation

In [chapter 2](gradient_descent.py) we found the gradient of one layer on paper. A real network has
dozens of layers and millions of weights, and its design changes every afternoon. How do we get all
of those slopes without deriving anything anew, and for about the price of running it twice?

The answer is the chain rule, kept in good order. Each operation knows only its own derivative, and
one short loop joins them up.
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
from minidl.gradcheck import check_layer
from minidl.layer import Array, Backward, Layer

options = begin("backprop")

# %% [markdown]
r"""
## One neuron

A **neuron** multiplies its input by a weight, adds a bias, and passes the result through a bent
function, its **activation**. Ours is the **ReLU**, $\max(a, 0)$, which lets positive numbers
through and turns the others to zero. The loss is the squared distance from a target of 3.

The **forward pass** computes the loss one operation at a time. The **backward pass** then visits
the same operations in reverse. At each it multiplies the slope that it has so far by that
operation's own slope. As before, `dh` in code is short for $\partial L / \partial h$.
"""

# %%
x, w, b = 2.0, 1.5, -1.0

m = w * x
a = m + b
h = max(a, 0)
loss = (h - 3) ** 2

dh = 2 * (h - 3)
da = dh * (1 if a > 0 else 0)  # the ReLU's slope
dm, db = da, da  # a sum has the slope 1 in each of its terms
dw, dx = dm * x, dm * w  # a product's slope in one factor is the other factor
print(f"forward:  {m=}  {a=}  {h=}  {loss=}\nbackward: {dh=}  {da=}  {db=}  {dw=}  {dx=}")
print(f"With w larger by 0.001, the loss is {(max((w + 0.001) * x + b, 0) - 3) ** 2:.3f}.")

# %% tags=["hide-input"]
places = {"w": (0, 1.6), "x": (0, 0), "×": (1.2, 0.8), "b": (1.2, -0.8), "+": (2.4, 0)}
places |= {"ReLU": (3.5, 0), "(h − 3)²": (4.8, 0), "loss": (6, 0)}
flows = [("w", "×", w, dw), ("x", "×", x, dx), ("×", "+", m, dm), ("b", "+", b, db)]
flows += [("+", "ReLU", a, da), ("ReLU", "(h − 3)²", h, dh), ("(h − 3)²", "loss", loss, 1)]
arrows = [(start, end, f"{value:g}", f"{slope:g}") for start, end, value, slope in flows]
show(diagram(places, arrows), options.out / "neuron.png")

# %% [markdown]
r"""
Values, in black, flow to the right. Gradients, in red, flow to the left, starting from 1, the slope
of the loss in itself. The gradient of $w$ is $-4$, which promises that raising $w$ by 0.001 lowers
the loss by four times as much. It does: from 1 to 0.996.

## A layer is two functions

No operation in that picture knew about the others. Each was handed $\partial L / \partial y$, the
gradient at its output, and handed on $\partial L / \partial x$, the gradient at its input. To do so
it needed only some values from its own forward pass.

minidl writes this down directly. A layer's `forward` returns its output together with a function,
`backward`. Since that function is defined inside `forward`, it can still see `x` and `y` when it is
called later. (Python calls this a *closure*.) The argument `training` says whether the model is
learning or only answering, and no layer needs it before [chapter 7](overfitting.py). Here is a
whole layer, for the activation $\tanh$, whose slope is $1 - y^2$:
"""


# %%
class Tanh(Layer):
    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y = np.tanh(x)

        def backward(dy: Array) -> Array:
            return dy * (1 - y**2)

        return y, backward


y, backward = Tanh().forward(np.array([0.0, 1.0, 3.0]), training=True)
print("y: ", y, "\ndx:", backward(np.ones(3)))

# %% [markdown]
r"""
Any activation that works entry by entry has this form: multiply `dy` by the slope. Neither function
may change its argument in place, since another layer may still need that array.

- The **ReLU** has the slope 1 where $x > 0$, and 0 elsewhere. At exactly 0 we take it to be 0.
- The **sigmoid**, $y = 1 / (1 + e^{-x})$, squeezes any number into the range from 0 to 1. Its slope
  is $e^{-x} / (1 + e^{-x})^2$. That is the product of $1 / (1 + e^{-x})$ and
  $e^{-x} / (1 + e^{-x})$, which are $y$ and $1 - y$.

Why have activations at all? Without them, two dense layers are no better than one, because
$(XW_1)W_2 = X(W_1W_2)$. With a bend between them, each output of the first can detect a pattern,
and the second can combine the patterns. A dense layer's outputs are called its **units**. The
layers before the last, and their units, are called **hidden**, since no label says what they should
be. Layers joined in this way are a **neural network**, and one with many layers is **deep**.

## Where paths meet, gradients add

Most values are used more than once. If $x$ feeds several outputs $y_j$, a nudge to $x$ moves all of
them, and each passes its own change on to the loss. The changes add up:

$$\frac{\partial L}{\partial x} = \sum_j \frac{\partial L}{\partial y_j}\,
\frac{\partial y_j}{\partial x}$$

Every derivation in this course is this one rule. Write out one entry of the output, ask *which
outputs does this number touch?*, and add up over them. From here on we write $dx$ for
$\partial L / \partial x$ in formulas too.

### The dense layer

For sample $n$ and unit $j$, the output is $Y_{nj} = \sum_i X_{ni} W_{ij} + b_j$.

- $W_{ij}$ touches output $j$ of *every sample*, with the slope $X_{ni}$.
- $b_j$ touches the same outputs, with the slope 1.
- $X_{ni}$ touches *every output* of sample $n$, with the slope $W_{ij}$.

$$dW_{ij} = \sum_n X_{ni}\,dY_{nj} \qquad db_j = \sum_n dY_{nj} \qquad
dX_{ni} = \sum_j dY_{nj}\,W_{ij}$$

A sum over a shared index is a matrix product, so the first is $X^\top dY$ and the last is
$dY\,W^\top$. (If $X$ has more axes, the layer works on the last, and every row counts as one more
sample: reshape $X$ and $dY$ to matrices before you form $dW$ and $db$.)

A gradient always has the shape of its array, which is a quick way to check where a
transpose goes. It is no check if the matrix is square, so test with sizes that all differ.

In minidl a weight has a `.value` and a `.grad`. A layer makes its weights in `build`, once it knows
the shape of its input. Its `backward` *adds* to each `.grad`, because a layer that is used twice is
one more case of paths that meet.
"""

# %%
dense = layers.Dense(3)
dense.build((None, 2))
dense.set_weights([np.array([[1, 0, -1], [2, 1, 0]]), np.zeros(3)])

y, backward = dense.forward(np.array([[1, 2], [3, 4]], "float32"), training=True)
dx = backward(np.array([[1, 0, 0], [1, 0, 2]], "float32"))
print("Y", y, "dW", dense.kernel.grad, "db", dense.bias.grad, "dX", dx, sep="\n")

# %% [markdown]
r"""
Check the top left entry of $dW$ by hand. The first column of $X$ is (1, 3), and that of $dY$ is
(1, 1), so it is $1 \cdot 1 + 3 \cdot 1 = 4$.

### Softmax by itself

Chapter 2 took softmax and the loss together. Attention, in [chapter 10](attention.py), needs
softmax alone. Write it as $p_j = e^{z_j} / s$, with the sum $s = \sum_k e^{z_k}$. A logit $z_i$
touches every output of its row through that sum. The slope of $s$ in $z_i$ is $e^{z_i}$, and that
of $p_j$ in $s$ is $-e^{z_j} / s^2$, so this path has the slope $-p_j\,p_i$. The logit also touches
its own output through the top of the fraction, with the slope $e^{z_i} / s = p_i$. Multiply each
path's slope by the gradient of the output that it reaches, and add up:

$$dz_i = p_i\,dp_i - \sum_j p_j\,p_i\,dp_j = p_i \Big(dp_i - \sum_j p_j\,dp_j\Big)$$

The last sum is one number for each row, so no matrix of slopes is ever built.

## The walk over a graph

A model need not be a chain. Its operations form a **graph**, in which a value may go to several
places. Take $L = (x\,w + x) \cdot x$, with $x = 2$ and $w = 3$. It uses $x$ three times.
"""

# %% tags=["hide-input"]
made = ["w", "u = x · w", "v = u + x", "L = v · x"]
places = {name: (1.4 * at, 0) for at, name in enumerate(made)} | {"x": (2.8, 0.9)}
figure = diagram(places, [*pairwise(made), *(("x", name) for name in made[1:])])
show(figure, options.out / "graph.png")

# %% [markdown]
r"""
Going forward, we run the operations in an order in which each one's inputs are ready. For each we
note what it read, what it made, and its backward function. That list is called the **tape**. Going
backward, we keep a table of the gradients found so far:

1. Enter the gradient of the final output.
2. Take the last operation off the tape, and look up the gradient of its output. If there is none,
   the loss does not depend on it, so skip it.
3. Call its backward function, which gives one gradient for each input.
4. *Add* each of these to that input's entry in the table, or start the entry if it is new.
5. Go back to 2, until the tape is empty.

Reverse order is what makes this right. Everything that used a value came later on the tape, so a
value's gradient is complete before we need it. Here are the three turns of the loop, written out:
"""

# %%
x, w = 2, 3
u = x * w
v = u + x

d = {"L": 1}
d["v"], d["x"] = d["L"] * x, d["L"] * v
print("after L = v · x:", d)
d["u"], d["x"] = d["v"], d["x"] + d["v"]
print("after v = u + x:", d)
d["w"], d["x"] = d["u"] * x, d["x"] + d["u"] * w
print("after u = x · w:", d)

# %% [markdown]
r"""
The gradient of $x$ grows from 8 to 10 to 16 as its three paths come in. On paper,
$L = x^2 (w + 1)$ has the slope $2x\,(w + 1) = 16$. With arrays, make each sum a new array
(`a = a + b`, never `a += b`): an addition hands the *same* array to both of its inputs, and to
change one in place would change the other.

This loop is all that backpropagation is.

## A model in minidl

minidl uses the words of Keras, a widely used library. A `Sequential` model is a chain of layers,
and begins with an `Input`, the shape of one sample. `compile` attaches a loss, an **optimizer**,
which is the rule for stepping, and the scores to report. Our loss is that of chapter 2: "sparse"
says that a label is a class number, and `from_logits` that the loss applies softmax itself.
`engine="numpy"` runs the plain NumPy code of each layer, and no compiled stand-in.

Any model becomes a list of operations like the one above, and `lower` shows it. `None` stands for
the size of the batch, which is not yet known.
"""


# %%
def network(depth: int, activation: type[Layer] = layers.ReLU) -> minidl.Sequential:
    """64 pixels → `depth` hidden layers of 32 units → 10 logits. The same weights at each call."""
    minidl.utils.set_random_seed(options.seed)
    model = minidl.Sequential([minidl.Input((64,))])
    for number in range(1, depth + 1):
        small = minidl.initializers.RandomNormal(stddev=0.1)
        model.add(layers.Dense(32, kernel_initializer=small, name=f"hidden{number}"))
        model.add(activation(name=f"activation{number}"))
    model.add(layers.Dense(10, name="logits"))
    loss = minidl.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(minidl.optimizers.SGD(options.learning_rate), loss, ["accuracy"], engine="numpy")
    return model


print(network(1).lower([(None, 64)]))

# %% [markdown]
r"""
## Training in four lines

A whole model keeps the same promise as a layer: `forward` returns the output and a backward
function. So does a loss. A step of training goes forward through both, and backward through both.
Then the optimizer moves each weight against its `.grad`, and clears that for the next batch.
Without the clearing, old gradients would pile up, since layers only ever add to them.

minidl's loss returns one number for each sample, and we want to lower their mean. The mean of $N$
numbers has the slope $1 / N$ in each, so that is the gradient from which the backward pass starts.
(The loss in the exercises takes the mean itself, so its backward pass starts from 1.)
"""

# %%
(x_train, y_train), valid = digits(options.seed)


def train(model: minidl.Model) -> list[float]:
    """Return the mean loss of each epoch."""
    rng, history = np.random.default_rng(options.seed), []
    for _ in range(options.epochs):
        total = 0.0
        for batch in np.array_split(rng.permutation(len(x_train)), 40):
            logits, back_model = model.forward(x_train[batch], training=True)
            losses, back_loss = model.loss.forward(y_train[batch], logits)
            back_model(back_loss(np.full(len(batch), 1 / len(batch))))  # the slope of a mean
            model.optimizer.step(model.trainable_variables)
            total += losses.sum()
        history.append(total / len(x_train))
    return history


model = network(1)
curves = {"right gradient": train(model)}
print(f"Validation accuracy: {model.evaluate(*valid, verbose=0)[1]:.3f}")

# %% [markdown]
r"""
`model.evaluate` returns the loss and the accuracy. `model.fit`, which later chapters use, is this
loop with bookkeeping round it. [One batch through the source](../docs/one-batch.md) follows the
four lines into the library.

## Experiment: a wrong gradient

Let us make a likely mistake, and forget the ReLU's slope in its backward pass. The gradient of the
hidden layer is then simply wrong. How badly will the network train?
"""


# %%
class CarelessReLU(Layer):
    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return np.maximum(x, 0), lambda dy: dy


careless = network(1, CarelessReLU)
curves["wrong gradient"] = train(careless)
print(f"Validation accuracy: {careless.evaluate(*valid, verbose=0)[1]:.3f}")
show(chart("epoch", {"training loss": curves}), options.out / "training.png")

# %% [markdown]
r"""
It trains. The loss falls smoothly, and had you seen only that curve, you would have suspected
nothing. A wrong gradient often still points roughly downhill, and the last layer makes up for the
rest. So a falling loss does not show that a backward pass is right. We need a real test.

## Checking a gradient

A slope can be measured with no calculus. Move one entry by a small step $h$ each way, keep all the
others still, and see how the function responds:

$$\frac{\partial f}{\partial x_i} \approx \frac{f(x_i + h) - f(x_i - h)}{2h}$$

This is a **finite difference**. Why go both ways? By Taylor's formula,
$f(x \pm h) = f \pm h f' + h^2 f'' / 2 \pm h^3 f''' / 6 + \dots$ The subtraction cancels the $f''$
term, so the error shrinks as $h^2$, where a step to one side leaves an error that shrinks as $h$.
It would seem that the smaller the step, the better. Try it on $\tanh$ at 1:
"""

# %%
steps, slope, errors = 10.0 ** -np.arange(1, 13), 1 - np.tanh(1.0) ** 2, {}
for dtype in ("float64", "float32"):
    ahead, behind = np.tanh((1 + steps).astype(dtype)), np.tanh((1 - steps).astype(dtype))
    errors[dtype] = np.abs((ahead - behind) / (2 * steps) / slope - 1)
figure = chart("step h", {"relative error of the slope": errors}, steps, log="xy")
show(figure, options.out / "step_size.png")

# %% [markdown]
r"""
On the right, a long step measures the curve instead of its slope. On the left, two nearly equal
numbers are subtracted, and little but their rounding is left. So check in float64, with a step near
$10^{-5}$. It takes two forward passes for *each* entry, which is why nobody trains this way.

`minidl.gradcheck` does this for a layer's input and for all its weights:
"""

# %%
sample = np.random.default_rng(0).standard_normal((4, 5))
print(check_layer(Tanh(), sample), check_layer(CarelessReLU(), sample), sep="\n\n")

# %% [markdown]
r"""
## Experiment: a right gradient

With gradients that we can trust, we can stack as many layers as we like. More layers should do
better still. Before training, we ask `model.gradients` for one pass each way, and look at how large
each hidden layer's output is.
"""

# %%
deep = network(options.depth)
found = deep.gradients(x_train, y_train, at=deep.layers[1::2])  # at each activation's output
sizes = {"size of the output": {"": [np.sqrt(np.mean(y**2)) for y in found.outputs]}}
show(chart("hidden layer", sizes, log="y"), options.out / "initialization.png")

rows = [
    [1, curves["right gradient"][-1], model.evaluate(*valid, verbose=0)[1]],
    [options.depth, train(deep)[-1], deep.evaluate(*valid, verbose=0)[1]],
]
table(["hidden layers", "last loss", "validation accuracy"], rows)

# %% [markdown]
r"""
The wrong gradient learned, and the right one does not: with ten layers the loss stays near
$\ln 10$. The picture gives the reason. Each layer shrinks the **signal**, the numbers that it hands
to the next, until almost nothing of the digit reaches the end. [Chapter 4](optimization.py) mends
this by changing one number.

## Questions

**1.** In the single neuron, set $b = -4$. What are the gradients of $w$ and $b$ now?

<details><summary>Answer</summary>

Both are zero. Now $a = -1$, so the ReLU is off and passes nothing back, although the loss is 9. A
unit that is off for every sample gets no gradient to bring it back, and is called *dead*.

</details>

**2.** Why is $db$ a sum over the batch, while $dX$ is not?

<details><summary>Answer</summary>

Every sample uses the same bias, so the bias has a path through each. A row of $X$ touches only its
own row of the output. In general, whatever is broadcast going forward is summed going backward.

</details>

**3.** A layer computes $Y = X + XM$, with a square matrix $M$. What are $dM$ and $dX$?

<details><summary>Answer</summary>

The addition hands $dY$ to both terms. The second term is a dense layer, so $dM = X^\top dY$. There
are two paths from $X$, so $dX = dY + dY\,M^\top$.

</details>

**4.** Why does training need so much more memory than predicting?

<details><summary>Answer</summary>

Each backward function holds on to arrays from its forward pass, such as $X$ for $dW$, until the
walk comes back to it. When predicting, each array can be dropped as soon as it has been read.

</details>

## Things to try

- Train `network(1, Tanh)`. Then put a mistake into `Tanh`, and see what the checker calls it.
- Run with `--depth 2`, `4` and `6`. Where does learning stop?
- Run with `--learning-rate 1` and `--epochs 40`. Does the wrong gradient still keep up?

Next, [chapter 4](optimization.py) gets a deep network to train.
"""
