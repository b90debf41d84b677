# %% [markdown]
r"""
# 4. Initialization and optimizers

[Chapter 3](backprop.py) ended with a network of ten layers whose gradients were right, and which
learned nothing. What else does gradient descent need?

It needs a good place to start, and a good way to step. We take them in that order.
"""

# %%
from typing import Any

import numpy as np

import minidl
from lessons.support.drawings import chart, valley
from lessons.support.options import begin
from lessons.support.samples import digits
from lessons.support.showing import show, slider, table
from minidl import initializers, layers, optimizers
from minidl.layer import Weight

options = begin("optimization")
train, valid = digits(options.seed)

# %% [markdown]
r"""
## Where to start

In chapter 2 the weights started at zero. With a hidden layer that fails. Units that start alike
compute the same output, get the same gradient, and stay alike for ever. So weights start as random
numbers, and the only question is how large. The choice is called **initialization**.

Send random inputs through one layer of 32 ReLUs, and compare the size of what comes out with the
size of what went in. By *size* we mean the root of the mean square.
"""


# %%
def size(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


rng, rows = np.random.default_rng(0), []
x, noise = rng.standard_normal((2000, 32)), rng.standard_normal((32, 2000))
for deviation in (0.1, 0.25, 1.0):
    factor = size(np.maximum(x @ (deviation * noise), 0)) / size(x)  # a mean over many such layers
    rows.append([deviation, f"{factor:.1f}", f"{round(factor, 1) ** 10:,.4f}"])
table(["deviation of the weights", "factor of one layer", "of ten layers"], rows)

# %% [markdown]
r"""
Chapter 3 drew weights with a standard deviation of 0.1. Each layer then multiplies the signal by
0.4, and ten layers by 0.0001. With a deviation of 1, ten layers multiply it by a million. Only a
factor close to 1 survives being raised to a power.

## Deriving the right size

One unit computes $a = \sum_i x_i w_i$ over its $n$ inputs. That count is its **fan-in**. Draw the
weights independently, with mean 0 and variance $\sigma^2$. When we square the sum, each mixed term
$x_i w_i\,x_k w_k$ averages to zero, because $w_i$ is as often negative as positive whatever the
other factors are. Only the $n$ squares $x_i^2 w_i^2$ remain, and the average of $w_i^2$ is
$\sigma^2$. Writing $E$ for the average:

$$E[a^2] = n\,\sigma^2\,E[x^2]$$

Now $a$ is as often negative as positive, so the ReLU, $y = \max(a, 0)$, wipes out half of this mean
square:

$$E[y^2] = \tfrac{1}{2}\,n\,\sigma^2\,E[x^2]$$

For the size to stay the same we need $n\,\sigma^2 / 2 = 1$, that is

$$\sigma = \sqrt{2 / n}$$

This is **He initialization**. For 32 inputs it gives 0.25, the middle row of the table. Note that
$\sigma$ is the standard deviation, which is what NumPy's `normal` takes, and not the variance.
Biases can start at zero.

The fan-in is always the number of weights that feed *one* output. For a dense kernel of shape
(inputs, units), that is the inputs. The convolutions of the next chapter have kernels of shape
(rows, columns, channels, filters), and their fan-in is rows × columns × channels.

Going backward, $dX = dY\,W^\top$ is the same kind of sum, over the layer's outputs, so the gradient
grows or shrinks by a like factor. Keras's default, **Glorot initialization**, strikes a balance
between the two directions with the variance 2 / (inputs + outputs). It leaves out the ReLU's half,
which does no harm in a network of a few layers.

Now the ten layers again, with all three sizes. (`Dense(32, "relu")` is short for a dense layer
followed by a ReLU. In the same way, this model ends in a softmax, so its loss is given
probabilities, and `from_logits` is left out.)
"""


# %%
def network(optimizer: Any, depth: int = 1, start: Any = "he_normal") -> minidl.Sequential:
    minidl.utils.set_random_seed(options.seed)
    hidden = [layers.Dense(32, "relu", kernel_initializer=start) for _ in range(depth)]
    model = minidl.Sequential([minidl.Input((64,)), *hidden, layers.Dense(10, "softmax")])
    model.compile(optimizer, "sparse_categorical_crossentropy", ["accuracy"], engine="numpy")
    return model


def fit(model: minidl.Model, batch_size: int = 32) -> float:
    """Train, and return the validation accuracy: nan if the numbers overflow."""
    try:
        model.fit(*train, batch_size, options.epochs, verbose=0)
    except FloatingPointError:
        return np.nan
    return model.evaluate(*valid, verbose=0)[1]


starts = {
    "too small (0.1)": initializers.RandomNormal(stddev=0.1),
    "He": initializers.HeNormal(),
    "too large (1)": initializers.RandomNormal(stddev=1.0),
}
forward, backward, rows = {}, {}, []
for name, start in starts.items():
    model = network(optimizers.SGD(0.1), options.depth, start)
    with np.errstate(all="ignore"):  # to overflow is what too large a start does
        found = model.gradients(*train, at=model.layers[:-1])
    forward[name], backward[name] = list(map(size, found.outputs)), list(map(size, found.at))
    rows.append([name, f"{found.loss:,.3f}", fit(model)])
table(["weights", "loss at the start", "accuracy after training"], rows)
panels = {"size of the output": forward, "size of its gradient": backward}
show(chart("hidden layer", panels, log="y"), options.out / "initialization.png")

# %% [markdown]
r"""
Read the left panel from left to right, as the signal travels, and the right panel from right to
left. With small weights both fade on their way: the gradient **vanishes**. With large ones it
**explodes**, and the numbers soon overflow to `nan`, "not a number". He's lines are level, and
the same ten layers now learn.

## Momentum

Recall the valley of chapter 2. Its steep sides forced a small learning rate, and that rate made the
way along its floor slow. Across the valley the gradient keeps changing sign. Along it, the gradient
is small but always points the same way. So let the steps add up, as the pushes on a rolling ball
do. With $g$ for the gradient, keep a **velocity** $v$ for each weight, starting at zero:

$$v \leftarrow \mu\,v - \eta\,g \qquad w \leftarrow w + v$$

The **momentum** $\mu$, usually 0.9, is the share of the velocity that is kept. If $g$ stays the
same, $v$ approaches $-\eta\,g\,(1 + \mu + \mu^2 + \dots) = -\eta\,g / (1 - \mu)$, ten times the
plain step. If $g$ keeps changing sign, the pushes mostly cancel.

## Adam

Another cure is to give each weight a step size of its own. A **moving average** follows a changing
number: at each step it keeps most of its old value, and mixes in a little of the new one. **Adam**
keeps two for each weight, one of the gradient and one of its square. Both start at zero. (By custom
the second is also called $v$. It is not a velocity.)

$$m \leftarrow \beta_1 m + (1 - \beta_1)\,g \qquad v \leftarrow \beta_2 v + (1 - \beta_2)\,g^2$$

The usual values are $\beta_1$ = 0.9 and $\beta_2$ = 0.999. Starting at zero makes the averages too
small at first. With a constant gradient, $m$ is $(1 - \beta_1)\,g$ after one step,
$(1 - \beta_1^2)\,g$ after two, and $(1 - \beta_1^t)\,g$ after $t$. So we divide that factor out,
counting $t$ from 1, and then take the step:

$$\hat{m} = \frac{m}{1 - \beta_1^t} \qquad \hat{v} = \frac{v}{1 - \beta_2^t} \qquad
w \leftarrow w - \eta\,\frac{\hat{m}}{\sqrt{\hat{v}} + \epsilon}$$

The stored $m$ and $v$ stay uncorrected, and the tiny $\epsilon$ only prevents a division by zero.
The fraction is the average gradient divided by its usual size, so it is near $\pm 1$ for any steady
gradient, large or small.

Let us give each optimizer three weights. The first has a steady gradient of 1, the second a steady
gradient of 100, and the third a gradient that flips between 1 and $-1$.
"""

# %%
makers: dict[str, Any] = {
    "SGD": optimizers.SGD,
    "momentum": lambda rate: optimizers.SGD(rate, momentum=0.9),
    "Adam": optimizers.Adam,
}
rows = []
for name, make in makers.items():
    optimizer, weight = make(0.1), Weight("w", np.zeros(3))
    for step in range(1, 101):
        before, weight.grad = weight.numpy(), np.array([1.0, 100.0, (-1) ** (step + 1)])
        optimizer.step([weight])
        if step in (1, 2, 100):
            rows.append([f"{name}, step {step}", *(weight.value - before)])
table(["change of the weight", "g = 1", "g = 100", "g = ±1"], rows)

# %% [markdown]
r"""
At a rate of 0.1, momentum's second step is 0.19, and its steps grow to 1 where the gradient is
steady. Where it flips, they shrink to 0.053. Adam moves by 0.1 whether the gradient is 1 or 100.
That makes its learning rate easy to choose: it is about how far a weight moves in one step.

An optimizer has to keep $v$, or $m$ and $v$, from one step to the next. minidl keeps these arrays
for it, one set for each weight, and calls them **slots**. Unlike a layer's arguments, a slot is
meant to be changed in place. `a[...] = b` writes into the array `a`, while `a = b` only moves the
name, and leaves the stored array as it was.

Here are the three in the valley.
"""

# %%
paths = {}
for name, rate in {"SGD": 0.02, "momentum": 0.02, "Adam": 0.2}.items():
    optimizer, weight = makers[name](rate), Weight("w", np.array([-4.0, 1.0]))
    path = paths[f"{name}, rate {rate}"] = [weight.numpy()]
    for _ in range(60):
        weight.grad = weight.value * [1, 10]
        optimizer.step([weight])
        path.append(weight.numpy())
frames = {
    steps: valley({name: path[: steps + 1] for name, path in paths.items()}, f"{steps} steps")
    for steps in (2, 4, 7, 10, 15, 20, 30, 60)
}
slider("the number of steps", frames, options.out / "valley.gif", start=5)

# %% [markdown]
r"""
SGD drops to the floor and then crawls. Momentum, at the same rate, gathers speed, overshoots, and
swings back. Adam sets off diagonally, since it moves both weights equally far at first.

## Experiment: which optimizer is best?

The obvious test is to train one network three times, with the same learning rate. Then we do the
less obvious test, and try every optimizer at many rates.
"""

# %%
rows = [[name, fit(network(make(options.learning_rate)))] for name, make in makers.items()]
table([f"at the rate {options.learning_rate:g}", "accuracy"], rows)

rates = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0]
sweep = {name: [fit(network(make(rate))) for rate in rates] for name, make in makers.items()}
print()
rows = [[name, rates[np.nanargmax(found)], np.nanmax(found)] for name, found in sweep.items()]
table(["at its best", "rate", "accuracy"], rows)
figure = chart("learning rate", {"validation accuracy": sweep}, rates, log="x")
show(figure, options.out / "optimizers.png")

# %% [markdown]
r"""
The first table makes plain SGD look far behind. The second shows that the race was unfair. At its
own best rate each reaches nearly the same accuracy, with gaps that
[chapter 1](prototype_baseline.py) taught us to put down to luck. The curves have much the same
shape, shifted sideways. On a small network the learning rate matters more than the optimizer, so
tune it first, in steps of about three times.

## Experiment: the exact gradient

A batch of 32 gives only a rough estimate of the gradient. The whole training set gives it exactly.
For the same number of epochs, and so the same arithmetic, which learns more?
"""

# %%
rows = []
for batch_size in (len(train[0]), 256, 32):
    model = network(makers["momentum"](options.learning_rate))
    accuracy = fit(model, batch_size)
    rows.append([batch_size, model.optimizer.iterations, accuracy])
table(["batch size", "steps", "accuracy"], rows)

# %% [markdown]
r"""
Many rough steps beat a few exact ones. By the formula of chapter 1, a batch four times as large
only halves the noise in the gradient, and it costs four times as much.

## When a network does not learn

Go through these in order.

| Check | If it fails |
|---|---|
| The loss starts near $\ln K$, for $K$ classes | The inputs or the first weights are too large |
| It can learn ten samples by heart | There is a bug: check the gradients and the labels |
| The loss falls in the first epoch | Try a rate ten times smaller, and ten times larger |
| Every weight gets a gradient | Look for dead ReLUs, or a signal that vanishes |
| It beats the baseline on validation data | See [chapter 7](overfitting.py) |

## Questions

**1.** What deviation does He initialization give to a layer of 200 inputs? To a convolution whose
kernel has the shape (5, 5, 8, 64)?

<details><summary>Answer</summary>

$\sqrt{2 / 200}$, which is one tenth, in both cases. The convolution's fan-in is 5 · 5 · 8 = 200.
The number of filters plays no part.

</details>

**2.** You multiply the loss by 1000. What happens to the steps of SGD? Of Adam?

<details><summary>Answer</summary>

SGD's become 1000 times longer. Adam's stay the same, since $\hat{m}$ and $\sqrt{\hat{v}}$ both grow
by that factor.

</details>

**3.** Without the two corrections, would Adam's first step be too short or too long?

<details><summary>Answer</summary>

Too long. Then $m = g / 10$ and $\sqrt{v} = |g| / \sqrt{1000}$, so the step is $\sqrt{10}$ times the
learning rate. Both averages are too small, but the one that we divide by is more so.

</details>

**4.** In the sweep, momentum's curve lies to the left of SGD's. By what factor would you expect?

<details><summary>Answer</summary>

By $1 / (1 - \mu)$, which is ten. That is how much longer its steps grow under a steady gradient.

</details>

## Things to try

- Run with `--depth 2`, then `--depth 30`. When does initialization start to matter?
- Add `"zeros": initializers.Zeros()` to `starts`. Which weights ever change?
- Run with `--epochs 100`. Does the full batch catch up?

Next, [chapter 5](convolution.py) builds the layer that is made for images.
"""
