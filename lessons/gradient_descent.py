# %% [markdown]
r"""
# 2. Loss, softmax and gradient descent

The prototypes of [chapter 1](prototype_baseline.py) never learn from a mistake. If a 9 is taken for
a 3, nothing changes. How can a wrong answer tell each of several hundred numbers which way to move?

It takes three things: a model with numbers to adjust, a loss that says how wrong the model is, and
the slope of that loss in each number.
"""

# %%
import numpy as np

from lessons.support.drawings import chart, valley
from lessons.support.options import begin
from lessons.support.samples import digits
from lessons.support.showing import show, slider, table
from minidl.workflow.plots import plot_images
from minidl.workflow.prototype import PrototypeClassifier

options = begin("gradient_descent")

# %% [markdown]
r"""
## A score for each class

Let every feature vote for or against every class. Feature $i$ has the **weight** $W_{ij}$ in the
vote for class $j$, and each class has a head start $b_j$, its **bias**:

$$z_j = \sum_i x_i W_{ij} + b_j$$

The scores $z$ are called **logits**, and the class with the largest is the answer. This is a
**dense layer**. Its matrix $W$, also called its **kernel**, has a row for each input and a column
for each output. If we stack several samples as the rows of a matrix $X$, a **batch**, then one
matrix product scores them all: $Z = XW + b$. NumPy adds the same $b$ to every row.
"""

# %%
x = np.array([1.0, 2.0])  # one sample, with two features
w = np.array([[1.0, 1.0, -1.0], [0.5, 0.0, 0.0]])  # (2 features, 3 classes)
b = np.zeros(3)
label = 1

z = x @ w + b
print("logits:", z)

# %% [markdown]
r"""
The model answers class 0, but the label is class 1. We would like to nudge the weights in a
direction that helps. Accuracy is no guide, because a small nudge almost never changes an answer:
its slope is zero nearly everywhere. We need a measure that notices when a wrong answer becomes a
little less wrong.

## From scores to probabilities

**Softmax** turns logits into probabilities. The exponential makes each one positive, and dividing
by the total makes them add up to 1:

$$p_j = \frac{e^{z_j}}{\sum_k e^{z_k}}$$

The **cross-entropy** loss looks only at the probability of the true class $t$:

$$L = -\ln p_t$$

It is 0 if the model is sure and right, and grows without limit if the model is sure and wrong.
"""

# %%
p = np.exp(z) / np.exp(z).sum()
print("exponentials: ", np.exp(z), f"with the sum {np.exp(z).sum():.3f}")
print("probabilities:", p)
print(f"loss: {-np.log(p[label]):.3f}")

# %% tags=["hide-input"]
chances = np.linspace(0.01, 1, 100)
figure = chart("probability given to the true class", {"loss": {"": -np.log(chances)}}, chances)
figure.axes[0].plot(p[label], -np.log(p[label]), "o")
figure.axes[0].annotate("  our example", (p[label], -np.log(p[label])), va="bottom")
show(figure, options.out / "cross_entropy.png")

# %% [markdown]
r"""
The true class gets 2.718 / 10.475 = 0.259, and the loss is 1.349.

There is a trap in the formula. For a logit of 1000, $e^z$ is too large for a float, and the result
is `nan`. But adding one number $c$ to all logits multiplies the top and the bottom of the fraction
by $e^c$, and changes no probability. So in practice we first subtract each sample's largest logit
from all of that sample's logits. The largest exponential is then 1. For a batch, both that maximum
and the sum run along the last axis, and `keepdims=True` keeps them lined up with their rows.

## The gradient

The **gradient** is the list of slopes of the loss, one for each number that we could change. The
*slope of $L$ in* $z_j$ means the partial derivative $\partial L / \partial z_j$: how fast $L$ rises
with $z_j$ while the other numbers keep still. Start with the logits. Put the softmax into the
logarithm, and use $\ln(a / b) = \ln a - \ln b$:

$$L = -z_t + \ln \sum_k e^{z_k}$$

The slope of the first term in $z_j$ is $-1$ if $j$ is the true class, and 0 otherwise. Write that
as $-y_j$, where $y$ is the **one-hot** label: all zeros, with a 1 at the true class. The slope of
the second term, by the chain rule, is $e^{z_j} / \sum_k e^{z_k}$, which is $p_j$ again. So

$$\frac{\partial L}{\partial z_j} = p_j - y_j$$

The gradient is what the model said minus what it should have said. A weight $W_{ij}$ reaches the
loss only through $z_j$, and raising it by 1 raises $z_j$ by $x_i$. One more use of the chain rule
gives

$$\frac{\partial L}{\partial W_{ij}} = x_i\,(p_j - y_j) \qquad
\frac{\partial L}{\partial b_j} = p_j - y_j$$

A positive slope means that raising the weight raises the loss, so we move each weight *against* its
slope. The size of the step is set by the **learning rate**, $\eta$:

$$W \leftarrow W - \eta\,\frac{\partial L}{\partial W}$$
"""

# %%
dz = p - np.eye(3)[label]  # in code, dz is short for dL/dz
dw = np.outer(x, dz)
print("dz", dz, "dw", dw, sep="\n")

z = x @ (w - 0.1 * dw) + (b - 0.1 * dz)
p = np.exp(z) / np.exp(z).sum()
print(f"\nAfter one step: probabilities {p}, loss {-np.log(p[label]):.3f}")

# %% [markdown]
r"""
One step, at a rate of 0.1, took the loss from 1.349 to 0.800. The second feature was twice as large
as the first, so its weights moved twice as far. To repeat this step again and again is **gradient
descent**.

## How long a step?

The gradient says which way is down, but not how far down goes on. To see what can go wrong, take a
loss of only two weights, shaped like a valley: $L = (a^2 + 10\,b^2) / 2$. Its slopes are $a$ and
$10\,b$, so a step does this:

$$a \leftarrow (1 - \eta)\,a \qquad b \leftarrow (1 - 10\,\eta)\,b$$

Each picture shows 20 steps, and the star is the lowest point. At what rate will it go wrong?
"""

# %%
frames = {}
for rate in (0.01, 0.03, 0.06, 0.1, 0.14, 0.18, 0.2, 0.21):
    path = [np.array([-4.0, 1.0])]
    for _ in range(20):
        path.append(path[-1] - rate * path[-1] * [1, 10])
    loss = path[-1] ** 2 @ [1, 10] / 2
    frames[rate] = valley({"": path}, f"learning rate {rate}: the loss ends at {loss:.3f}")
slider("the learning rate", frames, options.out / "learning_rate.gif", start=1)

# %% [markdown]
r"""
At 0.1, the factor on $b$ is zero, and one step reaches the valley floor. Above that, each step
overshoots to the other side. At 0.2 the factor is $-1$, so $b$ bounces for ever, and beyond that it
grows. The steepest direction limits the rate, and the flattest direction then sets how long we
wait. [Chapter 4](optimization.py) comes back to this.

## The training loop

The loss of a batch of $N$ samples is the *mean* of their losses. A mean is a sum divided by $N$,
and the derivative keeps that division: each sample's row of the gradient is $(p - y) / N$. The same
goes for any loss. The **squared error** $(z - y)^2$, used when the right answer $y$ is a quantity
and not a class, has the slope $2\,(z - y)$, and $2\,(z - y) / N$ in a mean. Forget the $N$, and a
larger batch secretly becomes a larger learning rate.

We could use the whole training set for each step. But a few dozen random samples point in nearly
the same direction, at a small part of the cost. This is **stochastic gradient descent**, or SGD:

1. Shuffle the training set. Samples and labels must be shuffled alike, so shuffle their row
   numbers.
2. Cut it into batches. The last may be smaller than the others, and is used too.
3. For each batch, compute the loss and its gradient, and take one step.

One such pass is an **epoch**. Each epoch shuffles afresh, so that the batches differ. Here it is on
the digits, each a row of 64 pixels from 0 to 1, in 40 batches an epoch.

The code uses two short cuts. `log_softmax` computes $\ln p_j = z_j - \ln \sum_k e^{z_k}$ directly,
since a tiny $p_j$ would be rounded to 0, which has no logarithm. And each sample adds its own
$x_i\,dz_j$ to the gradient of $W_{ij}$. With the samples as rows, `x.T @ dz` is that sum for every
$i$ and $j$ at once.
"""

# %%
(x_train, y_train), (x_valid, y_valid) = digits(options.seed)


def log_softmax(z: np.ndarray) -> np.ndarray:
    z = z - z.max(axis=1, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=1, keepdims=True))


def score(z: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The mean loss and the accuracy."""
    losses = -log_softmax(z)[np.arange(len(z)), labels]
    return losses.mean(), np.mean(z.argmax(axis=1) == labels)


def train(rate: float, epochs: int) -> tuple[np.ndarray, np.ndarray]:
    w, b, rng = np.zeros((64, 10)), np.zeros(10), np.random.default_rng(options.seed)
    for _ in range(epochs):
        for batch in np.array_split(rng.permutation(len(x_train)), 40):
            x, y = x_train[batch], np.eye(10)[y_train[batch]]  # (N, 64) and (N, 10)
            dz = (np.exp(log_softmax(x @ w + b)) - y) / len(x)
            w -= rate * x.T @ dz  # the product adds up x_i · dz_j over the batch
            b -= rate * dz.sum(axis=0)
    return w, b


rows = []
for epochs in (0, 1, options.epochs):
    w, b = train(options.learning_rate, epochs)
    rows.append([epochs, *score(x_valid @ w + b, y_valid)])
table(["epochs", "validation loss", "accuracy"], rows)
baseline = PrototypeClassifier(x_train, y_train)
print(f"The prototypes score {np.mean(baseline.predict(x_valid) == y_valid):.3f}.")

# %% [markdown]
r"""
Before training, all ten classes are equally likely, so the loss is $\ln 10$ = 2.303. Remember this
check: a new model of $K$ classes should start near $\ln K$.

A column of $W$ has one weight for each pixel, so we can draw it beside the prototype of its class.
"""

# %%
pictures = [*baseline.prototypes[:5].reshape(5, 8, 8), *w.T[:5].reshape(5, 8, 8)]
captions = [f"{kind} of {k}" for kind in ("prototype", "weights") for k in range(5)]
show(plot_images(pictures, captions, columns=5), options.out / "weights.png")

# %% [markdown]
r"""
The weights look less like digits than the prototypes do, and work better. A prototype records what
a digit looks like. The weights record what sets it *apart*: bright pixels vote for it, and dark
ones against. Ink in the very middle is strong evidence against a 0.

## Experiment: a learning rate that is far too large

In the valley, a rate just over the limit was a disaster. What will a rate a thousand times too
large do to the digits?
"""

# %%
rows = []
for rate in (0.001, 0.01, 0.1, 1, 10, 100, 1000):
    w, b = train(rate, options.epochs)
    rows.append([f"{rate:g}", *score(x_valid @ w + b, y_valid), np.abs(w).max()])
table(["rate", "validation loss", "accuracy", "largest weight"], rows)

# %% [markdown]
r"""
The loss and the accuracy tell different stories. At the smallest rate, the loss has hardly left
2.303, and yet most answers are right: the right class leads, if only by a hair. At the largest, the
loss is far worse than blind guessing, and most answers are *still* right. The weights are huge, so
the model is certain of everything, and each of its few mistakes costs a fortune.

Accuracy asks only which logit is largest. The loss also asks whether the confidence is deserved.
Watch both. (This model survives such steps because $p - y$ never exceeds 1 in size, unlike the
slope in the valley. A deep network is not so forgiving.)

## Questions

**1.** Why do the entries of `dz` add up to zero?

<details><summary>Answer</summary>

Both $p$ and $y$ add up to 1. It also has to be so: raising all logits together changes no
probability, so the slope in that direction is zero.

</details>

**2.** What happens to the probabilities if all logits are doubled? To the accuracy?

<details><summary>Answer</summary>

The ratio of any two probabilities is squared, so the model becomes more confident. The order of the
logits is the same, and so is the accuracy. This is what the huge weights did in the experiment.

</details>

**3.** The top left pixel is blank in every digit. What do its weights learn?

<details><summary>Answer</summary>

Nothing. Their gradient is $x_i\,(p_j - y_j)$ with $x_i = 0$, so they keep their starting values.

</details>

**4.** Someone gives the model pixels from 0 to 255, where ours run from 0 to 1, and keeps the
learning rate. How much more does one step change the logits?

<details><summary>Answer</summary>

About $255^2$ times more. The gradient of the weights is 255 times larger, and the changed weights
are then multiplied by inputs that are 255 times larger. Scale your inputs.

</details>

## Things to try

- Remove `/ len(x)` from `train`. Which row of the last table does the rate 0.1 now resemble?
- Replace `rng.permutation(len(x_train))` by `np.argsort(y_train)`, so that the digits come in
  order. Which class does the model favour in the end?

Next, [chapter 3](backprop.py) finds the gradient of a model with many layers.
"""
