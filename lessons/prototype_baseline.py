# %% [markdown]
r"""
# 1. A baseline, and how to score it

Someone tells you that their network recognises handwritten digits nine times out of ten. Is that
good?

You cannot say until you know two things: how well a very simple method does, and how far such a
score can be trusted. In this chapter we build the simplest classifier that is worth the name, and
learn to score it honestly. Every later chapter is judged in the same way.

The first cell of each chapter only fetches tools. `table` prints columns, `show` displays a picture
and saves it, and `options` holds the few settings that you can change, such as the random seed.
"""

# %%
import numpy as np

from lessons.support.drawings import chart
from lessons.support.options import begin
from lessons.support.samples import describe, digit_images, own_images
from lessons.support.showing import show, table
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.plots import Plot, plot_confusion, plot_images
from minidl.workflow.prototype import PrototypeClassifier

options = begin("prototype_baseline")

# %% [markdown]
r"""
## Six animals

A **classifier** is given a **sample** and answers with one of a few **classes**. Here a sample is
an animal, described by three measurements, its **features**. We have six animals whose class we
know. That known class is the sample's **label**, and the six together are the **training set**.

The plan takes one sentence. Average the samples of each class into a **prototype**, and give a new
sample the class of the nearest prototype.
"""

# %%
animals = ["cat", "dog", "rabbit"]
known = np.array(
    [
        [0.9, 0.8, 0.4],  # cat
        [0.8, 0.7, 0.5],  # cat
        [0.7, 0.5, 0.8],  # dog
        [0.6, 0.4, 0.9],  # dog
        [0.5, 0.9, 0.3],  # rabbit
        [0.4, 0.8, 0.2],  # rabbit
    ]
)
known_labels = np.array([0, 0, 1, 1, 2, 2])  # a class is stored as its number

prototypes = np.array([known[known_labels == k].mean(axis=0) for k in range(3)])
table(["prototype", "x1", "x2", "x3"], zip(animals, *prototypes.T, strict=True))

# %% [markdown]
r"""
To say which prototype is nearest we need a distance. We add up the absolute differences of the
features, which is called the **L1 distance**:

$$d(x, p) = \sum_i |x_i - p_i|$$

Four new animals arrive. The last is a dog with the measurements (0.82, 0.72, 0.42). Each of them
differs from the cat prototype's by 0.03, so its distance from that prototype is 0.09. Work out its
distance from the dog prototype before you read the table.
"""

# %%
new = np.array([[0.85, 0.75, 0.45], [0.65, 0.45, 0.85], [0.45, 0.85, 0.25], [0.82, 0.72, 0.42]])
new_labels = np.array([0, 1, 2, 1])

differences = np.abs(new[:, None] - prototypes)  # (4, 1, 3) - (3, 3) → (4, 3, 3)
distances = differences.sum(axis=2)  # one row for each sample, one column for each class
answers = distances.argmin(axis=1)

print("The last dog's differences from the cat prototype:", differences[3, 0])
rows = [[animals[new_labels[n]], *distances[n], animals[answers[n]]] for n in range(4)]
table(["truly a", "to cat", "to dog", "to rabbit", "answer"], rows)

# %% tags=["hide-input"]
figure = Plot(5.4, 3.4)
axes = figure.add_subplot(xlabel="x2", ylabel="x3", title="Stars are prototypes")
for k, animal in enumerate(animals):
    axes.plot(*known[known_labels == k, 1:].T, "o", color=f"C{k}", label=animal)
    axes.plot(*prototypes[k, 1:], "*", color=f"C{k}", markersize=15)
    axes.plot(*np.transpose([new[3, 1:], prototypes[k, 1:]]), ":", color="grey")
axes.plot(*new[3, 1:], "X", color="C1", markersize=11, label="the last dog")
axes.legend()
show(figure, options.out / "animals.png")

# %% [markdown]
r"""
The picture shows two of the three features. The last dog sits among the cats, so it is called a
cat. No classifier could do much better with these measurements: when the features do not tell two
classes apart, the cure is better features.

## Why the mean?

Suppose that we want the one point $p$ that is closest to all $N$ samples of a class. Take a single
feature, and measure how badly $p$ fits by the mean of the squared differences:

$$L(p) = \frac{1}{N} \sum_n (p - x_n)^2$$

At the lowest point of $L$, its slope is zero. Differentiate each term:

$$\frac{dL}{dp} = \frac{1}{N} \sum_n 2\,(p - x_n) = 2\,(p - \bar{x})$$

This is zero just when $p$ is the mean, $\bar{x}$. So even this classifier is *trained*: we chose a
number that says how bad a fit is, called a **loss**, and found the values that make it least. The
whole course keeps to that recipe. What changes is that we will no longer be able to solve for the
lowest point, and must walk to it. (With absolute differences in place of squares, the best point
would be the median. The mean is close to it, and simpler.)

## Scoring

The **accuracy** is the share of right answers. It must be measured on samples that the classifier
was not built from, because we care about the next animal, and not about those whose labels we
already have. So data is **split** in three before any work begins:

| Split | What it is for | How often it is used |
|---|---|---|
| Training | Fitting the classifier | All the time |
| Validation | Choosing between classifiers and their settings | After each attempt |
| Test | The score that you report | Once, at the end |

Why a third split? If you try twenty ideas and keep the one with the best validation score, part of
that score is the luck of the winner. The test split had no say in the choice.

One number hides which mistakes are made. The **confusion matrix** shows them: a row is the true
class, a column is the answer, and everything off the diagonal is an error.
"""

# %%
scores = Evaluation(new_labels, answers, animals)
print(scores.confusion_table(), scores.class_table(), sep="\n\n")
print("\nValidation", scores.headline())

# %% [markdown]
r"""
Three of the four answers are right, so the accuracy is 0.75. The other measures read the matrix in
different directions.

- **Recall** goes along a row. Of the real dogs, what share did we find? One of two.
- **Precision** goes down a column. Of the animals that we called cats, what share were cats? Again
  one of two. **F1** is $2PR / (P + R)$ for the precision $P$ and the recall $R$, and is high only
  if both are.
- **Balanced accuracy** is the mean of the recalls, here 0.833. Use it when one class is much
  commoner than another, since always answering with that class gets a high plain accuracy.

## Real images

An image is only a longer list of features, one for each pixel, so nothing has to change. The
prototype of a class of images is itself an image. `PrototypeClassifier` is the few lines above,
packed in a class. The handwritten digits come with scikit-learn (E. Alpaydin and C. Kaynak, UCI
Machine Learning Repository).
"""

# %%
images = own_images(options) if options.data else digit_images(options.seed)
describe(images)
classes = images.class_names
x_train, y_train = images.arrays("train")
x_valid, y_valid = images.arrays("validation")

classifier = PrototypeClassifier(x_train, y_train)
show(plot_images(classifier.prototypes, classes, columns=5), options.out / "prototypes.png")

# %%
scores = Evaluation(y_valid, classifier.predict(x_valid), classes, images.groups_of("validation"))
commonest = np.bincount(y_train).argmax()
print("Validation", scores.headline())
print(f"Always giving the commonest answer would score {np.mean(y_valid == commonest):.3f}.")
show(plot_confusion(scores), options.out / "confusion_matrix.png")

# %% [markdown]
r"""
Ten averages get most of the digits right. That answers the opening question: nine out of ten is
little more than these digits give away for free. A score to beat, such as this one, is called a
**baseline**.

Always look at the errors themselves. Some are the classifier's fault, some are images that nobody
could read, and in most real data a few are wrong labels.
"""

# %%
wrong = np.flatnonzero(~scores.correct)
wrong = wrong[:: len(wrong) // 10 + 1]  # a few, from across the classes
(options.out / "errors.png").unlink(missing_ok=True)  # an earlier run's
if len(wrong):
    captions = [f"{classes[y_valid[n]]} taken for {classes[scores.predicted[n]]}" for n in wrong]
    show(plot_images(x_valid[wrong], captions, columns=5), options.out / "errors.png")

# %% [markdown]
r"""
## Experiment: how much of a score is luck?

The validation set is a random handful of all the digits that people could write. Another handful
would give another score. To say by how much, we need two measures of spread. The **variance** of a
random number is its mean squared distance from its own mean. The root of that is the **standard
deviation**, or *deviation* for short: how far from the mean the number typically lands.

Count an answer as 1 if it is right, which has the probability $a$, and as 0 otherwise. Its mean is
$a$, so its variance is $a\,(1 - a)^2 + (1 - a)\,a^2 = a\,(1 - a)$. The variances of independent
numbers add up, so the sum of $N$ answers has $N$ times that variance. The score is this sum divided
by $N$, which divides the variance by $N^2$. So the score's standard deviation is

$$\sqrt{\frac{a\,(1 - a)}{N}}$$

A score lands within two such deviations of the truth about 19 times in 20. Let us keep the
classifier exactly as it is, and score it on many random handfuls. Guess first: with 50 images, how
far apart will a lucky and an unlucky score be?
"""

# %%
rng, a, rows = np.random.default_rng(options.seed), scores.accuracy, []
for size in (12, 50, 200, 800):
    handfuls = rng.choice(scores.correct, (2000, size)).mean(axis=1)
    unlucky, lucky = np.quantile(handfuls, [0.025, 0.975])
    rows.append([size, unlucky, lucky, handfuls.std(), np.sqrt(a * (1 - a) / size)])
table(["images", "unlucky", "lucky", "deviation", "by the formula"], rows)

# %% [markdown]
r"""
One and the same classifier can look poor or excellent. To halve the spread takes four times as many
images. This is why minidl prints a **95% interval** beside each accuracy: the range of true
accuracies that could well have given the score. (It uses Wilson's form of the formula, which stays
sensible near 0 and 1.)

## Experiment: move every image by one pixel

You would hardly notice if a digit moved one pixel to the right. Will the classifier?
"""

# %%
shifts = range(-3, 4)
moved = [np.mean(classifier.predict(np.roll(x_valid, s, axis=2)) == y_valid) for s in shifts]
table(["pixels to the right", "accuracy"], zip(shifts, moved, strict=True))
show(chart("pixels to the right", {"accuracy": {"": moved}}, shifts), options.out / "shifted.png")

# %% [markdown]
r"""
On the digits, one pixel costs a large part of the score, and two leave little more than guessing.
The classifier knows nothing of strokes and loops. It knows which pixels usually have ink, and it
did well only because somebody had centred every digit. Photos are not centred, and
[chapter 5](convolution.py) builds a layer for that.

## Questions

**1.** One patient in a hundred is ill. A test calls everybody healthy. What are its accuracy, its
recall of the ill, and its balanced accuracy?

<details><summary>Answer</summary>

Its accuracy is 99%, and its recall of the ill is 0. Its recall of the healthy is 1, so the balanced
accuracy is one half, the same as tossing a coin.

</details>

**2.** The third measurement of every animal is now written in units a hundred times smaller. What
happens to the classifier?

<details><summary>Answer</summary>

Differences in that feature become a hundred times larger, so it decides alone. Distances depend on
units. That is why features are brought to a similar scale before most kinds of learning.

</details>

**3.** On 100 validation images, your model gets 91 right and a friend's gets 88. Is yours better?

<details><summary>Answer</summary>

You cannot tell. With $a$ near nine tenths and $N = 100$, the formula gives a deviation of three
images, as large as the gap.

</details>

**4.** Half of all writers cross their sevens. What does the prototype of 7 look like, and what
would work better?

<details><summary>Answer</summary>

It has a faint bar, and so matches neither kind well. One mean cannot describe a class that comes in
several forms. Two prototypes for the class would help, and the hidden units of
[chapter 3](backprop.py) can play that part.

</details>

## Things to try

- Add a third cat to `known`, far from the other two. How far does it pull the prototype?
- Run `python -m lessons.prototype_baseline --seed 1`. Only the split changes. Does the score stay
  inside the first run's interval? In a notebook, options go in the first cell, as in
  `begin("prototype_baseline", ["--seed", "1"])`.
- Give `--data` a folder of your own photos, with one folder inside it for each class. A zip or a
  YOLO export will do too. They are read at 64×64, and `--group-by`
  [keeps sessions together](../docs/splits.md#naming-the-groups-yourself).

Next, [chapter 2](gradient_descent.py) makes a classifier that learns from its mistakes.
"""
