# %% [markdown]
r"""
# 11. Making it fast, and knowing that it is right

One step of training the ball CNN takes hundreds of millions of multiplications, and Python manages
a few million in a second. Yet [chapter 6](ball_cnn.py) trained in moments. Where does the speed
come from? And once the code is too clever to read, how do we know that it still computes the same
thing?

We take one convolution up a ladder, a rung at a time, and check each rung before we time it. The
times are measured as the chapter runs, so yours will differ.
"""

# %%
import timeit
from collections.abc import Callable

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import minidl
from lessons.support.drawings import diagram
from lessons.support.options import begin
from lessons.support.showing import show, table
from minidl import layers
from minidl.layer import Array
from minidl.workflow.plots import Plot

options = begin("speed")

# %% [markdown]
r"""
## Count the work

Our subject is the ball CNN's second convolution, which turns 31×31×16 numbers into 29×29×32. Each
output is a sum of 3 · 3 · 16 products.
"""

# %%
rng = np.random.default_rng(options.seed)
x = rng.standard_normal((32, 31, 31, 16), np.float32)  # a batch of 32
kernel = rng.standard_normal((3, 3, 16, 32), np.float32)
work = 29 * 29 * 32 * 3 * 3 * 16
print(f"{work:,} multiplications for each image")

# %% [markdown]
r"""
## Rung 1: the definition

Those 3,875,328 multiplications, written as seven loops. This version is slow, but anyone can
compare it with the formula of [chapter 5](convolution.py), so it is our **reference**. A rung gets
its time only if it gives the reference's answer.
"""


# %%
def loops(x: Array, kernel: Array) -> Array:
    batch, height, width, channels = x.shape
    filters = kernel.shape[3]
    y = np.zeros((batch, height - 2, width - 2, filters), np.float32)
    for n in range(batch):
        for r in range(height - 2):
            for c in range(width - 2):
                for f in range(filters):
                    for i in range(3):
                        for j in range(3):
                            for a in range(channels):
                                y[n, r, c, f] += x[n, r + i, c + j, a] * kernel[i, j, a, f]
    return y


began = timeit.default_timer()
reference = loops(x[:1], kernel)  # one image is all that we have patience for
seconds = {"Python loops": timeit.default_timer() - began}
print(f"Python loops: {1000 * seconds['Python loops']:,.0f} ms an image")


def climb(name: str, convolve: Callable[[Array, Array], Array]) -> None:
    """Check a rung, and then time it. The check also gets any compiling out of the way."""
    gap = np.abs(convolve(x, kernel)[:1] - reference).max() / np.abs(reference).max()
    if not gap < 1e-4:
        raise ValueError(f"{name} differs from the reference by {gap:.0e} of its size.")
    # Other programs can only slow a run down, so the fastest of several is the truest.
    seconds[name] = min(timeit.repeat(lambda: convolve(x, kernel), number=1, repeat=5)) / len(x)
    print(f"{name}: {1000 * seconds[name]:.3f} ms an image, and a difference of {gap:.0e}")


# %% [markdown]
r"""
## Rung 2: compile it

Hardly any of that time went on multiplying. For each product, Python looks up types, checks
indices and makes new objects. **Numba** translates the same function into machine code, which does
none of that.
"""

# %%
climb("compiled loops", numba.njit(loops))

# %% [markdown]
r"""
## Experiment: the order of the loops

The loops can be nested in any order, and the very same multiplications get done. Let us move the
loop over the filters to the inside. Should that matter?
"""


# %%
def reordered(x: Array, kernel: Array) -> Array:
    batch, height, width, channels = x.shape
    filters = kernel.shape[3]
    y = np.zeros((batch, height - 2, width - 2, filters), np.float32)
    for n, r, c in np.ndindex(y.shape[:3]):
        for i, j, a in np.ndindex(3, 3, channels):
            pixel = x[n, r + i, c + j, a]
            for f in range(filters):
                y[n, r, c, f] += pixel * kernel[i, j, a, f]
    return y


climb("filters innermost", numba.njit(reordered))

# %% [markdown]
r"""
It matters a good deal. Memory is one long row, and the entries along an array's last axis lie side
by side in it. The inner loop now walks along that axis in both `y` and `kernel`. A processor has
**vector instructions**, which multiply 4, 8 or 16 neighbouring numbers at once, and the compiler
can now use them. Before, each addition also had to wait for the one before it, as all went into the
same sum.

## Rung 3: a matrix product

No operation has been tuned more than the matrix product, so it pays to turn a problem into one.
Copy each window into a row of a matrix $P$, and reshape the kernel to a matrix $W$ with a column
for each filter. The whole convolution is then $Y = PW$. The trick is known as **im2col**. In one
dimension, with the kernel (1, 0, −1):
"""

# %%
windows = sliding_window_view(np.array([1, 2, 4, 7, 11]), 3)
print(windows, "@ [1 0 -1] =", windows @ [1, 0, -1])


def im2col(x: Array, kernel: Array) -> Array:
    windows = sliding_window_view(x, (3, 3), axis=(1, 2))  # (batch, 29, 29, channels, 3, 3)
    p = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, kernel[..., 0].size)  # this copies
    return (p @ kernel.reshape(p.shape[1], -1)).reshape(*windows.shape[:3], -1)


climb("one matrix product", im2col)

# %% [markdown]
r"""
The backward pass comes with it. $Y = PW$ is a dense layer, so $dW = P^\top dY$ and
$dP = dY\,W^\top$. Making $P$ only copied pixels, and the gradient of a copy is a sum: each entry of
$dP$ is added to the pixel that it came from. That is two products of the same size as the forward
one, so a step of training costs about three forward passes.

## Rung 4: minidl's kernel

A small routine that does one job fast is also called a *kernel*, which has nothing to do with the
weights of that name. The price of im2col is that it writes every pixel out nine times, and to move
a number through memory takes longer than to multiply it. minidl's kernels avoid such traffic. They
keep the running sums of a small block of outputs, a **tile**, in **registers**, the few places
inside the processor itself, and use each number that they load for many products. They also share
the work among the processor's **cores**, each of which can run code by itself.
[Architecture](../docs/architecture.md#one-kernel-worked-through) works through one of them.
"""

# %%
library = minidl.Sequential([minidl.Input(x.shape[1:]), layers.Conv2D(32, 3, use_bias=False)])
library.set_weights([kernel])
climb("minidl's kernel", lambda x, kernel: library(x))

print()
rows = [
    [name, f"{1000 * time:,.3f}", f"{seconds['Python loops'] / time:,.0f}"]
    for name, time in seconds.items()
]
table(["", "ms an image", "times as fast"], rows)

# %% tags=["hide-input"]
figure = Plot(6.4, 2.6)
axes = figure.add_subplot(xscale="log", xlabel="the definition's multiplications done in a second")
axes.barh(list(seconds), [work / time for time in seconds.values()])
show(figure, options.out / "ladder.png")

# %% [markdown]
r"""
## Doing less

Once the processor multiplies as fast as it can, the only way on is to do less.

**Fusion** saves trips to memory. A convolution, a ReLU and a pooling each write a whole array,
which the next reads back. One kernel can do all three while the numbers are at hand. minidl looks
for such runs of layers in a model's list of operations, the one that `lower` showed in
[chapter 3](backprop.py), and puts one step in their place. The model itself is unchanged.

**Winograd's method** saves multiplications. Two neighbouring outputs of a kernel $(g_0, g_1, g_2)$
on the inputs $(x_0, x_1, x_2, x_3)$ take six of them. These four are enough:

$$m_1 = (x_0 - x_2)\,g_0 \qquad m_2 = (x_1 + x_2)\,\frac{g_0 + g_1 + g_2}{2}$$

$$m_3 = (x_2 - x_1)\,\frac{g_0 - g_1 + g_2}{2} \qquad m_4 = (x_1 - x_3)\,g_2$$

The outputs are $m_1 + m_2 + m_3$ and $m_2 - m_3 - m_4$. The sums of weights are worked out once for
all places, and the sums of inputs once for all filters, so with many channels they cost little.
"""

# %%
(x0, x1, x2, x3), (g0, g1, g2) = (1, 2, 4, 7), (3, 1, 2)
m1, m2 = (x0 - x2) * g0, (x1 + x2) * (g0 + g1 + g2) / 2
m3, m4 = (x2 - x1) * (g0 - g1 + g2) / 2, (x1 - x3) * g2
print("six products: ", x0 * g0 + x1 * g1 + x2 * g2, x1 * g0 + x2 * g1 + x3 * g2)
print(f"four products: {m1 + m2 + m3:g} {m2 - m3 - m4:g}")

# %% [markdown]
r"""
Both ways give 13 and 24. Used down and across an image, the method makes a 2×2 tile of outputs with
16 products in place of 36. minidl uses a larger form of it, with 4×4 tiles, for most 3×3
convolutions, so the last rung of our ladder had its help already.

## How we know that it is right

Why did `climb` allow a small difference, and not ask for equality? A float32 keeps about seven
digits, and rounds after each addition, so the order of a sum changes its result.
"""

# %%
large, one = np.float32(1e8), np.float32(1)
print(f"(large - large) + 1 = {(large - large) + one:g}")
print(f"(large + 1) - large = {(large + one) - large:g}")

# %% [markdown]
r"""
Faster code nearly always adds in another order. Rounding then shows in the sixth or seventh digit,
while a mistake usually shows in the first, so the two are easy to tell apart. But that holds only
if the test gives the mistake a chance to show.

## Experiment: a test that passes

Here is a convolution with a bug: it swaps the kernel's rows and columns. We test it on the inputs
that come to mind first, because their answers are easy to work out by hand.
"""


# %%
def buggy(x: Array, kernel: Array) -> Array:
    return im2col(x, kernel.swapaxes(0, 1))


image, weights = x[:1, :6, :7, :2], kernel[:, :, :2, :3]
blur = np.ones_like(weights) * np.outer([1, 2, 1], [1, 2, 1])[:, :, None, None]
cases = {
    "an image of ones": (np.ones_like(image), weights),
    "a kernel of ones": (image, np.ones_like(weights)),
    "a blur": (image, blur),
    "random numbers": (image, weights),
}
rows = []
for name, case in cases.items():
    agrees = np.allclose(buggy(*case), loops(*case), atol=1e-4)
    rows.append([name, "passes" if agrees else "FAILS"])
table(["test", "the buggy code"], rows)

# %% [markdown]
r"""
Three tests of four pass. Tidy inputs are symmetric, and symmetry hides mistakes. Test with random
numbers, and with sizes that are odd and all different, against a reference that is too simple to be
wrong.

minidl is held together by a chain of such checks. Each arrow below leads from a check to what it
checks.
"""

# %% tags=["hide-input"]
middle = "NumPy layers,\nforward and backward"
places = {"finite\ndifferences": (0, 0.5), "Keras": (0, -0.5), middle: (2.6, 0), "kernels": (5, 0)}
arrows = [("finite\ndifferences", middle, "gradients"), ("Keras", middle, "conventions")]
show(diagram(places, [*arrows, (middle, "kernels", "results")]), options.out / "checks.png")

# %% [markdown]
r"""
Finite differences show that `backward` fits `forward`, but not that `forward` is what everybody
else means by a convolution. For that, the same weights are loaded into Keras, a separate library,
and the outputs are compared. This needs only the same layouts: (inputs, units) for a dense kernel,
and (rows, columns, channels, filters) for a convolution. `get_weights` gives a model's arrays layer
by layer, each kernel before its bias, and `set_weights` takes them in that order.

You can test the last link yourself. Any model runs on the plain layers if you ask for
`engine="numpy"`. Here is one batch through both engines:
"""

# %%
model = minidl.Sequential([minidl.Input(x.shape[1:]), layers.Conv2D(32, 3, activation="relu")])
for last in (layers.MaxPooling2D(), layers.Flatten(), layers.Dense(1, "sigmoid")):
    model.add(last)
labels, found = rng.integers(0, 2, len(x)), {}
for engine in ("numpy", "fast"):
    model.compile("sgd", "binary_crossentropy", engine=engine)
    found[engine] = model.gradients(x, labels).weights

rows = [
    [str(plain.shape), f"{np.abs(fast - plain).max() / np.abs(plain).max():.0e}"]
    for plain, fast in zip(found["numpy"], found["fast"], strict=True)
]
table(["gradient of shape", "difference between the engines"], rows)

# %% [markdown]
r"""
## Questions

**1.** A layer takes a fifth of a step's time, and you make it ten times faster. How much faster is
the step?

<details><summary>Answer</summary>

It takes 80 + 2 = 82 parts of the former 100. Even an infinitely fast layer would leave 80. Measure
where the time goes before you improve anything.

</details>

**2.** A depthwise convolution has far fewer multiplications than a full one, but is not faster by
as much. Why?

<details><summary>Answer</summary>

It reads and writes as many pixels, and uses each for only nine products. Its time goes on moving
numbers, so saving arithmetic helps little.

</details>

**3.** Two runs with the same seed, on different computers, end with slightly different accuracies.
Is that a bug?

<details><summary>Answer</summary>

Not by itself. Another vector width or number of cores adds in another order. The rounding differs,
and thousands of steps enlarge the difference. To compare two implementations, compare one step.

</details>

**4.** Would the gradient checker have caught `buggy`?

<details><summary>Answer</summary>

Not if its backward pass made the same swap. The two would then fit each other perfectly, and the
network would even train as well as ever. The fault would appear only when it loaded someone else's
weights.

</details>

## Things to try

- Add a rung for the nine shifted slices of chapter 5. Where on the ladder does it land?
- Time the two compiled orders on `kernel[..., :2].copy()`, which has two filters. Which wins now?
- Make a mistake in `reordered`, and see `climb` refuse it.
- Read [One batch through the source](../docs/one-batch.md). You have now met its ideas.

Next, [chapter 12](find_the_ball.py) goes back to the ball, and finds it in a whole frame.
"""
